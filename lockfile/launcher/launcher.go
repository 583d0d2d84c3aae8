// Package launcher reads a server's command line.
//
// Most servers are started by a launcher: a program such as npx, uvx or docker, which downloads code and runs it.
// mcpcage never runs a launcher. It reads from the line which code is meant, pins that code by hash, and starts it in
// a cage. A line with no launcher is a local command.
//
//   - [Parse] returns the npm or Python package that a line asks for, and [ParseDocker] the image and its grants.
//   - [Unwrap] finds the command behind a shell or a version manager.
//   - [Split] says which words are the launcher's, which are the server's own, and which are a shell's script.
//   - [Identity] names the code that a line runs, apart from its version.
//   - [ScriptLanguage] leads to the other files that a local script needs. Nothing else here reads a file.
//
// A launcher's flag that this package doesn't know is an error, because it may change which code runs.
package launcher

import (
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A Request is the package that a launcher's line asks for, and how to run it.
type Request struct {
	Name string // of the package
	Spec string // for npm a version, a range or a tag; for Python a specifier such as "==1.2", or ""
	Bin  string // the program, if the line names it apart from the package
	Args []string

	Git  Git
	With []string // further packages, each with its version as the launcher takes it

	Python      bool   // a Python package, not an npm one
	Extras      string // as in "[cli]"
	Interpreter string // the version of Python that the line asks for, if any
	Prerelease  string // uv's setting of that name
}

// SameCode reports whether pins made for one request hold for the other.
func (r Request) SameCode(other Request) bool {
	r.Bin, r.Args = "", nil
	other.Bin, other.Args = "", nil
	return reflect.DeepEqual(r, other)
}

// String returns the package and its version, as the launcher takes them.
func (r Request) String() string {
	if r.IsGit() {
		return r.gitString()
	}
	if r.Python {
		return r.Name + r.Extras + r.Spec
	}
	return r.Name + "@" + r.Spec
}

// A FolderError is Parse's error for a launcher that runs a folder on this machine, which has no hash to pin.
type FolderError struct {
	Request // with the folder as its Name
}

func (e *FolderError) Error() string {
	return `"` + e.Name + `" is a folder, so it can't be pinned by hash`
}

// Hints returns the remedy.
func (e *FolderError) Hints() []string {
	if e.Python {
		return []string{"run `uv sync` in that folder, and lock the program in its .venv/bin, " +
			"with --read for its source"}
	}
	return []string{"lock its program as `node PATH/TO/server.js`; given this line after --, `mcpcage lock` finds it"}
}

// launchers lists the commands that download what they run. Taken for a local command, one would fail in the cage
// with a network error, or run unpinned code if it had a network.
var launchers = []struct {
	program    string
	subcommand []string
	parse      func(args []string) (Request, error)
}{
	{"npx", nil, parseNpx},
	{"pnpx", nil, parseNpx},
	{"bunx", nil, parseNpx},
	{"npm", []string{"exec"}, parseNpmExec},
	{"npm", []string{"x"}, parseNpmExec},
	{"pnpm", []string{"dlx"}, parseNpx},
	{"yarn", []string{"dlx"}, parseNpx},
	{"bun", []string{"x"}, parseNpx},
	{"uvx", nil, parseUvx},
	{"uv", []string{"tool", "run"}, parseUvx},
	{"pipx", []string{"run"}, parseUvx},
	{"docker", []string{"run"}, refuseDocker},
	{"docker", []string{"container", "run"}, refuseDocker},
	{"podman", []string{"run"}, refuseDocker},
}

func refuseDocker([]string) (Request, error) {
	return Request{}, problem.New("mcp.lock names an image with the image key, not with a docker command").
		Hint("give the line to `mcpcage lock --name NAME -- docker run ...`, which turns it into keys")
}

// Parse reads a server's command. For a local command, which has nothing to install, isPackage is false.
func Parse(command []string) (r Request, isPackage bool, err error) {
	words := Plain(command)
	for _, l := range launchers {
		if len(words) == 0 || words[0] != l.program {
			continue
		}
		// Flags may come before a subcommand, as in `npm --yes exec` and `pnpm --package=x dlx`.
		start := 1
		for len(l.subcommand) > 0 && start < len(words) && strings.HasPrefix(words[start], "-") {
			if isOneOf("--package -p", words[start]) {
				start++
			}
			start++
		}
		end := start + len(l.subcommand)
		if end <= len(words) && slices.Equal(words[start:end], l.subcommand) {
			r, err = l.parse(slices.Concat(words[1:start], words[end:]))
			return r, err == nil, err
		}
	}
	return r, false, nil
}

// Plain returns a launcher's line without what belongs to one machine: the launcher's folder and extension, and the
// `cmd /c` that Windows needs.
func Plain(command []string) []string {
	if len(command) == 0 {
		return nil
	}
	program := strings.ToLower(command[0][strings.LastIndexAny(command[0], `/\`)+1:])
	program = strings.TrimSuffix(strings.TrimSuffix(program, ".cmd"), ".exe")
	slashC := slices.IndexFunc(command, func(arg string) bool { return strings.EqualFold(arg, "/c") })
	if program != "cmd" || slashC <= 0 {
		return slices.Concat([]string{program}, command[1:])
	}
	line := command[slashC+1:]
	if len(line) == 1 && !strings.ContainsAny(line[0], `"&|<>`) {
		line = strings.Fields(line[0])
	}
	if slices.ContainsFunc(line, isCmdOperator) {
		return slices.Concat([]string{program}, command[1:])
	}
	return Plain(line)
}

var (
	isCmdOperator  = lazyregexp.Matcher(`^(&|\||<$|\d?>)`)
	isGitShorthand = lazyregexp.Matcher(`^[\w-]+/[\w.-]+(#.*)?$`)
	urlLogin       = lazyregexp.New(`://[^/]*@`)
)

func isFolder(target string) bool {
	starts := func(start string) bool { return strings.HasPrefix(target, start) }
	isPath := slices.ContainsFunc([]string{".", "/", "~/", "${root}"}, starts) || filepath.IsAbs(target)
	return isPath && !IsArchive(target)
}

// IsArchive reports whether npm or uv would take a package's name for the name of a file.
func IsArchive(name string) bool {
	return isOneOf(".tgz .tar .whl .zip", path.Ext(name)) || strings.HasSuffix(name, ".tar.gz")
}

// unpinnable explains why a package that doesn't come from a registry is refused.
func unpinnable(target, hint string) error {
	isURL := strings.Contains(target, "://")
	namesGit := strings.Contains(target, "git+") || strings.Contains(target, "github:") ||
		strings.Contains(target, ".git")
	why := "it is not a package in a registry"
	switch {
	case IsArchive(target) && !isURL:
		why = "it is a file on this machine"
	case namesGit || isGitShorthand(target):
		why = "it comes from git, and only a server's own package is built from there"
	case isURL:
		why = "it comes from an address, which can serve other code tomorrow"
	}
	// A login or a query may hold a token.
	shown := urlLogin().ReplaceAllString(target, "://")
	shown, _, _ = strings.Cut(shown, "?")
	return problem.New("%q can't be pinned by hash: %s", shown, why).Hint("%s", hint)
}

// An option is one of a launcher's own flags, or several that are treated alike.
type option struct {
	names    string // separated by spaces
	hasValue bool
	set      func(value string) error // nil if the flag doesn't change which code runs
}

// readOptions returns what follows the launcher's flags. hint is for a flag that isn't among the options.
func readOptions(args []string, options []option, hint string) ([]string, error) {
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		flag, value, joined := strings.Cut(args[0], "=")
		args = args[1:]
		if flag == "--" {
			break
		}
		i := slices.IndexFunc(options, func(o option) bool { return isOneOf(o.names, flag) })
		if i < 0 {
			return nil, problem.New("mcpcage doesn't know the launcher's flag %s", flag).Hint("%s", hint)
		}
		if options[i].hasValue && !joined && len(args) > 0 {
			value, args = args[0], args[1:]
		}
		if options[i].set == nil {
			continue
		}
		if err := options[i].set(value); err != nil {
			return nil, err
		}
	}
	return args, nil
}

// stored is an option whose value goes to a field.
func stored(names string, field *string) option {
	return option{names, true, func(value string) error {
		*field = value
		return nil
	}}
}

// refused is an option that can't be honoured. The error doesn't repeat its value, which may hold a token.
func refused(names, message, hint string) option {
	return option{names, true, func(string) error { return problem.New("%s", message).Hint("%s", hint) }}
}

func isOneOf(list, word string) bool { return slices.Contains(strings.Fields(list), word) }
