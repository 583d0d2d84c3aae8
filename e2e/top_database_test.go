//go:build linux && full

package e2e

import (
	"regexp"
	"testing"
)

// sharesRows keeps a database open in WAL mode, and writes before and after the command in its arguments.
const sharesRows = `import sqlite3, subprocess, sys
db = sqlite3.connect("app.db", isolation_level=None)
db.executescript("pragma journal_mode=wal; insert into rows values ('before')")
subprocess.run(sys.argv[1:], check=True)
db.execute("insert into rows values ('after')")
print(*[row[0] for row in db.execute("select * from rows")])
`

func TestDatabaseAtTheProjectsTopTakesOneCommand(t *testing.T) {
	t.Parallel()
	for name, entry := range map[string]string{
		"argument": `"args": ["none", "app.db"]`,
		"variable": `"args": ["none"], "env": {"DB_PATH": "./app.db"}`,
		"writable": `"args": ["none", "app.db"]`,
	} {
		t.Run(name, func(t *testing.T) {
			w, python := newWorkspace(t, usual), needProgram(t, "/usr/bin/python3")
			const connect = `import sqlite3; sqlite3.connect("app.db", isolation_level=None).execute`
			w.exec(0, python, "-c", connect+`("create table rows (a)")`)
			w.write(".mcp.json", `{"mcpServers": {"db": {"command": "hostile-server", `+entry+`}}}`)
			if name == "writable" {
				wantNoText(t, w.mcpcage(0, "protect", "--fix", "--yes", "--writable"), "CAN'T SAVE")
			} else {
				w.follow(regexp.MustCompile("db: .*CAN'T SAVE.*").FindString(w.mcpcage(0, "protect", "--fix", "--yes")))
			}
			rows := w.exec(0, python, "-c", sharesRows,
				"mcpcage", "exec", "db", "--", python, "-c", connect+`("insert into rows values ('caged')")`)
			wantText(t, rows, "before caged after")
		})
	}
}
