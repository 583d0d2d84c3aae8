package launcher

import (
	"fmt"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A PackageRun is a line such as `npm run mcp`, which runs a script of a package.json or one of its tools.
type PackageRun struct {
	Dir       string // as the line names it, or ""
	Workspace string // a package's name or folder, or ""
	AtRoot    bool   // pnpm is to use the top of the workspace
	Name      string
	Args      []string
	IsTool    bool // Name is in node_modules/.bin
	MayBeTool bool // it is, unless there is such a script
}

// ParsePackageRun reads the lines of npm, pnpm and yarn. It reports false for any that it doesn't know.
func ParsePackageRun(command []string) (run PackageRun, ok bool) {
	words := Plain(command)
	if len(words) == 0 || !isOneOf("npm pnpm yarn", words[0]) || IsLauncher(command) {
		return run, false
	}
	options := []option{
		{names: "-s --silent -q --quiet"},
		{names: "--loglevel --reporter", hasValue: true},
		stored("--prefix -C --dir --cwd", &run.Dir),
		stored("-w --workspace -F --filter", &run.Workspace),
	}
	if words[0] == "pnpm" {
		atRoot := option{"-w --workspace-root", false, func(string) error { run.AtRoot = true; return nil }}
		options = slices.Insert(options, 0, atRoot)
	}
	// next skips the package manager's flags, and takes one word.
	rest := words[1:]
	next := func() (word string) {
		rest, _ = readOptions(rest, options, "")
		if len(rest) > 0 {
			word, rest = rest[0], rest[1:]
		}
		return word
	}
	verb := next()
	if words[0] == "yarn" && verb == "workspace" {
		run.Workspace, verb = next(), next()
	}
	switch {
	case verb == "run" || verb == "run-script" || verb == "exec":
		run.Name, run.IsTool = next(), verb == "exec"
	case verb == "start" || words[0] != "npm":
		run.Name = verb
	}
	run.MayBeTool = words[0] != "npm"
	if words[0] == "npm" { // it takes flags for its own up to "--"
		var err error
		rest, err = readOptions(rest, options, "")
		run.Args = rest
		return run, run.Name != "" && err == nil
	}
	if len(rest) > 0 && rest[0] == "--" {
		rest = rest[1:]
	}
	run.Args = rest
	return run, run.Name != ""
}

// A PythonRun is a line such as `uv run server.py`, which runs a command in a project's virtual environment.
type PythonRun struct {
	Tool         string
	Dir, Project string // as the line names them, or ""
	NoProject    bool
	Interpreter  string
	With         []string
	Command      []string // a script or a module comes after "python"

	isScript bool // the line names the script alone. After its own "python", uv doesn't read what a script declares.
}

// ParsePythonRun reads the lines of uv, poetry, pdm and pipenv. It reports false for any that it doesn't know.
func ParsePythonRun(command []string) (run PythonRun, ok bool) {
	words := Plain(command)
	if len(words) == 0 || !isOneOf("uv poetry pdm pipenv", words[0]) {
		return run, false
	}
	run.Tool = words[0]
	var extra Request
	isModule := false
	options := []option{
		{names: `-q --quiet --frozen --locked --no-sync --offline --no-dev --dev --all-extras --all-packages --script
			--no-progress --native-tls --no-cache --no-env-file --all-groups --no-default-groups --active --exact --inexact`},
		{names: "--extra --group --package --link-mode --color", hasValue: true},
		stored("--directory -C", &run.Dir),
		stored("--project", &run.Project),
		stored("-p --python", &run.Interpreter),
		{"-w --with", true, extra.addWith},
		{"--no-project", false, func(string) error { run.NoProject = true; return nil }},
		{"-m --module", false, func(string) error { isModule = true; return nil }},
	}
	rest, err := readOptions(words[1:], options, "")
	if err != nil || len(rest) == 0 || rest[0] != "run" {
		return run, false
	}
	run.Command, err = readOptions(rest[1:], options, "")
	switch run.With = extra.With; {
	case err != nil || len(run.Command) == 0:
		return run, false
	case isModule:
		run.Command = slices.Concat([]string{"python", "-m"}, run.Command)
	case strings.HasSuffix(run.Command[0], ".py"):
		run.Command, run.isScript = slices.Concat([]string{"python"}, run.Command), true
	}
	return run, true
}

var inlineMetadata = lazyregexp.New(`(?m)^# /// script\r?\n((?:#(?: .*|\r)?\n)+)# ///\r?$`)

// ReadInlineMetadata takes what a script declares at its top, as PEP 723 has it. uv then ignores the project.
func (run *PythonRun) ReadInlineMetadata(script string) error {
	source, _ := localfs.ReadFile(script) // locking reports a missing script
	found := inlineMetadata().FindSubmatch(source)
	if found == nil || !run.isScript {
		return nil
	}
	var declared struct {
		Python       string `toml:"requires-python"`
		Dependencies []string
		Tool         struct{ Uv map[string]any }
	}
	_, err := toml.Decode(strings.ReplaceAll("\n"+string(found[1]), "\n#", "\n"), &declared)
	for key := range declared.Tool.Uv {
		if key == "sources" || key == "find-links" || strings.Contains(key, "index") {
			return fmt.Errorf("%q in tool.uv takes them from elsewhere than your index, so they can't be pinned", key)
		}
	}
	run.NoProject, run.With = true, append(declared.Dependencies, run.With...)
	if run.Interpreter == "" {
		run.Interpreter = strings.ReplaceAll(declared.Python, " ", "")
	}
	return err
}

// Pinned returns a launcher's line that runs the command with the run's packages, of which there must be some.
func (run PythonRun) Pinned() []string {
	line := []string{"uvx", "--from", run.With[0]}
	for _, with := range run.With[1:] {
		line = append(line, "--with", with)
	}
	if run.Interpreter != "" {
		line = append(line, "--python", run.Interpreter)
	}
	return append(line, run.Command...)
}
