//go:build linux && full && engine

package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// These tests run under .ci/engine, which sets up one engine. So do those of the cage, with that engine as their only
// setup. Where the engine is Podman, docker is a script that runs it.
var (
	engineFolder = os.Getenv("ENGINE_FOLDER")
	engineSetup  = setup{runtime: "docker", root: engine == "podman-root"}
)

func init() { setups = []setup{engineSetup} }

// newEngineWorkspace returns a machine that has the engine under its own name only.
func newEngineWorkspace(t *testing.T, kind string) *workspace {
	t.Helper()
	t.Parallel()
	if needSetting(t, "MCPCAGE_TEST_ENGINE"); !strings.HasPrefix(engine, kind) {
		t.Skip("it is for", kind)
	}
	w := newWorkspace(t, engineSetup)
	w.env = append(w.env, "PATH="+binDir+":"+strings.TrimPrefix(os.Getenv("PATH"), engineFolder+"/shim:"))
	return w
}

func (w *workspace) wantEngineReported(out string) {
	w.t.Helper()
	wantText(w.t, out, "cage: "+w.reported())
	// No systemd gives these rootless engines a cgroup.
	if w.root {
		wantText(w.t, out, "limits: memory 4 GiB; pids 1024\n")
	} else {
		wantText(w.t, out, "memory 4 GiB (NOT ENFORCED", "pids 1024 (NOT ENFORCED")
	}
}

func TestEngineRunsAServerAsTheUser(t *testing.T) {
	w := newEngineWorkspace(t, "")
	w.write("out/private", "content")
	must(t, os.Chmod(w.path("out/private"), 0o600))
	w.wantEngineReported(w.lockHostile("--write", "out"))
	c := w.connect(false)
	c.wantSuccess(probe{"read", "out/private"}, probe{"write", "out/new"})
	c.close(0)
	owner := func(name string) [2]uint32 {
		var st syscall.Stat_t
		must(t, syscall.Stat(w.path(name), &st))
		return [2]uint32{st.Uid, st.Gid}
	}
	if owner("out/new") != owner("out/private") {
		t.Errorf("the server's file belongs to %v, and the user's to %v", owner("out/new"), owner("out/private"))
	}
	wantText(t, w.mcpcage(0, "doctor"), w.reported())
}

// Podman often comes with crun alone. Then auto takes the built-in runtime, or Podman if that can't build a cage.
func TestEngineNeedsNoFlag(t *testing.T) {
	w := newEngineWorkspace(t, "podman-user")
	w.write("../broken/runc", "#!/bin/sh\nexit 1\n")
	must(t, os.Chmod(w.path("../broken/runc"), 0o755))
	w.env = append(w.env, "MCPCAGE_RUNTIME=",
		"PATH="+w.path("../broken")+":"+binDir+":"+strings.TrimPrefix(os.Getenv("PATH"), engineFolder+"/shim:"))
	wantText(t, w.lockHostile(), "cage: builtin")

	// As on Ubuntu 24.04, Podman's user namespace is the only one to be had.
	w.exec(0, "podman", "info")
	out := w.exec(0, binDir+"/hostile-server", "--without-namespaces", "mcpcage", "verify")
	wantText(t, out, "cage: "+w.reported())
}

func TestEngineBehindDockersSocket(t *testing.T) {
	w := newEngineWorkspace(t, "podman")
	socket := filepath.Join(w.dir, "podman.sock")
	service := w.command(needProgram(t, "podman"), "system", "service", "--time", "60", "unix://"+socket)
	must(t, service.Start())
	t.Cleanup(func() { _, _ = service.Process.Signal(syscall.SIGTERM), service.Wait() })
	if !eventually(patience, func() bool { _, err := os.Stat(socket); return err == nil }) {
		t.Fatal("Podman's service didn't start")
	}
	w.env = append(w.env, "PATH="+binDir+":"+engineFolder+"/docker:"+os.Getenv("PATH"), "DOCKER_HOST=unix://"+socket)
	w.write("private.txt", "content")
	w.wantEngineReported(w.lockHostile())
	w.wantCaged([]probe{{"write", "journal/new"}}, []probe{{"read", "private.txt"}})
}

// configurePodman adds to the section of containers.conf that holds the defaults of every container.
func (w *workspace) configurePodman(settings ...string) {
	w.write("../containers.conf", w.read(engineFolder+"/containers.conf")+"[containers]\n"+strings.Join(settings, "\n"))
	w.env = append(w.env, "CONTAINERS_CONF="+w.path("../containers.conf"))
}

func TestEngineSettingsDontWidenTheCage(t *testing.T) {
	w := newEngineWorkspace(t, "podman")
	w.write("../secrets/token", "POISON")
	w.write(w.home+"/.config/containers/mounts.conf", w.path("../secrets")+":/etc/subscription\n")
	w.env = append(w.env, "MADE_UP_TOKEN=POISON", "https_proxy=http://user:POISON@proxy.example")
	w.configurePodman(`env_host = true`, `pidns = "host"`, `utsns = "host"`, `ipcns = "host"`, `netns = "host"`,
		`privileged = true`, `init = true`, `log_driver = "k8s-file"`, `tz = "Asia/Tokyo"`)
	w.lockHostile()
	out := w.mcpcage(0, "exec", "notes", "--", "sh", "-c",
		"env; cat /etc/subscription/token /proc/1/cmdline /proc/self/status /proc/net/dev; uname -n")
	wantText(t, out, "__init", "CapBnd:\t0000000000000000", "Seccomp_filters:\t2", "\nmcpcage\n")
	wantNoText(t, out, "POISON", "eth0")

	for path, setting := range map[string]string{
		"/etc/added": `volumes = ["` + w.path("../secrets") + `:/etc/added"]`,
		"/dev/added": `devices = ["/dev/zero:/dev/added"]`,
	} {
		w.configurePodman(setting)
		// A user's own override, like a Podman before 4.5, keeps mcpcage from emptying the list.
		refusal := w.exec(3, "env", "CONTAINERS_CONF_OVERRIDE=/dev/null", "mcpcage", "verify")
		wantText(t, refusal, "added "+path+" to the cage", "containers.conf")
		if !strings.Contains(w.exec(0, "podman", "--version"), " 4.3.") {
			wantText(t, w.mcpcage(2, "exec", "notes", "--", "ls", path), "No such file")
		}
	}
}

func TestEngineWithCgroupsTurnedOff(t *testing.T) {
	w := newEngineWorkspace(t, "podman-root")
	if os.Getenv("PODMAN_RUNTIME") != "crun" {
		t.Skip("only crun runs a container with no cgroup")
	}
	w.configurePodman(`cgroups = "disabled"`)
	wantText(t, w.lockHostile(), "memory 4 GiB (NOT ENFORCED", "pids 1024 (NOT ENFORCED")
	wantText(t, w.mcpcage(3, "lock", "--memory", "128m"), "can't enforce the entry's limit on memory")
}

func TestEngineHasAnImageBuiltHere(t *testing.T) {
	w := newEngineWorkspace(t, "podman")
	const ref = "localhost/built-here"
	build := w.command("podman", "import", "-", ref)
	build.Stdin = bytes.NewReader(newLayer(t).copy("server", binDir+"/hostile-server").file("app/kept", ref).bytes())
	must(t, build.Run())
	w.write("mode/current", "")
	for _, dir := range []string{"/app", "/missing", "/tmp/missing"} {
		out := w.mcpcage(0, "lock", "--name", "notes", "--",
			"podman", "run", "-i", "--userns=keep-id", "-v", "./mode:/mode:ro,Z", "-w", dir, ref, "/server", "/mode")
		wantText(t, out, "pinned as docker:sha256:")
	}
	c := w.connect(false)
	c.wantOutcome(probe{"read", "/app/kept"}, ref)
	c.wantOutcome(probe{"read", "/etc/hosts"},
		"127.0.0.1 localhost mcpcage\n::1 localhost\n127.0.0.1 host.docker.internal host.containers.internal\n")
	c.close(0)

	tags, _ := os.ReadDir(w.cache() + "/docker")
	wantText(t, w.exec(0, "podman", "image", "ls"), tags[0].Name())
	w.mcpcage(0, "cache", "clean")
	wantNoText(t, w.exec(0, "podman", "image", "ls"), tags[0].Name())
	w.exec(0, "podman", "image", "rm", ref)
	wantText(t, w.mcpcage(3, "verify"), "doesn't have that very image")
}
