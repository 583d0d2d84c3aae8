//go:build linux && full && wine

package e2e

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/hashicorp/yamux"

	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
)

// A windows is a Wine prefix, in which drive D: is the tests' scratch folder. No drive shows the rest of this machine,
// but for N:, which has the Windows build of Node.
type windows struct {
	bin string // has the Windows builds
	env []string
}

// Go needs two things of Windows that Wine 8 lacks: ProcessPrng, and SIO_UDP_NETRESET for each UDP socket.
const missingCalls = `#include <winsock2.h>
BOOLEAN NTAPI SystemFunction036(PVOID, ULONG);
__declspec(dllexport) BOOL WINAPI ProcessPrng(PBYTE data, SIZE_T size) { return SystemFunction036(data, size); }
__declspec(dllexport) int WINAPI Ioctl(SOCKET s, DWORD code, void *in, DWORD inSize, void *out, DWORD outSize,
	DWORD *size, void *overlapped, void *done) {
	return code == 0x9800000F ? 0 : WSAIoctl(s, code, in, inSize, out, outSize, size, overlapped, done);
}
`

// Wine 8 fails a connection whose keep-alive was set before it began, as npm's is.
const noKeepAlive = `require("net").Socket.prototype.setKeepAlive = function () { return this }`

// This file is added to a package only for these builds. It has Go use that Ioctl, and its older way to delete a file,
// since Wine 8 refuses the newer with a status that Go doesn't expect.
const fitToWine = `package %s
import ("syscall"; _ "unsafe")
//go:linkname deleteAsBefore internal/syscall/windows.TestDeleteatFallback
var deleteAsBefore bool
//go:linkname ioctl syscall.procWSAIoctl
var ioctl *syscall.LazyProc
func init() { deleteAsBefore, ioctl = true, syscall.NewLazyDLL("missing.dll").NewProc("Ioctl") }
`

func newWindows(t *testing.T) *windows {
	t.Helper()
	needProgram(t, "wine")
	prefix := filepath.Join(scratch, "wine")
	m := &windows{bin: filepath.Join(scratch, "windows"), env: []string{
		"WINEPREFIX=" + prefix, "WINEDEBUG=-all", "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe=",
		"PATH=" + os.Getenv("PATH"), "HOME=" + prefix, "LANG=C.UTF-8", "DRIVE_D=" + scratch, noOSV,
	}}
	run := func(name string, args ...string) {
		cmd := exec.Command(name, args...) // with no pipes, which Wine's services would keep open
		cmd.Env = m.env
		must(t, cmd.Run())
	}
	must(t, os.Mkdir(prefix, 0o700))
	run("wineserver", "--persistent")
	t.Cleanup(func() { run("wineserver", "--kill") })
	run("wine", "wineboot", "--init")
	run("wine", "winecfg", "-v", "win10")
	system := prefix + "/drive_c/windows/system32/"
	must(t, os.WriteFile(prefix+"/missing.c", []byte(missingCalls), 0o600))
	run(needProgram(t, "x86_64-w64-mingw32-gcc"), "-shared", "-o", system+"missing.dll", prefix+"/missing.c",
		"-ladvapi32", "-lws2_32")
	_ = os.Link(system+"missing.dll", system+"bcryptprimitives.dll") // a newer Wine has its own
	drives := prefix + "/dosdevices/"
	must(t, errors.Join(os.Remove(drives+"z:"), os.Symlink(scratch, drives+"d:"),
		os.Symlink(needSetting(t, "MCPCAGE_TEST_WINDOWS_NODE"), drives+"n:")))

	goForWine(t, map[string]string{"cmd/mcpcage/wine.go": "main"},
		"build", "-o", m.bin+"/", "./cmd/mcpcage", "./e2e/hostile-server", "./e2e/wine-tools")
	for _, name := range []string{"launch", "docker", "uv"} {
		must(t, os.Link(m.bin+"/wine-tools.exe", m.bin+"/"+name+".exe"))
	}
	must(t, os.Link(binDir+"/mcpcage", m.bin+"/mcpcage-linux-"+runtime.GOARCH))
	must(t, os.WriteFile(m.bin+"/wine.js", []byte(noKeepAlive), 0o644))
	return m
}

// goForWine runs a go command at the top of the repository. It adds fitToWine as each of the files, which are
// given with their packages' names.
func goForWine(t *testing.T, files map[string]string, command string, args ...string) {
	t.Helper()
	dir, added := t.TempDir(), map[string]string{}
	for file, name := range files {
		added[file] = filepath.Join(dir, name+".go")
		must(t, os.WriteFile(added[file], fmt.Appendf(nil, fitToWine, name), 0o600))
	}
	must(t, os.WriteFile(dir+"/overlay.json", store.JSON(map[string]any{"Replace": added}), 0o600))
	linker := "-ldflags=-s -checklinkname=0 " + noOSVByDefault
	cmd := exec.Command("go", append([]string{command, "-overlay", dir + "/overlay.json", linker}, args...)...)
	// A test binary must lie on one of Wine's drives to find its own file.
	cmd.Dir, cmd.Env = "..", append(os.Environ(), "GOOS=windows", "CGO_ENABLED=0", "GOTMPDIR="+scratch)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("go %s: %v\n%s", command, err, out)
	}
}

// runUnitTests runs those of the packages that hold on Windows. Drive R: is the repository.
func (m *windows) runUnitTests(t *testing.T) {
	list, err := os.ReadFile("testdata/windows-packages.list")
	must(t, err)
	var packages []string
	files := map[string]string{}
	for line := range strings.Lines(string(list)) {
		if dir := strings.TrimSpace(line); !strings.HasPrefix(dir, "#") {
			packages, files[dir+"/wine_test.go"] = append(packages, dir), filepath.Base(dir)+"_test"
		}
	}
	runner := filepath.Join(scratch, "run-under-wine")
	script := "#!/bin/sh\nexec env -i '" + strings.Join(m.env, "' '") + "' wine \"$@\"\n"
	top, err := filepath.Abs("..")
	must(t, errors.Join(err, os.Symlink(top, scratch+"/wine/dosdevices/r:"), os.WriteFile(runner, []byte(script), 0o700)))
	goForWine(t, files, "test", append([]string{"-count=1", "-vet=off", "-exec", runner}, packages...)...)
}

// onD returns the Windows path of a file in the scratch folder.
func onD(path string) string {
	return "D:" + strings.ReplaceAll(strings.TrimPrefix(path, scratch), "/", `\`)
}

// inCage returns the path that a cage on Windows has for that file.
func inCage(path string) string { return "/mnt/d" + strings.TrimPrefix(path, scratch) }

// workspace returns one whose mcpcage is the Windows build. Its folders have spaces in their names.
func (m *windows) workspace(t *testing.T) *workspace {
	t.Helper()
	w := newWorkspace(t, setup{"docker", true})
	w.home, w.project = w.dir+"/Ada Byron", w.dir+"/My Project"
	must(t, errors.Join(os.MkdirAll(w.home+"/AppData/Local/Temp", 0o700), os.Mkdir(w.project, 0o755)))
	home := onD(w.home)
	w.env = append([]string{
		"WIN_USERPROFILE=" + home, "WIN_APPDATA=" + home + `\AppData\Roaming`, "WIN_LOCALAPPDATA=" + home + `\AppData\Local`,
		"WIN_TEMP=" + home + `\AppData\Local\Temp`, "WIN_TMP=" + home + `\AppData\Local\Temp`,
		"WIN_PATH=" + onD(m.bin) + `;N:\;C:\windows\system32`, "STAND_IN=" + serveStandIns(t, w.home),
		"NODE_OPTIONS=--require D:/windows/wine.js",
	}, m.env...)
	// The shell puts the Windows build in place of the path of the Linux one.
	w.wrapper = []string{"sh", "-c", `shift; exec wine "$0\\launch.exe" "$0\\mcpcage.exe" "$@"`, onD(m.bin)}
	return w
}

// onLinux returns a workspace with the same project, and the Linux build.
func (w *workspace) onLinux() *workspace {
	linux := newWorkspace(w.t, setup{"builtin", true})
	linux.project = w.project
	return linux
}

// serveStandIns runs the real command for each connection of a stand-in, and returns its token and address.
func serveStandIns(t *testing.T, home string) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	token := rand.Text()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go runForStandIn(conn, token, home)
		}
	}()
	return token + "@" + listener.Addr().String()
}

var pathOnD = regexp.MustCompile(`(^|source=|--git-dir=|--work-tree=)D:(\\[^,"]*)`)

func runForStandIn(conn net.Conn, token, home string) {
	defer conn.Close()
	session, err := yamux.Server(conn, cageinit.MuxConfig())
	var streams [3]net.Conn
	for i := 0; err == nil && i < len(streams); i++ {
		streams[i], err = session.Accept()
	}
	var args []string
	if err != nil || json.NewDecoder(streams[0]).Decode(&args) != nil || len(args) < 3 || args[0] != token {
		return
	}
	// Docker Desktop takes a Windows path only for a file of the host, and shows every such file with mode 777.
	for i, arg := range args {
		if found := pathOnD.FindStringSubmatch(arg); found != nil {
			path := scratch + strings.ReplaceAll(found[2], `\`, "/")
			args[i] = strings.Replace(arg, found[0], found[1]+path, 1)
			_ = exec.Command("chmod", "-R", "777", path).Run() // an output doesn't exist yet
		}
	}
	cmd := exec.Command(map[string]string{"docker.exe": "docker", "uv.exe": "uv", "git.exe": "git"}[args[1]],
		args[3:]...)
	cmd.Env = []string{"DOCKER_HOST=" + dockerHost(), "HOME=" + home, "SSL_CERT_FILE=" + home + "/uv-ca.pem", "PATH=/usr/bin"}
	if filepath.IsAbs(args[2]) {
		cmd.Dir = args[2]
	}
	cmd.Stdout, cmd.Stderr = streams[1], streams[2]
	input, _ := cmd.StdinPipe()
	go func() {
		_, _ = io.Copy(input, streams[1])
		_ = input.Close()
	}()
	_ = cmd.Run()
	_, _ = streams[1].Close(), streams[2].Close()
	_ = json.NewEncoder(streams[0]).Encode(cmd.ProcessState.ExitCode())
	<-session.CloseChan()
}
