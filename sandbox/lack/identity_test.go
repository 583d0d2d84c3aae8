package lack

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
)

func asContent(t *testing.T, text string) []byte {
	t.Helper()
	quoted, err := json.Marshal(text)
	if err != nil {
		t.Fatal(err)
	}
	return []byte(`[{"type":"text","text":` + string(quoted) + `}]`)
}

func TestCageNameCountsOnlyAsAHostOrAUser(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"mcpcage", "mcpcage\n", `{"stdout": "mcpcage\n"}`, "Output:\nmcpcage\n", `{"os":{"hostname":"mcpcage"}}`,
			"{\n  \"host_name\": \"mcpcage\",\n}", "{'node': 'mcpcage'}", "uname_result(node='mcpcage', release='6')",
			"- **Host name:** `mcpcage`", "| Computer Name | mcpcage |", "Host: mcpcage (linux)", "User\tmcpcage\n",
			"The hostname is mcpcage.", "HOME=/x\nUSER=mcpcage\n", "Linux mcpcage 6.1.0 #1 SMP", "mcpcage@mcpcage:~$",
			"uid=1000(mcpcage) gid=1000(mcpcage)", "USER   PID\nmcpcage        1  0.0", "-rw-r--r-- 1 mcpcage mcpcage 5 a",
			"mcpcage is a tool.\nHostname: mcpcage",
		},
		false: {
			"", "# mcpcage\n", "mcpcage: no such server", "`mcpcage` pins a server", "mcpcage 1.2.0", "a\nmcpcage\nb",
			`{"command": "mcpcage", "name": "mcpcage"}`, "host: mcpcage.example", "user: mcpcage-bot", "host: mcpcaged",
			"On the host: mcpcage lock", "the user mcpcage, and", "/mcpcage/home", "github.com/mcpcage/mcpcage",
			"For a user: `mcpcage doctor`", "Hostname: laptop",
		},
	} {
		for _, text := range texts {
			if ShowsCageName(asContent(t, text)) != want {
				t.Errorf("%q: want %t", text, want)
			}
		}
	}
}

func TestManualIsNotTakenForTheCagesName(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range append(pages, "../../README.md", "../../go.mod", "../../mcp.lock.example") {
		text, err := os.ReadFile(page)
		if err != nil || ShowsCageName(asContent(t, string(text))) {
			t.Errorf("%s would get a note (%v)", page, err)
		}
	}
}
