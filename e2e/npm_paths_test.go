//go:build linux && full

package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// publishPathNamers publishes a package for each way to name a folder, or reader.tgz in it. It returns their names.
// npm unpacks a package in its cache to read its lock file, and fromCache is the way to the folder from there.
func (r *registry) publishPathNamers(dir, fromCache string) (names []string) {
	r.t.Helper()
	publish := func(m manifest, files map[string]string) {
		m.Version = "1.0.0"
		r.publish(m, files)
		names = append(names, m.Name)
	}
	for name, spec := range map[string]string{
		"folder": "file:" + dir, "bare": dir, "tarball": "file:" + dir + "/reader.tgz", "url": "file://" + dir,
	} {
		publish(manifest{Name: name, Dependencies: map[string]string{"reader": spec}}, map[string]string{})
	}
	lock := func(packages string) string {
		return `{"lockfileVersion": 3, "packages": {"": {}, ` + strings.ReplaceAll(packages, "DIR", fromCache) + "}}"
	}
	for name, packages := range map[string]string{
		"link": `"node_modules/reader": {"link": true, "resolved": "DIR"}, "DIR": {"version": "1.0.0"}`,
		"resolved": `"node_modules/reader": {"version": "1.0.0", "resolved": "file:DIR/reader.tgz",
			"hasShrinkwrap": true, "bundleDependencies": ["a"]}`,
	} {
		publish(manifest{Name: name, HasShrinkwrap: true, Dependencies: map[string]string{"reader": "*"}},
			map[string]string{"npm-shrinkwrap.json": lock(packages)})
	}
	publish(manifest{
		Name: "workspaces", Workspaces: []string{strings.Repeat("../", 20) + dir[1:]}, BundleDependencies: []string{"a"},
	}, map[string]string{})
	return names
}

// watchOpens returns a function that reports whether a folder, or a file in it, was opened since the last call.
func watchOpens(t *testing.T, dir string) func() bool {
	t.Helper()
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(t, err)
	t.Cleanup(func() { _ = unix.Close(fd) })
	_, err = unix.InotifyAddWatch(fd, dir, unix.IN_OPEN)
	must(t, err)
	return func() bool {
		n, _ := unix.Read(fd, make([]byte, 1<<20))
		return n > 0
	}
}

func TestNpmOpensNoPathThatAPackageNames(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	w := r.machine()
	dir := filepath.Join(w.home, "private")
	r.publishReader("1.0.0", "private")
	w.write(dir+"/package.json", `{"name": "reader", "version": "1.0.0"}`)
	w.write(dir+"/reader.tgz", string(r.tarballs["/reader/-/reader-1.0.0.tgz"]))
	names := r.publishPathNamers(dir, "../../../../private")
	w.mcpcage(0, "--version") // which hands the files over to the test's user
	wasOpened := watchOpens(t, dir)
	for _, name := range names {
		out := w.mcpcage(3, "lock", "--", "npx", "-y", name)
		if wasOpened() {
			t.Errorf("%s: the folder was opened", name)
		}
		if slices.Contains([]string{"folder", "bare", "tarball", "url"}, name) { // the rest depends on npm's version
			wantText(t, out, "comes from a file or a folder")
		}
	}

	// A lock can name a path too.
	r.publishServer(manifest{}, map[string]string{})
	w.lockNpx(0)
	other := r.machine()
	other.write("mcp.lock", strings.Replace(w.read("mcp.lock"), `"^1.0.0"`, fmt.Sprintf("%q", "file:"+dir), 1))
	if other.mcpcage(3, "cache", "fill"); wasOpened() {
		t.Error("the lock's folder was opened")
	}

	// The control: plain npm opens it.
	w.write("../plain/package.json", "{}")
	wasOpened()
	w.exec(0, "npm", "install", "--prefix", w.path("../plain"), "--no-audit", "--no-update-notifier", "tarball")
	if !wasOpened() {
		t.Error("the test sees nothing")
	}
}

// npm follows each link on the way to its folders.
func TestNpmWorksInFoldersBehindLinks(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	w.shell("cd ~ && mkdir -p disk/cache disk/npm && ln -s disk hop && ln -s hop/cache .cache && ln -s hop/npm .npm")
	w.lockNpx(0)
	w.wantAnswer("reviewed")
}

// The user's settings may name files anywhere, and a version manager puts a script in front of npm.
func TestNpmWorksWithSettingsThatNameOtherFolders(t *testing.T) {
	t.Parallel()
	r := newRegistry(t)
	r.publishReader("1.0.0", "reviewed")
	r.publishServer(manifest{}, map[string]string{})
	w := r.machine()
	w.shell(`cd ~; mkdir -p dotfiles shims 'my disk/store' 'my disk/npm #1' logs; ln -s ../store 'my disk/npm #1/_cacache'
		printf 'cache="%s"\nlogs-dir=%s\nlogs-max=1\ntiming=true\n' "$HOME/my disk/npm #1" "$HOME/logs" >>.npmrc
		mv .npmrc dotfiles; ln -s dotfiles/.npmrc .npmrc
		printf '#!/bin/sh\nexec %s "$@"' "$(command -v npm)" >shims/npm; chmod +x shims/npm`)
	w.env = append(w.env, "PATH="+w.home+"/shims:"+w.shell(`printf %s "$PATH"`))
	w.lockNpx(0)
	w.wantAnswer("reviewed")
	wantText(t, w.shell("ls ~/my*/store"), "content-v2")
}
