package launcher

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// Advice says what to lock in place of a local command that downloads or builds as it starts, or returns "".
func Advice(command []string, dir string) string {
	if len(Plain(command)) == 0 {
		return ""
	}
	program := filepath.Base(command[0])
	if in, ok := Unwrap(command, "", "~"); ok && in.EnvFile.Path != "" && IsLauncher(in.Words) {
		return notPinned(program, in.Words[0]) + in.EnvFile.Remedy()
	}
	calls := []Call{{Words: strings.Fields(strings.Join(Plain(command), " "))}}
	if inline := Inline(command, dir); !slices.Equal(inline, command) {
		calls = Calls(inline[2], dir, "")
	} else if run, ok := ParsePackageRun(command); ok {
		calls = Calls(packageScript(run, dir), dir, "")
	}
	for _, call := range calls {
		for i, word := range call.Words {
			if IsLauncher(call.Words[i:]) {
				return notPinned(program, word) + "lock that launcher's line itself, with --env NAME for each variable"
			}
			if advice := runnerAdvice(Plain(call.Words[i:])); advice != "" {
				return advice
			}
		}
	}
	return ""
}

func notPinned(outer, launcher string) string {
	return "behind " + outer + ", " + filepath.Base(launcher) + " is not pinned and can't download; "
}

func packageScript(run PackageRun, dir string) string {
	if filepath.IsAbs(run.Dir) {
		dir = ""
	}
	var m struct{ Scripts map[string]string }
	data, _ := localfs.ReadFile(filepath.Join(dir, run.Dir, "package.json"))
	_ = json.Unmarshal(data, &m) // npm reports a file that is invalid
	return m.Scripts[run.Name]
}

func runnerAdvice(words []string) string {
	isRemote := func(word string) bool { return strings.HasPrefix(word, "jsr:") || strings.HasPrefix(word, "npm:") }
	switch run := slices.Index(words, "run"); {
	case len(words) == 0:
	case run > 0 && isOneOf("uv poetry pdm pipenv", words[0]):
		return "`" + words[0] + " run` installs as it starts, which a cage forbids; " +
			"install the project yourself, and lock the program in its .venv/bin"
	case run > 0 && isOneOf("cargo dotnet gradle swift", words[0]):
		return "`" + words[0] + " run` builds as it starts, which a cage forbids; build the server, and lock the result"
	case IsGoDownload(words):
		return "`go run` of a module's version is not pinned and can't download; " +
			"`go install` that module, and lock the program that it builds"
	case words[0] == "deno" && slices.ContainsFunc(words, isRemote):
		return "that deno line is not pinned and can't download; lock it as `deno run -A npm:PACKAGE`, if npm has it"
	}
	return ""
}

// IsGoDownload reports whether a command is `go run MODULE@VERSION`, which uses nothing of the project.
func IsGoDownload(command []string) bool {
	words := Plain(command)
	if len(words) < 3 || words[0] != "go" || words[1] != "run" {
		return false
	}
	target := slices.IndexFunc(words[2:], func(word string) bool { return strings.ContainsAny(word, "./") })
	return target >= 0 && strings.Contains(words[2+target], "@") && !isFolder(words[2+target])
}

// InnerAdvice is for a package whose arguments are another launcher's line, as in `npx mcp-proxy npx -y server`.
// It returns "" for any other.
func (r Request) InnerAdvice() string {
	words := strings.Fields(strings.Join(r.Args, " "))
	for i := range words {
		if inner, isPackage, _ := Parse(words[i:]); isPackage {
			return "the pins cover " + r.Name + ", and not " + inner.Name + ", which it starts with " +
				filepath.Base(words[i]) + "; lock that launcher's line itself"
		}
	}
	return ""
}
