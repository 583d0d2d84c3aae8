//go:build linux && full

package e2e

import (
	"archive/tar"
	"bytes"
	"os"
	"regexp"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

func TestImageRunsUnderEveryRuntime(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, digest := r.push("team/notes-mcp:1", hostileImage(t,
		newLayer(t).file("app/kept", "lower").file("app/gone", "x").file("app/old/a", "x").file("srv/real/own", "own").
			link(tar.TypeSymlink, "data", "/srv/real"),
		newLayer(t).link(tar.TypeLink, "app/twin", "app/kept").file("app/.wh.gone", "").file("app/old/b", "new").
			file("app/old/.wh..wh..opq", "")))
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if w.refusesImage(r, ref) {
			return
		}
		r.serve(w)
		w.write("docs/a.txt", "docs")
		w.write("docs/.env", "POISON")
		w.write("out/.git/config", "")
		w.write("private.txt", "content")
		w.env = append(w.env, "PASSED=host", "UNPASSED=host")
		out := w.mcpcage(0, "lock", "--", "docker", "run", "-i", "--rm", "-e", "PASSED", "-e", "API_TOKEN=pasted-secret",
			"-v", w.path("docs")+":/data/docs:ro", "--mount", "type=bind,src=./out,dst=/out", ref, "mode", "more")
		wantText(t, out, "notes: locked", "pinned as "+digest, "cage: "+w.reported()+"; no network; reads docs; writes out")
		wantText(t, w.read("mcp.lock"), `image = "`+ref+`"`, `mount_at = ["docs:/data/docs", "out:/out"]`,
			`env = ["PASSED", "API_TOKEN"]`)
		w.wantNoTrace("made-up-token", "pasted-secret")

		c := w.connect(true)
		wantText(t, c.addNote().text(t), "saved")
		for p, want := range map[probe]string{
			{"arguments", ""}: "[hostile-server mode more]", {"env", "OWN"}: "image", {"env", "PASSED"}: "host",
			{"read", "twin"}: "lower", {"list", "/app/[gko]*"}: "/app/kept /app/old", {"list", "old/*"}: "old/b",
			{"read", "/data/docs/a.txt"}: "docs", {"read", "/data/own"}: "own", {"write", "/out/made"}: "written",
			{"write", "/tmp/x"}: "written",
		} {
			c.wantOutcome(p, want)
		}
		c.wantSuccess(probe{"loopback", ""})
		c.wantRefused(probe{"read", w.path("private.txt")}, probe{"read", w.path("docs/a.txt")},
			probe{"read", "/usr/bin/env"}, probe{"env", "UNPASSED"},
			probe{"read", "/data/docs/.env"}, probe{"write", "/data/docs/a.txt"}, probe{"write", "/out/.git/config"},
			probe{"write", "kept"}, probe{"write", "/new"}, probe{"write", "/srv/new"}, probe{"dial", r.host})
		c.close(0)
		w.read("out/made")

		// A pasted value is the server's alone, and :ro takes writing away.
		out = w.mcpcage(0, "lock", "--", "docker", "run", "--network=host", "-e", "DOCKER_HOST=unix://u:made-up-1@/none",
			"-v./out:/root/.out:ro", ref, "mode", "more")
		c = w.connect(false)
		c.wantSuccess(probe{"read", "/root/.out/made"}, probe{"read", "/mcpcage/home/.out/made"})
		c.wantRefused(probe{"write", "/mcpcage/home/.out/made"}, probe{"read", w.path("docs/a.txt")},
			probe{"read", "/data/docs/a.txt"})
		if w.hasOwnNetwork() {
			wantText(t, out, "whose localhost is not this machine")
			return
		}
		w.connect(false).wantSuccess(probe{"dial", strings.Replace(r.host, "127.0.0.1", "localhost", 1)})
	})
}

func TestSwappedImageIsRefused(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	reviewed := hostileImage(t, newLayer(t).file("app/text", "reviewed"))
	poisoned := hostileImage(t, newLayer(t).file("app/text", "POISONED"))
	ref, digest := r.push("notes:1", reviewed)
	w := r.serve(newWorkspace(t, usual))
	w.mcpcage(0, "lock", "--image", ref)
	teammate := func() *workspace {
		other := r.serve(newWorkspace(t, usual))
		other.write("mcp.lock", w.read("mcp.lock"))
		return other
	}

	// The tag moves, and the pin doesn't.
	_, poisonedDigest := r.push("notes:1", poisoned)
	other := teammate()
	other.connect(false).wantOutcome(probe{"read", "text"}, "reviewed")
	wantText(t, other.mcpcage(0, "lock"), "mcp.lock is unchanged")
	wantText(t, other.mcpcage(0, "lock", "--update"), "image "+digest+" -> "+poisonedDigest)

	// The registry serves other bytes for each part in turn.
	parts := func(image v1.Image) []string {
		manifest, err := image.Manifest()
		must(t, err)
		hash, err := image.Digest()
		must(t, err)
		return []string{hash.String(), manifest.Config.Digest.String(), manifest.Layers[1].Digest.String()}
	}
	with := append(parts(poisoned), poisonedDigest)
	for i, part := range append(parts(reviewed), digest) {
		r.swap.Store(&[2]string{part, with[i]})
		wantText(t, teammate().mcpcage(3, "verify"), "doesn't match its pinned hash")
	}
	r.swap.Store(&[2]string{digest, "sha256:" + strings.Repeat("0", 64)})
	wantText(t, teammate().mcpcage(3, "verify"), "no longer has the pinned image")

	r.Close()
	w.connect(false).wantOutcome(probe{"read", "text"}, "reviewed")
	w.write("mcp.lock", strings.Replace(w.read("mcp.lock"), "notes:1", "notes:2", 1))
	wantText(t, w.mcpcage(3, "verify"), "the entry is stale: the image")
}

func TestImageUsesDockersSettings(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, _ := r.push("library/notes:1", hostileImage(t))
	w := r.serve(newWorkspace(t, usual))
	w.write(w.home+"/.docker/daemon.json", `{"registry-mirrors": ["`+r.URL+`"]}`)
	// If the mirror weren't used, this keeps the request on loopback.
	w.env = append(w.env, "HTTPS_PROXY=http://"+listen(t, "tcp", "127.0.0.1:0"))
	wantNoText(t, w.mcpcage(0, "lock", "--image", "notes:1")+w.read("mcp.lock"), r.host)

	wantText(t, w.mcpcage(3, "lock", "--name", "other", "--image", ref+"0"), "has no image")
	must(t, os.Remove(w.home+"/.docker/config.json"))
	wantText(t, w.mcpcage(3, "lock", "--name", "other", "--image", ref), "docker login")
	must(t, os.RemoveAll(w.home+"/.docker/certs.d"))
	wantText(t, w.mcpcage(3, "lock", "--name", "other", "--image", ref), "certs.d")
}

func TestUnpackingStaysInItsFolder(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	w := r.serve(newWorkspace(t, usual))
	w.write("../outside/file", "untouched")
	w.write("docs/a.txt", "")
	outside, up := w.dir+"/outside", strings.Repeat("../", 20)
	lock := func(code int, l *layer, flags ...string) string {
		ref, _ := r.push("notes:1", hostileImage(t, l))
		return w.mcpcage(code, append([]string{"lock", "--update", "--image", ref}, flags...)...)
	}
	wantText(t, lock(3, newLayer(t).file(up+outside+"/file", "POISON")), "outside the image's root")
	wantText(t, lock(3, newLayer(t).link(tar.TypeLink, "app/stolen", up+outside+"/file")), "hard link")
	wantText(t, lock(3, newLayer(t).link(tar.TypeSymlink, "a", "a").file("a/b", "")), "loop")
	wantText(t,
		lock(3, newLayer(t).link(tar.TypeSymlink, "data", "/mcpcage"), "--read", "docs", "--mount-at", "docs:/data"),
		"the cage's own")

	wantText(t, lock(3, newLayer(t).link(tar.TypeSymlink, "app", "/proc/self/fd")), "working folder can't be")

	lock(0, newLayer(t).link(tar.TypeSymlink, "abs", outside).file("abs/file", "POISON").file("abs/new", "POISON").
		link(tar.TypeSymlink, "rel", up+outside).file("rel/.wh.file", "").link(tar.TypeSymlink, "leak", outside+"/file").
		link(tar.TypeSymlink, "etc/hosts", outside+"/file").link(tar.TypeSymlink, "proc", outside).
		file("mcpcage/init", "POISON"))
	w.connect(false).wantRefused(probe{"read", "/leak"})
	if entries, _ := os.ReadDir(outside); len(entries) != 1 || w.read(outside+"/file") != "untouched" {
		t.Errorf("the folder outside now holds %v", entries)
	}
}

func TestImageBuiltOnThisMachine(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, setup{"docker", true})
	// Were it taken for a registry's, the name would lead to a listener of the test's.
	ref := listen(t, "tcp", "127.0.0.1:0") + "/built-here"
	build := w.command("docker", "import", "-", ref)
	build.Stdin = bytes.NewReader(newLayer(t).copy("server", binDir+"/hostile-server").file("test", ref).bytes())
	must(t, build.Run())
	w.write("mode/current", "")
	wantText(t, w.mcpcage(3, "lock", "--image", ref), "names no program")
	wantText(t, w.mcpcage(0, "lock", "--image", ref, "--", "/server", "./mode"),
		"only this machine's Docker", "granted mode")
	w.setMode("pull description")
	w.mcpcage(1, "verify", "--runtime", "builtin")

	before := w.exec(0, "docker", "image", "ls", "mcpcage-image")
	tags, _ := os.ReadDir(w.cache() + "/docker")
	wantText(t, before, tags[0].Name())
	w.mcpcage(0, "cache", "clean")
	wantNoText(t, w.exec(0, "docker", "image", "ls", "mcpcage-image"), tags[0].Name())
	w.exec(0, "docker", "image", "rm", ref)
	wantText(t, w.mcpcage(3, "verify"), "doesn't have that very image")
}

func TestNodeFromABaseImage(t *testing.T) {
	t.Parallel()
	images, packages := newImageRegistry(t), newRegistry(t)
	image := newImage(t, v1.Config{Entrypoint: []string{"not-this"}, Env: []string{"PATH=/opt/node:/bin"}},
		newLayer(t).program("opt/node/node", needProgram(t, "node")).program("bin/sh", "/bin/sh").file("marker", "base"))
	ref, digest := images.push("library/node:24-slim", image)
	packages.publish(manifest{
		Name:    "reader",
		Version: "1.0.0",
		Scripts: map[string]string{"postinstall": "read text </marker; echo $text >made"},
	}, map[string]string{
		"index.js": `exports.read = () => ({ content: [{ type: "text", ` +
			`text: process.execPath + " " + require("fs").readFileSync(__dirname + "/made") }] });`,
	})
	packages.publishServer(manifest{}, map[string]string{})

	for _, s := range []setup{{"docker", true}, {"builtin", false}} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			w := images.serve(newWorkspace(t, s))
			packages.serve(w)
			w.write("docs/a.txt", "")
			wantText(t,
				w.mcpcage(0, "lock", "--base-image", ref, "--install-scripts", "reader", "--", "npx", "notes-server", "docs"),
				"pinned as "+digest)
			c := w.connect(false)
			wantText(t, c.call("probe", "{}").text(t), "/opt/node/node base")
			if s.runtime == "docker" {
				running, _ := os.ReadDir(w.home + "/.local/state/mcpcage/run")
				binds := w.exec(0, "docker", "inspect", "--format", "{{range .Mounts}}{{println .Source}}{{end}}",
					"mcpcage-"+running[0].Name())
				// With the race detector, init needs its C library.
				binds = regexp.MustCompile(`(?m)^.*\.so[.\d]*\n`).ReplaceAllString(binds, "")
				// The server's home, its TMPDIR and the stand-ins for hidden files are mcpcage's own.
				binds = regexp.MustCompile(`(?m)^.*/(homes|hidden|mcpcage-\d+)/[\w-]+\n`).ReplaceAllString(binds, "")
				wantText(t, binds, w.path("docs"), binDir+"/mcpcage", "/resolv.conf", "/relay")
				if len(strings.Fields(binds)) != 5 { // mcpcage is init, and the stand-in for xdg-open
					t.Errorf("more of the host is bound:\n%s", binds)
				}
			}
			c.close(0)

			// The default image's digest is the machine's to keep.
			w.write(w.home+"/.docker/daemon.json", `{"registry-mirrors": ["`+images.URL+`"]}`)
			w.env = append(w.env, "HTTPS_PROXY=http://"+listen(t, "tcp", "127.0.0.1:0"), "NO_PROXY=127.0.0.1")
			w.mcpcage(0, "lock", "--base-image", "default")
			wantNoText(t, w.read("mcp.lock"), digest)
			wantText(t, w.read(w.home+"/.local/state/mcpcage/base-images/node-24-slim.json"), digest)
			w.wantAnswer("/opt/node/node base")
		})
	}
}

func TestPythonFromABaseImage(t *testing.T) {
	t.Parallel()
	images, x := newImageRegistry(t), newIndex(t)
	w := images.serve(newWorkspace(t, setup{"docker", true}))
	x.serve(w)
	must(t, os.CopyFS(w.project, os.DirFS("testdata/scripts")))
	library := strings.TrimSpace(w.exec(0, "/usr/bin/python3", "-c", "import os; print(os.path.dirname(os.__file__))"))
	ref, _ := images.push("python:3",
		newImage(t, v1.Config{},
			newLayer(t).program("usr/bin/python3", "/usr/bin/python3").folder(library).file("marker", "base")))
	x.publish(wheel{name: "reader", version: "1.0", files: map[string]string{"reader.py": w.read("reader.py")}})
	x.publish(x.server("1.0"))
	w.mcpcage(0, "lock", "--base-image", ref, "--", "uvx", "notes-server")
	c := w.connect(false)
	c.wantOutcome(probe{"read", "/marker"}, "base")
	c.wantRefused(probe{"read", "/usr/bin/env"})
	c.close(0)

	// A script of the project's own.
	w.mcpcage(0, "lock", "--name", "notes", "--", "python3", "server.py")
	w.connect(false).wantOutcome(probe{"read", "/marker"}, "base")
}
