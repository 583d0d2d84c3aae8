//go:build linux && full

package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// startPostgres runs Debian's, as an ordinary user, and returns its port.
func startPostgres(t *testing.T, password string) string {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(found) == 0 {
		missing(t, "PostgreSQL is not installed")
	}
	bin, w := filepath.Dir(found[0]), newWorkspace(t, setup{"builtin", false})
	w.write("password", password)
	w.exec(0, bin+"/initdb", "--no-sync", "-U", "app", "--auth=scram-sha-256", "--pwfile=password", "data")
	port := unusedPort(t)
	server := w.command(bin+"/postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", "")
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Signal(syscall.SIGINT), server.Wait() })
	if !eventually(patience, func() bool {
		return w.command(bin+"/pg_isready", "-h", "127.0.0.1", "-p", port, "-U", "app").Run() == nil
	}) {
		t.Fatal("PostgreSQL didn't start")
	}
	return port
}

func TestPostgresThroughEgress(t *testing.T) {
	t.Parallel()
	const password = "made-up-password-1"
	for _, s := range []setup{{"runc", os.Geteuid() == 0}, {"docker", true}, {"builtin", false}, {"landlock", false}} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, s)
			w.useRegistry()
			host := "localhost:" + startPostgres(t, password)
			url := "postgresql://app:" + password + "@" + host + "/postgres"
			lock := func(code int, argument string, flags ...string) string {
				return w.mcpcage(code, append(append([]string{"lock", "--name", "db"}, flags...),
					"--", "npx", "-y", "@modelcontextprotocol/server-postgres@0.6.2", argument)...)
			}
			out := lock(3, url)
			wantText(t, out, "argument 3 looks like a secret", "'${DB_URL}'")
			wantNoText(t, out, password)
			w.setSecret("DATABASE_URL", url)
			wantText(t, lock(3, "${DATABASE_URL}", "--secret", "DATABASE_URL"), "add --egress "+host)
			wantText(t, lock(0, "${DATABASE_URL}", "--secret", "DATABASE_URL", "--egress", host, "--resources", "live"),
				"DATABASE_URL is plain")

			c := w.connect(false)
			wantText(t,
				c.call("query", `{"sql":"select current_user || ' counts ' || count(*) from generate_series(1, 1000)"}`).text(t),
				"app counts 1000")
			wantNoText(t, c.close(0)+c.stderr.String()+w.read("mcp.lock")+w.mcpcage(0, "log", "--json"), password)
		})
	}
}
