//go:build linux && full

package e2e

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/mcpcage/mcpcage/lockfile"
)

// exampleUnder returns the first block of code under a heading of docs/ci.md.
func exampleUnder(t *testing.T, heading string) []byte {
	t.Helper()
	page, err := os.ReadFile("../docs/ci.md")
	must(t, err)
	found := regexp.MustCompile("(?s)\n## " + heading + "\n.*?```\\w+\n(.*?)```").FindSubmatch(page)
	if found == nil {
		t.Fatalf("docs/ci.md has no example under %q", heading)
	}
	return found[1]
}

// matchRecursively is Renovate's strategy of that name: each pattern searches the matches of the one before.
// Renovate uses RE2, as Go does.
func matchRecursively(text string, patterns []string) (found []string) {
	pattern := regexp.MustCompile(patterns[0])
	for _, match := range pattern.FindAllStringSubmatch(text, -1) {
		if len(patterns) > 1 {
			found = append(found, matchRecursively(match[0], patterns[1:])...)
		} else {
			found = append(found, match[pattern.SubexpIndex("depName")]+" "+match[pattern.SubexpIndex("currentValue")])
		}
	}
	return found
}

func TestRenovateSettingsMatchOnlyTheUpperHalf(t *testing.T) {
	t.Parallel()
	var settings struct {
		CustomManagers []struct {
			DatasourceTemplate, MatchStringsStrategy string
			MatchStrings                             []string
		}
	}
	must(t, json.Unmarshal(exampleUnder(t, "Renovate"), &settings))
	digest := "sha256:" + strings.Repeat("0", 64)
	for line, want := range map[string]string{
		`command = ["npx", "-y", "@acme/notes@1.2.3", "other@4.5.6"]`:        "npm @acme/notes 1.2.3",
		"command = [\n  \"pnpm\",\n  \"dlx\",\n  \"notes@1.2.3-rc.1\",\n]":   "npm notes 1.2.3-rc.1",
		`command = ["npx", "-p", "notes@1.2.3", "-p", "other@4.5.6", "bin"]`: "npm notes 1.2.3",
		`command = ["npm", "exec", "--package=notes@1.2.3", "bin"]`:          "npm notes 1.2.3",
		`command = ["uvx", "notes@1.2"]`:                                     "pypi notes 1.2",
		`command = ["uvx", "--with", "x==1", "--from", "n[cli]==2.0", "n"]`:  "pypi n 2.0",
		`command = ["uv", "tool", "run", "--python", "3.12", "notes==1.2"]`:  "pypi notes 1.2",
		`command = ["pipx", "run", "--spec", "notes==1.2", "bin"]`:           "pypi notes 1.2",
		`image = "registry.example:5000/notes:1.2-slim"`:                     "docker registry.example:5000/notes 1.2-slim",
		`image = "notes:1.2@` + digest + `"`:                                 "docker notes 1.2",

		`image = "registry.example:5000/notes"`:                              "",
		`image = "notes@` + digest + `"`:                                     "",
		`command = ["npx", "-y", "notes", "other@4.5.6"]`:                    "",
		`command = ["uvx", "--with", "x==1", "notes==1.*"]`:                  "",
		"# command = [\"npx\", \"old@1.2.3\"]\ncommand = [\"npx\", \"a@1\"]": "",
	} {
		draft, err := lockfile.ParseDraft(t.TempDir()+"/mcp.lock", "version = 1\n\n[servers.notes]\n"+line+"\n")
		must(t, err)
		server, err := draft.Server("notes")
		must(t, err)
		capture := lockfile.Capture{Definitions: &lockfile.Definitions{Protocol: "2025-11-25", Capabilities: []byte("{}")}}
		if server.Image != "" {
			capture.ImageDigest = digest
		}
		must(t, draft.Store("notes", server, capture))
		lock, err := draft.Result()
		must(t, err)
		var got []string
		for _, manager := range settings.CustomManagers {
			wantText(t, manager.MatchStringsStrategy, "recursive")
			for _, found := range matchRecursively(lock.Text(), manager.MatchStrings) {
				got = append(got, manager.DatasourceTemplate+" "+found)
			}
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: found %q, want %q", line, got, want)
		}
	}
}

// ghStandIn keeps a file for each open pull request, named after its number.
const ghStandIn = `#!/bin/sh
case "$1 $2" in
"auth setup-git") ;;
"pr list") if [ -e "$HOME/pull-7" ]; then own=',{"number":7,"isCrossRepository":false}'; fi
	echo "[{\"number\":3,\"isCrossRepository\":true}$own]" | jq -r "$8" ;;
"pr create") echo "$4 $6" >>"$HOME/created" && cp "$8" "$HOME/pull-7" ;;
"pr edit") cp "$5" "$HOME/pull-$3" ;;
*) exit 1 ;;
esac
`

func TestUpdateWorkflowKeepsOnePullRequestAServer(t *testing.T) {
	t.Parallel()
	needProgram(t, "jq")
	var workflow struct {
		Jobs map[string]struct {
			Permissions map[string]string
			Steps       []struct{ Run string }
		}
	}
	must(t, yaml.Unmarshal(exampleUnder(t, "A pull request for each update"), &workflow))
	r := newRegistry(t)
	r.publishNotes("1.0.0")
	w := r.machine()
	w.mcpcage(0, "lock", "--name", "my.lock", "--env", "API_TOKEN", "--", "npx", "-y", "notes-server@1.0.0")
	w.write(w.home+"/.gitconfig", "[user]\nname = test\nemail = test@example.invalid\n")
	w.write(w.home+"/bin/gh", ghStandIn)
	must(t, os.Chmod(w.home+"/bin/gh", 0o755))
	w.exec(0, "sh", "-c", "git init -q --bare ~/origin && git init -qb main && git add mcp.lock && git commit -qm base"+
		" && git remote add origin ~/origin && git push -q origin main && git tag base")

	// Each job starts from the default branch, on a machine that has approved nothing.
	run := func(name string) {
		t.Helper()
		w.exec(0, "sh", "-c", "git reset -q --hard base && rm -rf ~/.local/state/mcpcage/approvals")
		job := workflow.Jobs[name]
		var script string
		for _, step := range job.Steps {
			script += step.Run
		}
		wantNoText(t, script, "${{")
		if len(job.Permissions) > 0 {
			wantNoText(t, script, "mcpcage lock", "mcpcage verify")
		}
		w.exec(0, "env", "SERVER=my.lock", "API_TOKEN=dummy", "RUNNER_TEMP="+w.home, "GITHUB_OUTPUT="+w.home+"/output",
			"bash", "-eo", "pipefail", "-c", "PATH=~/bin:$PATH\n"+script)
	}
	propose := func() (commit string) {
		t.Helper()
		run("propose")
		return w.exec(0, "git", "ls-remote", "origin", "mcp-update/*")
	}
	r.publishNotes("1.1.0")
	run("update")
	moved := w.read("mcp.lock")
	w.write(w.home+"/new/mcp.lock", moved)
	run("list")
	wantText(t, w.read(w.home+"/output"), `servers=["my.lock"]`)
	first := propose()
	wantText(t, w.read(w.home+"/pull-7"), "1.1.0")
	w.env = append(w.env, "GIT_COMMITTER_DATE=2001-02-03T04:05:06Z") // so that another commit has another hash
	if again := propose(); again != first {
		t.Errorf("a rerun pushed %s over %s", again, first)
	}
	w.write(w.home+"/new/mcp.lock", "# another update\n"+moved)
	w.write(w.home+"/pull-7", "")
	if second := propose(); second == first || strings.Count(second, "\n") != 1 {
		t.Errorf("the branch was %s, and the branches are now\n%s", first, second)
	}
	wantText(t, w.read(w.home+"/pull-7"), "1.1.0")
	if created := w.read(w.home + "/created"); created != "mcp-update/my+lock Update the MCP server my.lock\n" {
		t.Errorf("these pull requests were opened:\n%s", created)
	}
}
