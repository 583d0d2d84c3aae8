package oci

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

// A bundle is the folder with a cage's spec, its empty root and its stand-in
// files. It holds no secret. Its owner keeps it locked, so one that isn't was
// left by a process that was killed.
type bundle struct {
	dir      string
	plan     *sandbox.Plan
	spec     *specs.Spec
	guard    store.FolderLock
	err      error    // the first failure to write a part
	releases []func() // of what else the cage holds
}

// id names the bundle's container.
func (b *bundle) id() string { return "mcpcage-" + filepath.Base(b.dir) }

func (b *bundle) path(parts ...string) string {
	return filepath.Join(append([]string{b.dir}, parts...)...)
}

func newBundle(ctx context.Context, runtime sandbox.Runtime, plan *sandbox.Plan) (*bundle, error) {
	if !filepath.IsAbs(plan.StateDir) {
		return nil, errors.New("the state folder is not an absolute path")
	}
	dir := store.Running.In(plan.StateDir, string(runtime)+"-"+strings.ToLower(rand.Text()[:16]))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, store.Unwritable(err)
	}
	dir, err := filepath.EvalSymlinks(dir) // runc refuses a root with links in its path
	if err != nil {
		return nil, store.Unwritable(err)
	}
	b := &bundle{dir: dir, plan: plan, guard: store.NewFolderLock(dir)}
	b.keep(b.guard.Lock())

	b.file(b.path("rootfs", ".dockerenv"), "") // Docker always has it, and servers look for it
	for name, target := range plan.Links {
		b.keep(os.Symlink(target, b.path("rootfs", name)))
	}
	mounts := slices.Clone(plan.Mounts)
	// Docker gets an image whole, and makes its own files of /etc.
	if plan.Image == "" || runtime != sandbox.Docker {
		mounts = append(b.settings(), mounts...)
	}
	mounts = b.networkFiles(mounts)
	for i := range mounts {
		if mounts[i].Access == grant.Hidden {
			mounts[i].Source = b.standIn(strconv.Itoa(i), mounts[i], mounts)
		}
	}
	if plan.Image != "" && runtime != sandbox.Docker {
		mounts, err = b.addImage(ctx, mounts)
		if err != nil {
			b.remove()
			return nil, err
		}
	}
	b.spec, err = newSpec(b.path("rootfs"), plan, mounts)
	b.keep(err)
	b.writeJSON("config.json", b.spec)
	if b.err != nil {
		b.remove()
		return nil, store.Unwritable(b.err)
	}
	return b, nil
}

func (b *bundle) keep(err error) { b.err = cmp.Or(b.err, err) }

func (b *bundle) file(path, content string) {
	b.keep(os.MkdirAll(filepath.Dir(path), 0o755))
	b.keep(os.WriteFile(path, []byte(content), 0o644))
}

func (b *bundle) writeJSON(name string, v any) {
	data, err := json.Marshal(v)
	b.keep(err)
	b.file(b.path(name), string(data))
}

const hostAliases = "127.0.0.1 " + lockfile.DockerHost + " " + lockfile.PodmanHost + "\n"

// settingFiles returns the files of /etc that describe the cage in place of the host, by their names.
func (b *bundle) settingFiles() map[string]string {
	files := map[string]string{
		"hostname":    grant.CageName + "\n",
		"hosts":       "127.0.0.1 localhost " + grant.CageName + "\n::1 localhost\n" + hostAliases,
		"resolv.conf": "",
	}
	if b.plan.Image == "" {
		files["passwd"], files["group"] = grant.Passwd(), grant.Group()
		// In a user namespace every file seems to have a new owner,
		// and git would read them all again at each command.
		files["gitconfig"] = "[core]\n\tcheckStat = minimal\n" + b.plan.GitSettings
		files["nsswitch.conf"] = "passwd: files\ngroup: files\nhosts: files dns\n"
	} else if b.plan.AllowNet {
		for _, path := range grant.NetworkSettings {
			if content, err := os.ReadFile(path); err == nil {
				files[filepath.Base(path)] = string(content)
			}
		}
		files["hosts"] += "\n" + hostAliases
	}
	return files
}

// settings makes those of the files that no grant shows.
func (b *bundle) settings() (mounts []grant.Mount) {
	files := b.settingFiles()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !b.plan.Shows("/etc/" + name) {
			b.file(b.path("etc", name), files[name])
			mounts = append(mounts, grant.Mount{Path: "/etc/" + name, Source: b.path("etc", name)})
		}
	}
	return mounts
}

// standIn makes the file or the empty folder that hides m. It will be read-only, so
// it gets its mount points now.
func (b *bundle) standIn(name string, m grant.Mount, all []grant.Mount) string {
	source := b.path("hidden", name)
	for _, inner := range all {
		switch point := source + strings.TrimPrefix(inner.Path, m.Path); {
		case !grant.Within(inner.Path, m.Path):
		case inner.IsDir:
			b.keep(os.MkdirAll(point, 0o755))
		case inner.Path == m.Path:
			b.file(point, m.Text)
		default:
			b.file(point, "")
		}
	}
	return source
}

func (b *bundle) remove() {
	for _, release := range b.releases {
		release()
	}
	cache.RemoveTree(b.dir) // what stays is swept later
	_ = b.guard.Close()
}

// sweep removes the bundles of processes that were killed, and any container
// that one of them had created but not yet started.
func sweep(stateDir string) {
	// Younger ones may not be locked yet, or their runtime may still be cleaning up.
	const minAge = 30 * time.Second
	entries, _ := os.ReadDir(store.Running.In(stateDir))
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || !info.IsDir() || time.Since(info.ModTime()) < minAge {
			continue
		}
		b := &bundle{dir: store.Running.In(stateDir, entry.Name())}
		b.guard = store.NewFolderLock(b.dir)
		if free, _ := b.guard.TryLock(); !free {
			continue
		}
		for _, r := range backends {
			path, err := r.find()
			if err == nil && r.remove != nil && strings.HasPrefix(entry.Name(), string(r.name)) {
				r.remove(path, b)
			}
		}
		b.remove()
	}
}

const resolverFile = "/etc/resolv.conf"

// networkFiles makes the files of a cage whose connections are relayed.
// Docker's own resolv.conf would name the host's resolver.
func (b *bundle) networkFiles(mounts []grant.Mount) []grant.Mount {
	if !b.plan.Relayed() {
		return mounts
	}
	if !b.plan.Shows(resolverFile) {
		b.file(b.path(resolverFile), "nameserver "+intercept.Resolver+"\n")
		mounts = slices.DeleteFunc(mounts, func(m grant.Mount) bool { return m.Path == resolverFile })
		mounts = append(mounts, grant.Mount{Path: resolverFile, Source: b.path(resolverFile)})
	}
	if extra := string(b.plan.Certificates); extra != "" {
		b.file(b.path("ca", "extra.pem"), extra)
		b.file(b.path("ca", "all.pem"), b.plan.AllCertificates())
		mounts = append(mounts, grant.Mount{Path: grant.CageCertificates, Source: b.path("ca"), IsDir: true})
	}
	return mounts
}

// addImage unpacks the image the first time, and adds the mounts that show it.
func (b *bundle) addImage(ctx context.Context, mounts []grant.Mount) ([]grant.Mount, error) {
	record, err := cache.Of(b.plan.Image).Record()
	if err != nil {
		return nil, rootfs.Unreadable(err)
	}
	entry := cache.At(b.plan.CacheDir, cache.Unpacked, record.Digest)
	unpack := func(dir, _ string) error { return rootfs.Unpack(ctx, b.plan.Image, dir) }
	if err := entry.Fill(ctx, record.Label, unpack); err != nil {
		return nil, err
	}
	b.releases = append(b.releases, cache.Hold(entry.Files()))
	unpacked, err := filepath.EvalSymlinks(entry.Files())
	if err != nil {
		return nil, err
	}

	var missing []string
	for _, m := range append(slices.Clone(mounts), grant.Mount{Path: b.plan.InitDir, IsDir: true}) {
		inAnother := slices.ContainsFunc(mounts, func(o grant.Mount) bool {
			return o.Path != m.Path && grant.Within(m.Path, o.Path)
		})
		if info, err := os.Lstat(unpacked + m.Path); !inAnother && (err != nil || info.IsDir() != m.IsDir) {
			missing = append(missing, m.Path)
		}
	}
	return b.showFolder(unpacked, "/", missing, mounts), nil
}

// showFolder binds each entry of one of the image's folders. No mount point can be
// made in a read-only bind, so a folder that lacks one is shown entry by entry too.
func (b *bundle) showFolder(unpacked, dir string, missing []string, mounts []grant.Mount) []grant.Mount {
	entries, err := os.ReadDir(unpacked + dir)
	b.keep(err)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		switch {
		case slices.ContainsFunc(mounts, func(m grant.Mount) bool { return m.Path == path }):
		case entry.Type() == os.ModeSymlink:
			target, err := os.Readlink(unpacked + path)
			b.keep(err)
			b.keep(os.Symlink(target, b.path("rootfs", path)))
		case !slices.ContainsFunc(missing, func(point string) bool { return grant.Within(point, path) }):
			mounts = append(mounts, grant.Mount{Path: path, Source: unpacked + path, IsDir: entry.IsDir()})
		case entry.IsDir():
			b.keep(os.Mkdir(b.path("rootfs", path), 0o755))
			mounts = b.showFolder(unpacked, path, missing, mounts)
		}
	}
	return mounts
}
