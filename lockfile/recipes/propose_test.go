package recipes

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

// subject reads a server from "VARIABLE... -- COMMAND". In a word, + stands for a space unless it is in a scheme.
// NAME=value is in the lock, and NAME:=value is passed through.
func subject(t *testing.T, text string) Subject {
	t.Helper()
	root := t.TempDir()
	for _, file := range []string{"docs/a.md", "docs/a.db", "data/a.db", "data/a.db-wal", "app.json", "keys/id", "a.db"} {
		path := filepath.Join(root, file)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, nil, 0o644) != nil {
			t.Fatal("can't make", path)
		}
	}
	s := Subject{
		Values: map[string]string{}, Root: root, InProject: true, HasBrowser: true,
		Expand:   func(text string) string { return lockfile.ExpandRoot(text, root) },
		MayGrant: func(path string, _ bool) bool { return !strings.Contains(path[len(root):], "keys") },
		IsHidden: func(string) bool { return false },
		MayReach: func(h lockfile.Host) bool { return h.Name != "refused.example" },
	}
	variables, command, _ := strings.Cut(" "+text, " -- ")
	s.Keys.Command = strings.Fields(command)
	for _, entry := range strings.Fields(variables) {
		if !strings.Contains(entry, "://") {
			entry = strings.ReplaceAll(entry, "+", " ")
		}
		name, value, _ := strings.Cut(entry, "=")
		name, isPassed := strings.CutSuffix(name, ":")
		if isPassed {
			entry = name
		}
		s.Keys.Env, s.Values[name] = append(s.Keys.Env, entry), s.Expand(value)
	}
	return s
}

func summary(s Subject) string {
	p := Propose(s)
	var items []string
	for _, item := range p.Items {
		items = append(items, item.Key+" "+strings.Replace(item.Value, s.Root, ".", 1))
	}
	if p.CantSave != nil {
		items = append(items, "can't save")
	}
	return strings.Join(items, "; ")
}

func wantProposals(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		if got := summary(subject(t, text)); got != want {
			t.Errorf("%s\n got: %s\nwant: %s", text, got, want)
		}
	}
}

const project = "read ."

func TestHostsInAServersOwnSettingsAreProposed(t *testing.T) {
	wantProposals(t, map[string]string{
		"ARGOCD_BASE_URL=http://localhost:8080 -- x":                    "egress localhost:8080",
		"-- x --dsn postgresql://app@127.0.0.1/db":                      "egress localhost:5432",
		"-- x --url=https://API.example.com/v1/@me redis://[::1]":       "egress api.example.com; egress localhost:6379",
		"U:=mongodb://u:p@a.example:1,b.example/db -- x ${U}":           "egress a.example:1; egress b.example:27017",
		"U:=postgresql+asyncpg://u:p@host.docker.internal/d -- x":       "egress localhost:5432",
		"U:=jdbc:sqlserver://db.example;password=a@b.example -- x":      "egress db.example:1433",
		"DSN:=u:p@tcp(db.example)/d -- x":                               "egress db.example:3306",
		"DSN:=host=db.example+port=6432+password=p -- x":                "egress db.example:6432",
		"CONNECTION:=Server=tcp:db.example,14;Password=p -- x":          "egress db.example:14",
		"NODES:=http://a.example:1,http://b.example:2 -- x":             "egress a.example:1; egress b.example:2",
		"PGHOST=localhost -- x":                                         "egress localhost:5432",
		"DB_HOST=127.0.0.1 DB_PORT=3307 PORT=80 -- x":                   "egress localhost:3307",
		"-- x --host localhost --port 3306 --user root":                 "egress localhost:3306",
		"KAFKA_BROKERS=a.example:9092,10.0.0.2:9092 -- x":               "egress a.example:9092; egress 10.0.0.2:9092",
		"JIRA_HOST=jira.example.com -- x":                               "egress jira.example.com",
		"JIRA_URL:=https://mycompanyname.atlassian.net -- x":            "egress mycompanyname.atlassian.net",
		"HA_URL=http://home.local:8123 -- x":                            "egress home.local:8123; egress_private home.local",
		"DB_SERVER=localhost DB_PORT=1444 -- x":                         "egress localhost:1444",
		"MYSQL_HOST=db.example MYSQL_PORT=stand-in -- x":                "egress db.example:3306",
		"DB_PORT=5433 -- x --db-host localhost":                         "egress localhost:5433",
		"-- x --host 127.0.0.1 --port 6379":                             "egress localhost:6379",
		"-- x host=localhost port=3307 user=root":                       "egress localhost:3307",
		"REDIS_PORT=6380 -- x":                                          "egress localhost:6380",
		"REDIS_PORT=6380 REDIS_HOST=db.example -- x":                    "egress db.example:6380",
		"CH_HOST=http://localhost CH_PORT=8123 -- x":                    "egress localhost:80; egress localhost:8123",
		"BROKERS=a.example:1,+b.example:2 -- x":                         "egress a.example:1; egress b.example:2",
		"JIRA_HOST=example.com/jira -- x":                               "egress example.com",
		"TEMPORAL_TARGET=localhost:7233 -- x":                           "egress localhost:7233",
		"CONNECTION:=me/pw@localhost:1521/x -- x":                       "egress localhost:1521",
		"-- x localhost:9222":                                           "egress localhost:9222",
		"NEXT_PUBLIC_API_URL=https://a.example -- x":                    "egress a.example",
		"AGENT_URL=https://a.example USER_AGENT=https://b.example -- x": "egress a.example",
		`-- x --config {"db":{"host":"db.example","port":12}}`:          "egress db.example:12",
		"HTTP_PORT=3000 -- x --sse localhost:3001":                      project,
		"HOST=127.0.0.1 PORT=3000 -- x --host localhost --port 3001":    project,
		"MCP_HTTP_HOST=localhost MCP_HTTP_PORT=3010 -- x":               project,
		"REDIRECT_URI=http://localhost:3000/cb -- x":                    project,
		"HTTPS_PROXY=http://proxy.example:3128 -- x":                    project,
		"U:=https://a.example -- x --blocked-origins ${U}":              project,
		"SENTRY_DSN:=https://k@o1.ingest.sentry.io/1 -- x":              project,
		"U=http://refused.example U2=http://0.0.0.0:80 -- x":            project,
		"U:=mongodb+srv://u:p@cluster.example/db -- x":                  project,
		"U=https://*.example.com MODEL=llama3.1:8 -- x notes.md:10 a.b": project,
	})
}

func TestNoPartOfASecretIsProposedOrQuoted(t *testing.T) {
	for _, variable := range []string{
		"U:=postgres://me:s3cret@db.example/d", "U:=postgres://s3cret.a:12/x@db.example/d",
		"U:=postgres://me:a@s3cret.a/b@db.example/d", "U:=postgres://s3cret.a:12#b@db.example",
		"U:=postgres://s3cret.a:1,b@db.example", "U:=postgres://db.example/d?password=a@s3cret.a",
		"U:=https://s3cret.a:12?b@api.example", "U:=mysql://db.example;password=a@s3cret.a",
		"U:=postgres://s3cret.a:12/ab://x@db.example/d", "U:=postgres://u:a@s3cret.a/https://b@db.example/d",
		"DSN:=password='x+host=s3cret.a+y'+host=db.example", "DSN:=Pwd={a;Server=s3cret.a;};Server=db.example",
		"U:=jdbc:postgresql://db.example/d?password=a,http://s3cret.a",
		`C:={"token":"https://s3cret.example"}`, "DSN:=s3cret.a:12/x@db.example", "DB_HOST:=s3cret.a/b@db.example",
		"API_TOKEN:=https://s3cret.example", "DB_HOST:=admin:s3cret", "PASSWORD:=s3cret.a:1234",
		"NOTIFY_URL:=https://abcdefs3cret.m.example.net", "U:=https://api.example/s3cret?k=s3cret",
	} {
		if p := Propose(subject(t, variable+" -- x")); strings.Contains(fmt.Sprint(p.Items, p.Notes), "s3cret") {
			t.Errorf("%s gives %v", variable, p)
		}
	}
}

func TestPathsInAServersOwnSettingsAreProposed(t *testing.T) {
	const host = "egress localhost:1; "
	cases := map[string]string{
		"CONFIG=app.json -- x":                     "read ./app.json",
		"DIRS=${root}/docs,${root}/data -- x":      "read ./docs; read ./data",
		"DOCS_DIR=docs -- x":                       "read ./docs",
		"LOGS_DIR=./logs -- x":                     "write ./logs",
		"-- x --output-dir ./docs":                 "write ./docs",
		"DB=./data/a.db -- x":                      "write ./data",
		"-- x --dsn sqlite:///data/a.db":           "write ./data",
		"DB=./new/a.sqlite -- x":                   "write ./new",
		"DB=./docs/a.db -- x":                      "read ./docs/a.db",
		"DB=./a.db -- x":                           "read ./a.db",
		"DB=./docs/new.db -- x":                    "can't save",
		"DB=sqlite:///data/a.db -- x":              "write ./data",
		"DB=jdbc:sqlite:${root}/data/b.db -- x":    "write ./data",
		"DB=sqlite+aiosqlite:///./data/b.db -- x":  "write ./data",
		"-- x --dirs=./docs,${root}/data":          "read ./docs; read ./data",
		"DIRS=./docs,+./data -- x":                 "read ./docs; read ./data",
		"DATA_DIR=./new -- x":                      "write ./new",
		"DATA_DIR=./data -- x":                     "write ./data",
		"DATA_DIR=./docs -- x":                     "read ./docs",
		"STORAGE_PATH=./new -- x":                  "write ./new",
		"STATE_FILE=./new/tasks.json -- x":         "write ./new",
		"STATE_FILE=./docs/a.md -- x":              "read ./docs/a.md",
		"MODE=docs KEY_FILE=./keys/id -- x":        "",
		"OWN:=${root}/docs NEW_DIR:=./s3cret -- x": "read ./docs",
		"OWN:=${root}/.. -- x":                     "",
		"DB_PATH=./new -- x":                       "",
		"PATH=${root}/docs SH=/bin/sh -- x":        "",
	}
	for text, want := range cases {
		wantProposals(t, map[string]string{"U=http://localhost:1 " + text: strings.TrimSuffix(host+want, "; ")})
	}
}

func TestRecipesAreProposed(t *testing.T) {
	const (
		reference = "npx -y @modelcontextprotocol/server-"
		devPorts  = "egress localhost:3000; egress localhost:5173; "
		token     = "GITLAB_PERSONAL_ACCESS_TOKEN"
		brokered  = "egress gitlab.com; secrets " + token + "@gitlab.com"
		gitlab    = " -- npx @zereight/mcp-gitlab"
	)
	wantProposals(t, map[string]string{
		"-- " + reference + "filesystem docs ${root}/data":                "write ./docs; write ./data",
		"-- " + reference + "filesystem keys":                             "",
		"-- " + reference + "memory":                                      "env MEMORY_FILE_PATH=/mcpcage/home/memory.jsonl",
		"MEMORY_FILE_PATH=${root}/docs/m.json -- " + reference + "memory": "write ./docs",
		"MEMORY_FILE_PATH=m.jsonl -- " + reference + "memory":             "can't save",
		"-- " + reference + "postgres postgres://localhost/d":             "egress localhost:5432; resources live",
		"-- npx agentation-mcp server":                                    "listen 4747",
		"-- npx agentation-mcp server --port 4800":                        "listen 4800",
		"-- uvx mcp_server_git":                                           project,

		token + ":=t" + gitlab: brokered,
		token + ":=" + gitlab:  "egress gitlab.com",
		token + ":=t GITLAB_API_URL=https://gitlab.com/api/v4" + gitlab: brokered,
		token + ":=t GITLAB_API_URL=https://git.example/api" + gitlab:   "egress git.example",

		"-- npx @playwright/mcp": devPorts + "command --headless --isolated --no-sandbox",
		"-- npx @playwright/mcp --headless --user-data-dir=p --executable-path /usr/bin/b": devPorts +
			"write ./p; command --no-sandbox",
		"-- npx @playwright/mcp --cdp-endpoint http://localhost:9222": "egress localhost:9222",
	})
}

func TestTheProjectGoesOnlyToItsOwnServerWithNoNetwork(t *testing.T) {
	for name, change := range map[string]func(*Subject){
		"personal lock": func(s *Subject) { s.InProject = false },
		"image":         func(s *Subject) { s.Keys.Image = "img" },
		"host":          func(s *Subject) { s.Keys.Egress = []string{"a.example"} },
		"brokered":      func(s *Subject) { s.Keys.Secrets = []string{"T@a.example"} },
		"any host":      func(s *Subject) { s.Keys.AllowNet = true },
		"has it":        func(s *Subject) { s.Keys.Write = []string{"."} },
	} {
		s := subject(t, "-- x")
		if change(&s); summary(s) != "" {
			t.Errorf("%s: got %s", name, summary(s))
		}
	}
}

func TestNoProposalHasTheProjectAndAHostOffThisMachine(t *testing.T) {
	wantProposals(t, map[string]string{
		"-- npx shadcn@latest mcp":                   project,
		"-- npx nx-mcp":                              project,
		"-- npx nx-mcp .":                            "egress nx.dev; read .",
		"-- npx next-devtools-mcp":                   "egress localhost:3000; env NEXT_TELEMETRY_DISABLED=1; read .",
		"U=https://a.example -- npx shadcn mcp":      "egress a.example; egress ui.shadcn.com",
		"U=https://a.example -- uvx mcp-server-git":  "egress a.example",
		"U=http://localhost:1 -- uvx mcp-server-git": "egress localhost:1; read .",
	})
	for name, c := range map[string]struct {
		change func(*Subject)
		want   string
	}{
		"an earlier plan gave the project": {func(s *Subject) { s.Keys.Read = []string{"."} }, ""},
		"a flag gives the host":            {func(s *Subject) { s.Keys.Egress = []string{"nx.dev"} }, ""},
		"any host":                         {func(s *Subject) { s.Keys.AllowNet = true }, ""},
		"no project":                       {func(s *Subject) { s.InProject = false }, "egress nx.dev"},
	} {
		s := subject(t, "-- npx nx-mcp")
		if c.change(&s); summary(s) != c.want {
			t.Errorf("%s: got %s", name, summary(s))
		}
	}
}

func TestADataFileNeverMakesTheProjectWritable(t *testing.T) {
	const memory = " -- npx @modelcontextprotocol/server-memory"
	for text, want := range map[string][2]string{ // without --writable, and with it
		"MEMORY_FILE_PATH=${root}/m.jsonl" + memory:    {"can't save", "write ."},
		"MEMORY_FILE_PATH=${root}/up/m.jsonl" + memory: {"can't save", "write ./up"},
		"-- uvx mcp-server-sqlite --db-path a.db":      {"resources live; can't save", "write .; resources live"},
		"MEMORY_FILE_PATH=./app.json -- x":             {"read .; can't save", "write ."},
		"DB=./a.db -- x":                               {"read ./a.db; read .", "write ."},
	} {
		for i, writable := range []bool{false, true} {
			s := subject(t, text)
			if err := os.Symlink("..", filepath.Join(s.Root, "up")); err != nil {
				t.Skip(err)
			}
			s.Writable = writable
			if got := summary(s); got != want[i] {
				t.Errorf("%s, writable %v: got %s", text, writable, got)
			}
		}
	}
}

func TestAnAcceptedProposalIsNotMadeAgain(t *testing.T) {
	for _, text := range []string{
		"-- npx chrome-devtools-mcp", "SLACK_BOT_TOKEN:=t -- npx @modelcontextprotocol/server-slack", "DB=./data/a.db -- x",
		"-- npx @azure-devops/mcp org", "-- npx @modelcontextprotocol/server-memory", "U=http://a.lan -- x",
	} {
		s := subject(t, text)
		for _, item := range Propose(s).Items {
			s.Keys = item.Apply(s.Keys)
		}
		if again := summary(s); again != "" {
			t.Errorf("%s: then %s", text, again)
		}
	}
}

func TestNoPartOfASecretIsProposedAsAHost(t *testing.T) {
	wantProposals(t, map[string]string{
		`CONNECTION:={"password":"ws://a.bc","host":"db.example","port":12} -- x`: "egress db.example:12",
		`HOOKS:=["https://k1x2m4p7q1w8e5.m.example"] -- x`:                        "",
		"HOOK_URL:=k1x2m4p7q1w8e5.m.example/a -- x":                               "",
		"SERVICENOW_INSTANCE_USER:=admin SERVICENOW_INSTANCE_PW:=hunter -- x":     project,
	})
}
