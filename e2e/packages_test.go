//go:build linux && full && packages

package e2e

import (
	"bufio"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
)

// A release is a folder that .ci/release has filled.
type release struct {
	dir     string
	version string // with no v
}

var builtRelease = sync.OnceValues(func() (r release, err error) {
	r.dir = filepath.Join(scratch, "release")
	if built := os.Getenv("MCPCAGE_TEST_RELEASE"); built != "" {
		err = os.CopyFS(r.dir, os.DirFS(built))
	} else if out, failure := exec.Command("../.ci/release", r.dir).CombinedOutput(); failure != nil {
		err = fmt.Errorf(".ci/release: %w\n%s", failure, out)
	}
	suffix := "_linux_" + runtime.GOARCH + ".deb"
	if debs, _ := filepath.Glob(r.dir + "/*" + suffix); len(debs) == 1 {
		r.version = strings.TrimPrefix(strings.TrimSuffix(filepath.Base(debs[0]), suffix), "mcpcage_v")
	}
	return r, err
})

func (r release) file(system, arch, extension string) string {
	return fmt.Sprintf("%s/mcpcage_v%s_%s_%s.%s", r.dir, r.version, system, arch, extension)
}

// versionLine is how the output of `mcpcage --version` starts.
func (r release) versionLine() string { return "mcpcage v" + r.version + " go" }

// newUser returns the machine of an ordinary user who has Node, a project with a folder docs, and no mcpcage.
func newUser(t *testing.T) (*workspace, release) {
	t.Helper()
	t.Parallel()
	r, err := builtRelease()
	must(t, err)
	w := newWorkspace(t, setup{"builtin", false})
	w.useRegistry()
	node := filepath.Dir(strings.TrimSpace(w.exec(0, "sh", "-c", "command -v node")))
	w.env = append(w.env, "MCPCAGE_RUNTIME=auto", "PATH="+w.home+"/bin:"+node+":/usr/bin:/bin")
	w.write("docs/hello.txt", "hello from the docs")
	w.exec(127, "sh", "-c", "mcpcage")
	return w, r
}

// sh runs a line that must succeed. Unlike w.mcpcage, it finds mcpcage on the user's PATH.
func (w *workspace) sh(line string, args ...string) string {
	w.t.Helper()
	return w.exec(0, "sh", slices.Concat([]string{"-ec", line, "sh"}, args)...)
}

const filesystemServer = "@modelcontextprotocol/server-filesystem@" + serversVersion

// wantWorkflow locks, proxies and verifies server-filesystem with a command that is to run this release's mcpcage.
func (w *workspace) wantWorkflow(r release, start func(args ...string) *exec.Cmd) {
	w.t.Helper()
	run := func(args ...string) string { return output(w.t, start(args...)) }
	wantText(w.t, run("--version"), r.versionLine())
	wantText(w.t, run("lock", "--name", "files", "--", "npx", "-y", filesystemServer, "./docs"),
		"files: locked (14 tools", "pinned with", "no network; reads docs")
	c := w.startClient(&client{}, start("proxy", "--name", "files")).shakeHands()
	w.wantHello(c)
	c.wait()
	wantText(w.t, run("verify"), "files: ok")
}

func (w *workspace) wantHello(c *client) {
	w.t.Helper()
	answer := c.call("read_text_file", fmt.Sprintf(`{"path":%q}`, w.path("docs/hello.txt")))
	wantText(w.t, answer.line, "hello from the docs")
}

// typed starts a program as the user's shell would.
func (w *workspace) typed(words ...string) func(args ...string) *exec.Cmd {
	return func(args ...string) *exec.Cmd { return w.command("env", slices.Concat(words, args)...) }
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// protectPersonal cages a server in the user's own config, and returns the entry's new command line.
func (w *workspace) protectPersonal(start func(args ...string) *exec.Cmd) []string {
	w.t.Helper()
	config := w.home + "/.cursor/mcp.json"
	w.write(config, fmt.Sprintf(`{"mcpServers": {"mine": {"command": "npx", "args": ["-y", %q, %q]}}}`,
		filesystemServer, w.path("docs")))
	output(w.t, start("protect", "--fix", "--yes"))
	return w.entryIn(config, "mine")
}

func (w *workspace) entryIn(config, name string) []string {
	w.t.Helper()
	var file struct {
		Servers map[string]struct {
			Command string   `json:"command"`
			Args    []string `json:"args"`
		} `json:"mcpServers"`
	}
	must(w.t, json.Unmarshal([]byte(w.read(config)), &file))
	return append([]string{file.Servers[name].Command}, file.Servers[name].Args...)
}

// wantEntryWorks starts an entry as a client does, and checks that the client's child is mcpcage itself.
func (w *workspace) wantEntryWorks(entry []string) {
	w.t.Helper()
	cmd := w.typed(entry...)()
	cmd.Dir = w.path("docs")
	c := w.startClient(&client{}, cmd).shakeHands()
	defer c.wait()
	w.wantHello(c)
	if name := w.read(fmt.Sprintf("/proc/%d/comm", cmd.Process.Pid)); name != "mcpcage\n" {
		w.t.Errorf("%v runs as %s", entry, name)
	}
}

func TestPackageFromGit(t *testing.T) {
	w, r := newUser(t)
	top, err := filepath.Abs("..")
	must(t, err)
	// The README's lines, with the tests' own Go caches.
	cmd := exec.Command("sh", "-ec", `git clone --quiet "$1" clone; cd clone; CGO_ENABLED=0 go install ./cmd/mcpcage`,
		"sh", "file://"+top)
	cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "GOBIN="+w.home+"/bin", "GOFLAGS=-trimpath")
	output(t, cmd)
	must(t, os.RemoveAll(cmd.Dir))
	w.wantWorkflow(r, w.typed("mcpcage"))
}

// overlaidSystem starts a mount namespace in which changes to the system's folders go to memory, and returns its
// process. The kernel's AppArmor is out of reach there.
func overlaidSystem(t *testing.T) (pid string) {
	t.Helper()
	setup{"builtin", true}.need(t)
	cmd := exec.CommandContext(t.Context(), "unshare", "--mount", "sh", "-ec", `
		mount -t tmpfs changes "$1"
		for dir in etc usr var; do
			mkdir "$1/$dir" "$1/$dir.work"
			[ $dir != etc ] || cp /etc/hosts /etc/resolv.conf "$1/etc" # which may be mounts themselves
			mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$1/$dir,workdir=$1/$dir.work" /$dir
		done
		[ ! -d /sys/kernel/security ] || mount -t tmpfs none /sys/kernel/security
		echo ready
		exec sleep 1h`, "sh", t.TempDir())
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	return strconv.Itoa(cmd.Process.Pid)
}

func TestPackageForDebian(t *testing.T) {
	w, r := newUser(t)
	needProgram(t, "dpkg")
	needProgram(t, "apparmor_parser")
	enter := []string{"--mount", "--target", overlaidSystem(t)}
	asRoot := func(script string) string {
		deb := r.file("linux", runtime.GOARCH, "deb")
		return output(t, exec.Command("nsenter", append(enter, "sh", "-exc", script, "sh", deb)...))
	}
	const profile = " /etc/apparmor.d/mcpcage"

	// Whatever AppArmor this machine has, it can still read every profile.
	asRoot(`dpkg --install "$1"; [ ! -e` + profile + ` ] || apparmor_parser -QK` + profile)
	wantText(t, asRoot(`dpkg --verify mcpcage; bash -c '. /usr/share/bash-completion/completions/mcpcage; complete -p'`),
		"-F _mcpcage mcpcage")
	w.wantWorkflow(r, func(args ...string) *exec.Cmd {
		user := []string{"--setuid=65534", "--setgid=65534", "env", "--chdir", w.project, "mcpcage"}
		cmd := w.command("nsenter", slices.Concat(enter, user, args)...)
		cmd.SysProcAttr = nil
		return cmd
	})

	// With no parser, one that refuses the profile, and one that accepts it.
	asRoot(`parser=$(command -v apparmor_parser); rm "$parser"; mkdir -p /etc/apparmor.d
		dpkg --purge mcpcage; dpkg --install "$1"; test ! -e` + profile + `
		ln -s /bin/false "$parser"; dpkg --install "$1"; test ! -e` + profile + `
		ln -sf /bin/true "$parser"; dpkg --install "$1"; dpkg --install "$1"; grep userns` + profile + `
		dpkg --remove mcpcage; test ! -e /usr/bin/mcpcage; test ! -e` + profile + `; test ! -L` + profile)
}

func TestPackageForRPM(t *testing.T) {
	w, r := newUser(t)
	needProgram(t, "rpm")
	file := r.file("linux", runtime.GOARCH, "rpm")
	wantText(t, w.sh(`rpm --query --package --list --scripts --info "$1"`, file), "/usr/bin/mcpcage\n", "Apache-2.0",
		"/usr/share/zsh/site-functions/_mcpcage", "/usr/share/mcpcage/apparmor", "apparmor_parser")
	wantText(t, w.sh(`rpm --checksig "$1"; rpm2archive - <"$1" | tar -xz; usr/bin/mcpcage --version`, file),
		"digests OK", r.versionLine())
}

func TestPackageForHomebrew(t *testing.T) {
	w, r := newUser(t)
	formula, archive := r.dir+"/mcpcage.rb", r.file("linux", runtime.GOARCH, "tar.gz")
	wantText(t, w.read(formula), "/v"+r.version+"/"+filepath.Base(archive), w.sha256(archive))
	output(t, exec.Command(needProgram(t, "ruby"), "-c", formula))

	// The layout that the formula asks for, with nothing on PATH.
	const pour = `cd; mkdir -p Cellar/mcpcage/$1/libexec opt; ln -sfn ../Cellar/mcpcage/$1 opt/mcpcage
		tar -xzf "$2" --strip-components=1 -C Cellar/mcpcage/$1/libexec`
	w.sh(pour, "1", archive)
	entry := w.protectPersonal(w.typed(w.home + "/Cellar/mcpcage/1/libexec/mcpcage"))
	w.sh(pour+"; rm -r Cellar/mcpcage/1", "2", archive)
	w.wantEntryWorks(entry)
}

func (w *workspace) sha256(path string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(w.read(path))))
}

func TestPackagesOffLinuxCarryInit(t *testing.T) {
	w, r := newUser(t)
	w.sh(`cd "$1"; sha256sum --check SHA256SUMS; [ $(wc -l <SHA256SUMS) = $(ls mcpcage* | wc -l) ]`, r.dir)
	for arch, cpu := range map[string]string{"amd64": "x64", "arm64": "arm64"} {
		w.sh(`tar -xzf "$1" --strip-components=1`, r.file("linux", arch, "tar.gz"))
		for archive, program := range map[string]string{
			r.file("darwin", arch, "tar.gz"):                                  "mcpcage",
			r.file("windows", arch, "zip"):                                    "mcpcage.exe",
			fmt.Sprintf("%s/mcpcage-darwin-%s-%s.tgz", r.dir, cpu, r.version): "mcpcage",
			fmt.Sprintf("%s/mcpcage-win32-%s-%s.tgz", r.dir, cpu, r.version):  "mcpcage.exe",
		} {
			w.sh(`rm -rf in; mkdir in; case $1 in *.zip) unzip -q "$1" -d in ;; *) tar -xzf "$1" -C in ;; esac
				test -x in/*/$2; cmp mcpcage in/*/$2`, archive, "mcpcage-linux-"+arch)
			found, _ := filepath.Glob(w.path("in/*/" + program))
			wantText(t, output(t, exec.Command("go", append([]string{"version", "-m"}, found...)...)),
				"mcpcage\tv"+r.version+"\t", "GOARCH="+arch)
		}
	}
}

func TestPackageAsImage(t *testing.T) {
	w, r := newUser(t)
	setup{"docker", true}.need(t)
	docker := func(args ...string) string {
		cmd := w.command("docker", args...)
		cmd.SysProcAttr = nil
		return output(t, cmd)
	}
	image, archive := "localhost/mcpcage:v"+r.version, r.file("image", runtime.GOARCH, "tar.gz")
	docker("load", "--input", archive)
	defer docker("rmi", image)
	wantText(t, docker("run", "--rm", "--network=none", image, "--version"), r.versionLine())
	wantText(t, w.sh(`tar -xzOf "$1" layer.tar | tar -xO etc/ssl/certs/ca-certificates.crt | head -1`, archive),
		"BEGIN CERTIFICATE")

	run := []string{"run", "--rm", "--network=host", "--user=65534", "--volume=" + w.project + ":/project", image}
	wantText(t, docker(append(run, "lock", "--name", "far", "--url", serveFar(t, "").url)...), "far: locked")
	wantText(t, docker(append(run, "verify", "--yes")...), "far: ok")
}
