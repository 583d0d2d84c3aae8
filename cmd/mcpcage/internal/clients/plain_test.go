package clients

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// adoptEntry returns an entry of a project that has a folder "docs", and all of it that a lock would get.
func adoptEntry(t *testing.T, text string) (*adoption, string) {
	t.Helper()
	project := t.TempDir()
	must(t, os.Mkdir(filepath.Join(project, "docs"), 0o755))
	f := place{client: &anyClient, path: "c.json", project: project}.parse([]byte(`{"mcpServers":{"s":` + text + `}}`))
	must(t, f.problem)
	a, err := f.entries[0].adopt(adoptOptions{})
	must(t, err)
	keys := slices.Concat(a.Edit.Command, a.Edit.Env, a.Edit.Settings()["headers"], []string{a.Edit.URL})
	return a, strings.Join(keys, " ")
}

// commandEntry spells a line as an entry. A ~ stands for a space inside a word.
func commandEntry(t *testing.T, line string) string {
	t.Helper()
	words := strings.Fields(line)
	for i := range words {
		words[i] = strings.ReplaceAll(words[i], "~", " ")
	}
	text, err := json.Marshal(map[string]any{"command": words[0], "args": words[1:]})
	must(t, err)
	return string(text)
}

func TestDoubtfulValuesStayOutOfTheLock(t *testing.T) {
	entries := []string{
		`{"command": "x", "env": {"WEBHOOK": "https://hooks.example/a/SECRET"}}`,
		`{"command": "x", "env": {"TARGET": "https://hooks.example/a?k=SECRET"}}`,
		`{"command": "x", "env": {"DB_PW": "SECRET", "ANYTHING": "SECRET", "DB_HOST": "admin:SECRET"}}`,
		`{"command": "x", "env": {"ORACLE": "scott/SECRET", "HOOK_PATH": "/a/SECRET"}}`,
		`{"command": "x", "env": {"DB_PROFILE": "scott:SECRET", "NOTIFY_URL": "https://eoqzxkSECRET.m.hooks.example"}}`,
		`{"command": "x -p SECRET"}`,
		`{"url": "https://mcp.example/a/SECRET/mcp"}`,
		`{"url": "https://mcp.example/mcp?k=SECRET"}`,
		`{"url": "https://mcp.example/mcp?SECRET"}`,
		`{"url": "https://mcp.example/mcp", "headers": {"X-Custom": "SECRET"}}`,
	}
	for _, line := range []string{
		"x -p SECRET", "x -pSECRET", "x -pSECRET=1", "x -u admin:SECRET", "x scott/SECRET@db:1521/x", "x SECRET",
		"x --anything=SECRET", "x --password --SECRET", "x Server=db;Pwd=SECRET", "x -Ddb.pw=SECRET", "x SECRET=",
		"x me:SECRET@${env:HOST}", `x {"a":"SECRET"}`, "x /SECRET", "x file:./docs?key=SECRET",
		"x ./docs,SECRET", "x sqlite://:SECRET@/a.db", "npx -y pkg -p SECRET", "uvx pkg SECRET",
		"env PW=SECRET npx -y pkg", "env PW=SECRET x", "cmd /c npx~-y~pkg~-p~SECRET", "sh -c x~-p~SECRET",
		"bash -c PW=SECRET~x", "bash -c echo~SECRET|x", "bash -c x~<<<~SECRET", "bash -c x~--host~'db;SECRET'",
		"docker run -e PW=SECRET img", "docker run -epw=SECRET img",
		"docker run --env=A=SECRET img", "docker run img -p SECRET", "docker run --entrypoint sh img -c x~SECRET",
	} {
		entries = append(entries, commandEntry(t, line))
	}
	for _, secret := range []string{"hunter21", "swordfish", "482913"} {
		for _, text := range entries {
			a, locked := adoptEntry(t, strings.ReplaceAll(text, "SECRET", secret))
			isKept := slices.ContainsFunc(a.variables, func(v variable) bool { return strings.Contains(v.value, secret) })
			if strings.Contains(locked, secret) || !isKept {
				t.Errorf("%s: the lock gets %s, and the entry %q", text, locked, a.variables)
			}
			if shown := strings.Join(a.lines(a.launch), "\n"); strings.Contains(shown, secret) {
				t.Errorf("%s: the plan shows %s", text, shown)
			}
			if !a.file.mayHoldSecret() {
				t.Errorf("%s: its backup could go in the repository", text)
			}
		}
	}
}

func TestPlainValuesGoInTheLock(t *testing.T) {
	for _, line := range []string{
		"npx -y @scope/pkg@1.2.3 docs ./docs ./out/new.json", "npx -p pkg prog mcp start --read-only --port 8080",
		"uvx --from pkg==1.0 prog --local-timezone=Asia/Tokyo", "python3 -u -m my_server.main --transport stdio",
		"x --orgs DEFAULT_TARGET_ORG --regions eu-west-1,us-east-1 --repositories ann/shop --branches main",
		"x --browser chrome --toolsets repos,issues --url https://api.example.com/v1 -v",
		"docker run -i -e LOG_LEVEL=debug -v ./docs:/data img:1 /data", "env NODE_ENV=production npx -y pkg",
		"x --dirs=./docs,./out --dsn sqlite:///docs/new.db file:./docs --output-dir shots",
		"npx -y pkg -p typescript", "x --preset rust-analyzer pyright", "x --auth-header-name X-API-Key",
		"bash -c cd~docs~&&~node~a.js", "sh -c exec~npx~-y~pkg~\"$DIR\"",
		"bash -lc cd~docs~&&~npx~pkg", `zsh -ic .~"$HOME/.nvm/nvm.sh";~nvm~use~20~>/dev/null~2>&1;~npx~pkg~$DIR`,
	} {
		a, locked := adoptEntry(t, commandEntry(t, line))
		if want := strings.ReplaceAll(line, "~", " ") + " "; locked != want || a.variables != nil {
			t.Errorf("%s became %s", line, locked)
		}
	}
	_, locked := adoptEntry(t, `{"command": "x", "env": {"DEBUG": "1", "AWS_REGION": "us-east-1", "USE_AUTH": "false"}}`)
	if locked != "x DEBUG=1 AWS_REGION=us-east-1 USE_AUTH=false " {
		t.Errorf("got %s", locked)
	}
	_, locked = adoptEntry(t, `{"command": "x", "env": {"APIKEY_HEADER_NAME": "X-API-Key", "KEY_HEADER": "X-hunter"}}`)
	if locked != "x APIKEY_HEADER_NAME=X-API-Key KEY_HEADER " {
		t.Errorf("got %s", locked)
	}
}

func TestAccountIDGoesInTheLockAndASessionsDoesNot(t *testing.T) {
	const id = "0123456789abcdef0123456789abcdef"
	for _, form := range []string{
		`{"command": "x", "env": {"CF_KIND_ID": "VALUE"}}`, `{"url": "https://mcp.example/mcp?KIND_ID=VALUE"}`,
		commandEntry(t, "x --KIND-ID VALUE"), commandEntry(t, "x --KIND-ID=VALUE"), commandEntry(t, "x KIND_ID=VALUE"),
		commandEntry(t, "docker run -e CF_KIND_ID=VALUE img"),
	} {
		for kind, isPlain := range map[string]bool{"ACCOUNT": true, "ZONE": true, "SESSION": false, "ACCESS_KEY": false} {
			text := strings.NewReplacer("KIND", kind, "VALUE", id).Replace(form)
			if _, locked := adoptEntry(t, text); strings.Contains(locked, id) != isPlain {
				t.Errorf("%s became %s", text, locked)
			}
		}
	}
}

func TestOnlyAToolchainsNameIsPlainWhereAPasswordMayStand(t *testing.T) {
	for _, line := range []string{
		"x -p typescript1", "x -p TypeScript", "x -p python", "x -p server", "x --password typescript", "x -u typescript",
	} {
		if _, locked := adoptEntry(t, commandEntry(t, line)); strings.Contains(locked, strings.Fields(line)[2]) {
			t.Errorf("%s became %s", line, locked)
		}
	}
}
