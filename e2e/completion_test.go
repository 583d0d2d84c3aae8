//go:build linux

package e2e

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const completionSecrets = ".local/state/mcpcage/secrets/secrets.json"

func completionWorkspace(t *testing.T) *workspace {
	t.Helper()
	w := newWorkspace(t, usual)
	lock := func(path string, names ...string) {
		text := "version = 1\n"
		for _, name := range names {
			text += fmt.Sprintf("[servers.%q]\ncommand = [\"touch\", \"started\"]\nsandbox = false\n", name)
		}
		w.write(path, text)
	}
	lock("mcp.lock", "notes", "files")
	lock("other dir/b.lock", "other")
	lock(filepath.Join(w.home, ".local/state/mcpcage/personal/mcp.lock"), "mine", "notes")
	lock(filepath.Join(w.home, "home.lock"), "homely")
	lock("odd.lock", "$(touch ran)")
	w.write("broken.lock", "[servers")
	w.write("z;touch ran", "")
	store := filepath.Join(w.home, completionSecrets)
	w.write(store,
		`{"version": 1, "secrets": [{"name": "TOKEN", "in": "file", "value": "made-up"}, {"name": "KEY", "in": "keyring"},
		{"name": "T$(touch ran)"}, {"name": "T\u001b[2J"}, {"name": "T\nU"}, {"name": "T\u202e"}, {"name": "--yes"}, `+
			`{"name": "=ls"}, {"name": ""}]}`)
	must(t, os.Chmod(store, 0o600))
	return w
}

func TestCompletionAnswers(t *testing.T) {
	t.Parallel()
	w := completionWorkspace(t)
	must(t, syscall.Mkfifo(w.path("pipe"), 0o644))
	state := func() (all string) {
		must(t, filepath.Walk(w.dir, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				all += fmt.Sprintln(path, info.Mode(), info.Size(), info.ModTime())
			}
			return err
		}))
		return all
	}
	check := func(answers map[string]string) {
		t.Helper()
		before := state()
		for line, want := range answers { // a ^ is the cursor, where that isn't at the end
			left, right, _ := strings.Cut("mcpcage "+line, "^")
			if got := w.mcpcage(0, "__complete", left, left+right); got != strings.ReplaceAll(want, " ", "\n")+"\n" {
				t.Errorf("%q gave %q, want %q", line, got, want)
			}
		}
		if after := state(); after != before {
			t.Errorf("completion changed\n%s\nto\n%s", before, after)
		}
	}
	check(map[string]string{
		"ver":                             "words verify version",
		"help ver":                        "words verify version",
		"_":                               "words",
		"nonsense ":                       "words",
		"--timeout 5s egress ":            "words allow ls rm",
		"completion ":                     "words bash fish zsh",
		"lock --no-s":                     "words --no-sandbox --no-state",
		"cache fill --ru":                 "words --runtime",
		"taint reset --s":                 "words",
		"verify --format ":                "words json markdown sarif text",
		"list --format=j":                 "words --format=json",
		"diff --fail-on widen,f":          "words widen,findings",
		"diff --fail-on=w":                "words --fail-on=widen",
		"--runtime ":                      "words auto builtin docker landlock runc seatbelt",
		"lock --on-drift ":                "words isolate quarantine warn",
		"run --resources ":                "words live locked off",
		"lock --arguments ":               "words repair strict",
		"lock --lazy --name ":             "words files mine notes",
		"log --server n":                  "words notes",
		"verify --strict notes ":          "words files mine",
		"verify --help ":                  "words files mine notes",
		"egress list ":                    "words files mine notes",
		"egress allow notes ":             "words",
		"secrets rm ":                     "words KEY TOKEN",
		"secrets remove KEY ":             "words TOKEN",
		"secrets set ":                    "words",
		"--lock ":                         "files",
		"run --mount=":                    "files",
		"policy test ":                    "files",
		"audit verify a ":                 "files",
		"exec notes -- ls --r":            "files",
		"show \\\n  'no":                  "words notes",
		"show --lock ~/home.lock ":        "words homely",
		`--lock "other dir/b.lock" show `: "words other",
		`proxy --name ^ --lock=other\ dir/b.lock`: "words other",
		"lock --name n^ -- x --lock odd.lock":     "words notes",
		"show --lock odd.lock ":                   "words",
		"show --lock broken.lock ":                "words",
		"show --lock missing ":                    "words",
		"show --lock pipe ":                       "words",
	})

	w.project = w.path("other dir")
	must(t, os.Chmod(filepath.Join(w.home, completionSecrets), 0o644))
	check(map[string]string{"show f": "words files", "secrets rm ": "words"})
	wantText(t, w.mcpcage(3, "completion", "csh"), "bash")
	wantNoText(t, w.mcpcage(0, "--help"), "__complete")
}

// TestCompletionInShells types at each shell on a terminal.
// A stand-in function prints the arguments that Enter then gives it.
func TestCompletionInShells(t *testing.T) {
	t.Parallel()
	const standIn = `mcpcage() { printf '%s' 'GOT'; printf '|%s' "$@"; echo '|END'; }`
	for name, shell := range map[string]struct{ command, setUp string }{
		"bash": {"bash --norc -i", `eval "$(mcpcage completion bash)"; ` + standIn},
		"zsh": {"zsh -f -i",
			`bindkey -e; autoload compinit; compinit -u -D; eval "$(mcpcage completion zsh)"; ` + standIn},
		"zsh-fpath": {"zsh -f -i",
			`bindkey -e; mcpcage completion zsh > ~/_mcpcage; fpath+=~; autoload compinit; compinit -u -D; ` + standIn},
		"fish": {"fish -N -i",
			`mcpcage completion fish | source; function mcpcage; printf %s GOT; printf '|%s' $argv; echo '|END'; end`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			needProgram(t, strings.Fields(shell.command)[0])
			w := completionWorkspace(t)
			w.env = append(w.env, "TERM=dumb", "INPUTRC=/dev/null")
			// Without this folder, fish starts reading the manual's pages in the background.
			w.write(filepath.Join(w.home, ".local/share/fish/generated_completions/.keep"), "")
			cmd := w.command(needProgram(t, "script"), "-qec", "exec "+shell.command, "/dev/null")
			keys, err := cmd.StdinPipe()
			must(t, err)
			out, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			defer func() { _ = cmd.Process.Kill(); _ = cmd.Wait() }()
			screen := bufio.NewScanner(out)
			enter := func(line string) string {
				_, err := io.WriteString(keys, line+"\n")
				must(t, err)
				var seen string
				for screen.Scan() {
					seen += screen.Text() + "\n"
					if _, got, ok := strings.Cut(screen.Text(), "GOT|"); ok {
						got, _, _ = strings.Cut(got, "|END")
						return got
					}
				}
				t.Fatalf("the shell ended at %q:\n%s", line, seen)
				return ""
			}
			enter(shell.setUp + "; mcpcage ready")
			const home, right = "\x01", "\x06"
			for _, c := range [][2]string{
				{"egr\tal\tno\t", "egress|allow|notes"},
				{"lock --no-sa\t--on-drift i\t", "lock|--no-sandbox|--on-drift|isolate"},
				{"proxy --name=mi\t", "proxy|--name=mine"},
				{"show --lock oth\tb\t o\t", "show|--lock|other dir/b.lock|other"},
				{"show --lock='other dir/b.lock' o\t", "show|--lock=other dir/b.lock|other"},
				{"show o --lock 'other dir/b.lock'" + home + strings.Repeat(right, len("mcpcage show o")) + "\t",
					"show|other|--lock|other dir/b.lock"},
				{"show --lock=bro\t", "show|--lock=broken.lock"},
				{"lock --egress localhost:1 --name fi\t", "lock|--egress|localhost:1|--name|files"},
				{"show bro\t", "show|bro"},
				{"secrets rm T\t", "secrets|rm|TOKEN"},
				{"exec notes -- cat z\t", "exec|notes|--|cat|z;touch ran"},
			} {
				if name == "fish" && strings.Contains(c[0], home) {
					continue // it hides from a completion what follows the cursor
				}
				if got := enter("mcpcage " + c[0]); got != c[1] {
					t.Errorf("%q gave %q, want %q", c[0], got, c[1])
				}
			}
			if _, err := os.Stat(w.path("ran")); err == nil {
				t.Error("the shell ran a completion")
			}
		})
	}
}
