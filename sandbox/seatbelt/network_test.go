//go:build unix

package seatbelt

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
)

func TestSettingsNameTheForwardedPort(t *testing.T) {
	for given, want := range map[string]string{
		"DB=postgres://u:p@db.example:5432/x": "DB=postgres://u:p@127.0.0.1:7/x",
		"--url=postgres://DB.example?ssl=1":   "--url=postgres://127.0.0.1:7?ssl=1",
		"PGHOST=db.example":                   "PGHOST=127.0.0.1 PGPORT=7",
		"DB_HOST=db.example DB_PORT=5432":     "DB_HOST=127.0.0.1 DB_PORT=7",
		"DB_HOST=db.example DB_PORT=1":        "",
		"DB=postgres://db.example:1/x":        "",
		"DB=postgres://db.example.test/x":     "",
		"DB=postgres://db.example@other.test": "",
		"API=https://db.example:5432/":        "",
	} {
		l := cageinit.Launch{Env: strings.Fields(given)}
		found := redirect(&l, lockfile.Host{Name: "db.example", Port: 5432}, 7)
		if got := strings.Join(l.Env, " "); found != (want != "") || found && got != want || !found && got != given {
			t.Errorf("%s became %s", given, got)
		}
	}
}

func TestGoProgramWithWebHostsIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "server")
	must(t, os.WriteFile(path, []byte("\xcf\xfa\xed\xfe....\xff Go build ID: \"x\""), 0o755))
	listing := func(port uint16) lockfile.HostRules {
		return lockfile.HostRules{Allow: []lockfile.Host{{Name: "api.example", Port: port}}}
	}
	if checkTrust(path, listing(443)) == nil || checkTrust(path, listing(5432)) != nil {
		t.Error("the refusal doesn't go by the port")
	}
}

// The daemons here are no children of whoever kills them, as on macOS.
func TestMarkedDaemonIsKilled(t *testing.T) {
	mark := "MCPCAGE_CAGE=" + t.TempDir()
	var daemons []*exec.Cmd
	for _, entry := range []string{mark, mark + "-other"} {
		cmd := exec.Command("sh", "-c", "echo; read line")
		cmd.Env, cmd.SysProcAttr = []string{entry}, cageinit.OwnSession()
		_, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		must(t, errors.Join(inErr, outErr, cmd.Start()))
		_, err := out.Read(make([]byte, 1)) // Start may return before the kernel shows the new environment
		must(t, err)
		daemons = append(daemons, cmd)
	}
	cageinit.KillMarked(mark)
	var ends []string
	for _, cmd := range daemons {
		_ = cmd.Process.Signal(syscall.SIGTERM) // which comes too late for one
		ends = append(ends, cmd.Wait().Error())
	}
	if !slices.Equal(ends, []string{"signal: killed", "signal: terminated"}) {
		t.Errorf("they ended with %q", ends)
	}
}
