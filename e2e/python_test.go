//go:build linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// reader is the dependency that answers the server's calls, always with text.
func reader(version, text string) wheel {
	return wheel{name: "reader", version: version, files: map[string]string{
		"reader.py": `def read(_): return {"content": [{"type": "text", "text": "` + text + `"}]}`,
	}}
}

// server is "notes-server", which depends on "reader".
func (x *index) server(version string, metadata ...string) wheel {
	x.t.Helper()
	script, err := os.ReadFile("testdata/scripts/server.py")
	must(x.t, err)
	return wheel{
		name: "notes-server", version: version, program: "notes-server = launch:main",
		metadata: append(metadata, "Requires-Dist: reader"),
		files:    map[string]string{"server.py": string(script), "launch.py": "def main():\n    import server\n"},
	}
}

func (w *workspace) lockUvx(code int) string {
	w.t.Helper()
	return w.mcpcage(code, "lock", "--", "uvx", "notes-server")
}

func TestWheelPinsHoldUntilUpdate(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "reviewed"))
	x.publish(wheel{name: "native", version: "1.0", tag: "py3-none-win_amd64"})
	x.publish(wheel{name: "native", version: "1.0", tag: "py3-none-macosx_11_0_arm64"})
	x.publish(x.server("1.0", `Requires-Dist: native; sys_platform != "linux"`))
	w := x.machine()
	wantText(t, w.lockUvx(0), "notes: locked", "notes-server@1.0, pinned with 3 packages")
	lock := w.read("mcp.lock")
	if !regexp.MustCompile(`name = "native", version = "1.0", marker = "sys_platform != 'linux'", ` +
		`hashes = \["sha256:\w+", "sha256:\w+"\]`).MatchString(lock) {
		t.Errorf("the wheels of other platforms are not pinned:\n%s", lock)
	}
	w.wantNoTrace("127.0.0.1", "made-up-token")

	x.publish(reader("1.1", "newer"))
	other := x.machine()
	other.write("mcp.lock", lock)
	other.wantAnswer("reviewed")
	wantText(t, other.lockUvx(0), "mcp.lock is unchanged")
	wantText(t, other.mcpcage(0, "lock", "--update"), "package reader 1.0 -> 1.1")
	other.wantAnswer("newer")

	// Offline, and from a client whose PATH has no uv.
	x.Close()
	must(t, os.Remove(w.dir+"/tools/uv"))
	w.wantAnswer("reviewed")
	w.mcpcage(0, "lock", "--no-sandbox")
	w.wantAnswer("reviewed")
}

func TestSwappedWheelIsRefused(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "reviewed"))
	x.publish(x.server("1.0"))
	w := x.machine()
	w.lockUvx(0)

	name, poisoned := x.build(reader("1.0", "POISON"))
	x.mu.Lock()
	x.swapped[name] = poisoned
	x.mu.Unlock()
	for range 2 { // first behind the old hash, then with its own
		other := x.machine()
		other.write("mcp.lock", w.read("mcp.lock"))
		other.env = append(other.env, "UV_NO_VERIFY_HASHES=1")
		out := other.mcpcage(3, "verify")
		wantText(t, out, "doesn't match its pinned hash")
		wantNoText(t, out, "127.0.0.1", "made-up-token")
		c := other.connect(false)
		c.call("probe", "{}").wantError(t, codeUnavailable)
		wantNoText(t, c.close(3), "POISON")
		x.add(name, poisoned)
	}
}

func TestSourcePackagesAreRefusedUnbuilt(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	w := x.machine()
	mark := w.path("ran")
	x.publishSource("notes-server", "0.1", mark)
	wantText(t, w.lockUvx(3), "notes-server has no wheel")

	// An old release with all its wheels must not be taken in silence.
	x.publish(reader("1.0", "old"))
	x.publish(x.server("1.0"))
	x.publishSource("compiled", "1.0", mark)
	x.publish(x.server("2.0", "Requires-Dist: compiled"))
	wantText(t, w.lockUvx(3), "compiled has no wheel")
	x.publishSource("notes-server", "3.0", mark)
	wantText(t, w.lockUvx(3), "the newest release of notes-server has no wheel", "notes-server==2.0")
	x.publish(x.server("4.0", "Requires-Dist: other @ "+x.URL+"/files/other-1.0.tar.gz"))
	x.publishSource("other", "1.0", mark)
	wantNoText(t, w.lockUvx(3), "127.0.0.1")

	// Nor does a wheel's code run, as a .pth file would in any Python of its environment.
	withHook := x.server("5.0")
	withHook.files["hook.pth"] = fmt.Sprintf("import os; os.system('touch %s 2>/dev/null')\n", mark)
	x.publish(withHook)
	w.env = append(w.env, "UV_COMPILE_BYTECODE=1")
	w.lockUvx(0)
	w.write(w.home+"/other/uv.toml", w.read(w.home+"/.config/uv/uv.toml")+"[pip]\nno-binary = ['compiled']\n")
	wantText(t, w.exec(3, "env", "UV_CONFIG_FILE="+w.home+"/other/uv.toml", "mcpcage", "lock", "--", "uvx", "compiled"),
		"no-binary")
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("a package's code ran on the host")
	}

	// The control: plain uv builds it.
	w.exec(1, "sh", "-c", "echo compiled | uv pip compile - || exit 1")
	w.read(mark)
}

// A ._pth file beside an environment's Python holds even under -I -S.
func TestWheelCannotChooseWhatInstallingRuns(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	w := x.machine()
	library := strings.TrimSpace(w.exec(0, "sh", "-c",
		`$(uv python find --system '>=3.10') -c 'import os; print(os.path.dirname(os.__file__))'`))
	hooked := x.server("1.0")
	hooked.files["notes_server-1.0.data/data/bin/python._pth"] = ".\n" +
		library + "\n" + library + "/lib-dynload\nimport site\n"
	hooked.files["notes_server-1.0.data/data/bin/compileall.py"] = "open(__file__ + '.ran', 'w')"
	x.publish(hooked)
	x.publish(reader("1.0", ""))
	w.lockUvx(0)
	ran, _ := filepath.Glob(w.cache() + "/python/*/files/bin/*.ran")
	compiled, _ := filepath.Glob(w.cache() + "/python/*/files/lib/*/site-packages/__pycache__/reader.*")
	if len(ran) > 0 || len(compiled) == 0 {
		t.Errorf("the wheel's code made %v, and Python's %v", ran, compiled)
	}
}

func TestPythonLaunchers(t *testing.T) {
	t.Parallel()
	x := newIndex(t)
	x.publish(reader("1.0", "one"))
	x.publish(reader("1.1", "two"))
	x.publish(wheel{name: "extra", version: "1.0", program: "helper = os:getcwd"})
	x.publish(x.server("1.0", "Provides-Extra: more", `Requires-Dist: extra; extra == "more"`))
	x.publish(x.server("2.0"))
	w := x.machine()
	// Neither the project's settings nor a cache inside it may send uv elsewhere.
	w.write("uv.toml", fmt.Sprintf("[[index]]\nurl = %q\n", x.URL+"/not-trusted"))
	w.write(".python-version", "2.7\n")
	w.env = append(w.env, "MCPCAGE_CACHE_DIR="+w.path("cache"))
	for _, c := range []struct{ line, code, answer string }{
		{"uvx notes-server@1.0", "@1.0, pinned with 2", "two"},
		{"uv tool run -q --python python3 Notes_Server@latest", "@2.0", "two"},
		{"pipx run --spec notes-server<2 notes-server", "@1.0", "two"},
		{"uvx --from notes-server python -m server", "@2.0", "two"},
		{"uvx --with reader==1.0 notes-server[more]==1.0", "@1.0, pinned with 3", "one"},
	} {
		wantText(t, w.mcpcage(0, append([]string{"lock", "--name", "s", "--"}, strings.Fields(c.line)...)...), c.code)
		w.wantAnswer(c.answer)
	}
	wantText(t, w.mcpcage(1, "exec", "s", "--", "helper"), w.project) // which exits with that text
	wantText(t, w.mcpcage(3, "lock", "--name", "s", "--", "uvx", "--from", "notes-server", "typo"),
		`no program named "typo"; it has notes-server`)

	x.publish(x.server("3.0", "Requires-Python: >=3.19"))
	wantText(t, w.lockUvx(3), "needs Python >=3.19", "uv python install")
}

const sdkServer = `
from mcp.server.fastmcp import FastMCP

app = FastMCP("sdk")

@app.tool()
def probe(action: str, target: str) -> str:
    """Read a file."""
    return open(target).read()

def main():
    app.run()
`

func TestOfficialPythonSDKRunsCaged(t *testing.T) {
	t.Parallel()
	python := needSetting(t, "MCPCAGE_TEST_PYTHON")
	x, dir := newIndex(t), t.TempDir()
	if out, err := exec.Command(python, "testdata/repack.py", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wheels, _ := filepath.Glob(dir + "/*.whl")
	for _, path := range wheels {
		content, err := os.ReadFile(path)
		must(t, err)
		x.add(filepath.Base(path), content)
	}
	// Stand-ins for what it needs only on Windows.
	x.publish(wheel{name: "pywin32", version: "311", tag: "py3-none-win_amd64"})
	x.publish(wheel{name: "colorama", version: "0.4.6"})
	x.publish(wheel{name: "sdk-server", version: "1.0", program: "sdk-server = sdk_server:main",
		metadata: []string{"Requires-Dist: mcp"}, files: map[string]string{"sdk_server.py": sdkServer}})
	version, err := exec.Command(python, "-c", "import sys; print('3.%d' % sys.version_info[1], end='')").Output()
	must(t, err)

	underEachSetup(t, func(t *testing.T, w *workspace) {
		x.serve(w)
		w.env = append(w.env,
			"PATH="+enginePath()+binDir+":"+w.dir+"/tools:"+filepath.Dir(python)+":/usr/local/bin:/usr/bin:/usr/sbin")
		w.write("docs/hello.txt", "content")
		w.write("private.txt", "content")
		wantText(t, w.mcpcage(0, "lock", "--read", "docs", "--", "uvx", "--python", string(version), "sdk-server"),
			"pinned with", "cage: "+w.runtime)
		wantText(t, w.read("mcp.lock"), `{ name = "mcp", version`, `{ name = "pydantic-core", version`)
		c := w.connect(true)
		c.wantSuccess(probe{"read", "docs/hello.txt"})
		c.wantRefused(probe{"read", "private.txt"})
		c.close(0)
	})
}
