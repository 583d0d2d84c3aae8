package guarded

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestGitConfigLosesOnlyItsCredentials(t *testing.T) {
	for line, want := range map[string]string{
		"url = https://me:secret@git.example/r.git":           "url = https://git.example/r.git",
		"url = https://secret@git.example/r.git":              "url = https://git.example/r.git",
		"url = https://me:se@cret@git.example/r@1":            "url = https://git.example/r@1",
		"url = https://git.example/r?private_token=secret":    "url = https://git.example/r",
		"url = ssh://git:secret@git.example/r":                "url = ssh://git@git.example/r",
		`[url "https://x:secret@git.example/"]`:               `[url "https://git.example/"]`,
		"proxy = me:secret@proxy.example:80":                  "proxy = proxy.example:80",
		"extraHeader = AUTHORIZATION: basic secret":           "",
		"[http] extraheader = secret":                         "[http]",
		"helper = \"!f() { \\\r\n echo password=secret; }\"":  "",
		"oauth-token=secret":                                  "",
		"smtpPass = secret":                                   "",
		"url = git@git.example:me/r.git":                      "url = git@git.example:me/r.git",
		"url = ssh://git@git.example:22/r":                    "url = ssh://git@git.example:22/r",
		"email = me@example.com\n[branch \"fix-token\"]\na=b": "email = me@example.com\n[branch \"fix-token\"]\na=b",
	} {
		if got := string(View("config", GitConfig, []byte("[a]\n"+line+"\n"))); got != "[a]\n"+want+"\n" {
			t.Errorf("%q became %q", line, got)
		}
	}
}

func TestStandInIsOneLineThatItsReadersAccept(t *testing.T) {
	long := []byte(strings.Repeat("A=secret\n", 1000))
	text := string(View(".env", Secret, long))
	if !strings.HasPrefix(text, "# mcpcage hides") || strings.Count(text, "\n") != 1 || len(text) != len(long) {
		t.Errorf("the stand-in has %d bytes: %.200q", len(text), text)
	}
	if !strings.Contains(text, "--env") || strings.Contains(text, "--read") {
		t.Errorf("the advice is not that of the notes: %.200q", text)
	}
	if data := View(".mcp.json", Secret, long); !json.Valid(data) {
		t.Errorf("this is not JSON: %.200q", data)
	}
}

func TestContentDecidesForKeysAndSettings(t *testing.T) {
	for _, c := range []struct {
		rule    Rule
		content string
		hidden  bool
	}{
		{Key, "-----BEGIN CERTIFICATE-----", false},
		{Key, "-----BEGIN CERTIFICATE-----\n-----BEGIN EC PRIVATE KEY-----", true},
		{Key, `{"type": "service_account", "private_key": "x"}`, true},
		{Settings, `{"editor.tabSize": 2}`, false},
		{Settings, `{"env": {"A": "b"}}`, true},
		{Settings, "\xff\xfe\"\x00e\x00n\x00v\x00\"\x00", true},
		{Settings, "[mcp_servers.a]", true},
		{Draft, "# a comment\r\nexport A=b", true},
		{Draft, "\ufeffA=b", true},
		{Draft, "//registry.example/:_authToken=b", true},
		{Draft, "machine a.example\n login me\n password b", true},
		{Draft, "https://me:b@git.example", true},
		{Draft, `{"mcpServers": {}}`, true},
		{Draft, "Reset the password, and see https://a.example:8080/b. x=1", false},
		{Draft, `{"author": "me", "tokens": 5}`, false},
		{Sample, "API_KEY=", false},
	} {
		if hidden := string(View("name", c.rule, []byte(c.content))) != c.content; hidden != c.hidden {
			t.Errorf("%q: hidden is %t", c.content, hidden)
		}
	}
}
