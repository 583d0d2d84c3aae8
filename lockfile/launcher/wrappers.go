package launcher

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// An Inner is the command that a shell or a version manager ends up running.
type Inner struct {
	Words  []string
	Dir    string   // where it runs
	Env    []string // NAME=value
	Passed []string // variables from outside, which it gets, or has in its arguments as ${NAME}

	Environment string   // the virtual environment that was activated, if any
	LeftOut     []string // what chooses a runtime or sets up a shell, none of which can work in a cage
	SetsPath    bool
	EnvFile     EnvFile

	home       string
	exportsAll bool // after `set -a`
}

// A script can start itself, or double a variable on each line.
const maxDepth, maxWord = 8, 64 << 10

// Unwrap looks behind shells, version managers and deno, for a line that starts in dir. It reports false if the line
// has none of them, or does anything that an Inner can't say exactly.
func Unwrap(words []string, dir, home string) (Inner, bool) {
	in := Inner{Words: words, Dir: dir, home: home}
	peeled := 0
	for ; len(in.Words) > 0; peeled++ {
		peel := in.peeler()
		if peel == nil {
			break
		}
		if peeled == maxDepth || !peel() {
			return Inner{}, false
		}
	}
	if peeled == 0 || len(in.Words) == 0 {
		return Inner{}, false
	}
	return in, len(in.Passed) == 0 || in.canFillIn()
}

var steersLauncher = lazyregexp.Matcher(`(?i)^((npm|pnpm)_config_|(uv|pipx?|yarn|bun|docker|containers?|xdg)_|home=)`)

// canFillIn reports whether mcp.lock can fill in each variable from outside. It does so only for the server's own
// arguments and variables, and those must not choose the code.
func (in Inner) canFillIn() bool {
	varies := func(text string) bool { return strings.Contains(strings.ReplaceAll(text, "${root}", ""), "${") }
	return !slices.ContainsFunc(in.Words[:Split(in.Words).Arguments], varies) &&
		!slices.ContainsFunc(in.Env, func(entry string) bool {
			name, _, _ := strings.Cut(entry, "=")
			return slices.Contains(in.Passed, name) || varies(entry) && steersLauncher(entry)
		})
}

// Note tells a person what no longer runs, or returns "".
func (in Inner) Note() string {
	if in.LeftOut == nil {
		return ""
	}
	return "left out `" + strings.Join(in.LeftOut, "`, `") + "`: the server gets the Node or Python on your PATH, " +
		"and no variable from a startup file"
}

// IsLauncher reports whether a command is a launcher's line, be it one that is refused.
func IsLauncher(command []string) bool {
	_, isPackage, err := Parse(command)
	return isPackage || err != nil
}

// peeler returns what takes the outermost wrapper off, or nil if there is none.
func (in *Inner) peeler() func() bool {
	if strings.EqualFold(strings.TrimSuffix(filepath.Base(in.Words[0]), ".exe"), "cmd") {
		return nil // Plain reads that
	}
	program := Plain(in.Words[:1])[0]
	switch {
	case IsShell(program) && len(in.Words) > 1 && strings.HasPrefix(in.Words[1], "-"):
		return in.peelShell
	case program == "env":
		return in.peelEnv
	case program == "deno" && slices.ContainsFunc(in.Words, func(w string) bool { return strings.HasPrefix(w, "npm:") }):
		return in.peelDeno
	}
	// The words are joined by a character that none of them can hold.
	line := strings.Join(slices.Concat([]string{program}, in.Words[1:]), "\x00") + "\x00"
	start := wrapperStart().FindString(line)
	if start == "" {
		return in.envFilePeeler(line)
	}
	return func() bool {
		words := strings.Split(strings.TrimSuffix(start, "\x00"), "\x00")
		if !isOneOf("exec command nohup", program) {
			in.LeftOut = append(in.LeftOut, strings.TrimSuffix(strings.Join(words, " "), " --"))
		}
		in.Words = in.Words[len(words):]
		return len(in.Words) > 0 && !strings.HasPrefix(in.Words[0], "-")
	}
}

// wrapperStart matches the words of a wrapper that stand before the command that it runs.
var wrapperStart = lazyregexp.New(strings.ReplaceAll(`^(`+
	`(exec|command|nohup|nvm-exec|corepack) `+
	`|(asdf|pyenv|nodenv) exec `+
	`|(mise|rtx) ((-q|--quiet|-y|--yes) )*(exec|x) `+
	`((-q|--quiet|(node|nodejs|npm|pnpm|yarn|bun|deno|python|uv|pipx)(@[\w.-]+)?) )*-- `+
	`|volta run (--(node|npm|pnpm|yarn)(=| )[\w.-]+ |--quiet )*(-- )?`+
	`|fnm exec (--using(=| )[\w./*-]+ )?(-- )?`+
	`|(nvm|n) exec (--silent )?(v?\d[\d.]*|--lts|lts(/[\w*]+)?|node|default|stable|latest|auto) `+
	`)`, " ", `\x00`))

func (in *Inner) peelEnv() bool {
	in.Words = in.Words[1:]
	for len(in.Words) > 0 && strings.Contains(in.Words[0], "=") && in.Words[0][0] != '-' {
		name, value, _ := strings.Cut(in.Words[0], "=")
		in.setVariable(name, value)
		in.Words = in.Words[1:]
	}
	return len(in.Words) > 0 && !strings.HasPrefix(in.Words[0], "-")
}

func isManagerVariable(name string) bool {
	return isOneOf("PATH NVM_DIR VOLTA_HOME FNM_DIR ASDF_DIR ASDF_DATA_DIR PYENV_ROOT", name)
}

func (in *Inner) setVariable(name, value string) {
	in.Env = slices.DeleteFunc(in.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	switch {
	case isManagerVariable(name):
		in.SetsPath = in.SetsPath || name == "PATH"
	case value != "${"+name+"}":
		in.Env = append(in.Env, name+"="+value)
	case !slices.Contains(in.Passed, name):
		in.Passed = append(in.Passed, name)
	}
}

// from returns where a path leads from the command's folder.
func (in *Inner) from(path string) string {
	if filepath.IsAbs(path) || strings.HasPrefix(path, "~") || strings.HasPrefix(path, "${root}") {
		return filepath.Clean(path)
	}
	return filepath.Join(in.Dir, path)
}

var (
	isHarmlessDenoFlag = lazyregexp.Matcher(`^(-[ARWNESqry]+|--(allow-[a-z]+|unstable[a-z-]*|node-modules-dir|reload|` +
		`quiet|yes|no-(check|lock|config|prompt)))(=.*)?$`)
	denoPackage = lazyregexp.New(`^npm:((?:@[^/@]+/)?[^/@]+)(@[^/]+)?(?:/([\w-]+))?$`)
)

// peelDeno respells `deno run npm:PACKAGE[@VERSION][/PROGRAM]` for npx.
func (in *Inner) peelDeno() bool {
	words := in.Words[1:]
	if isOneOf("run x", words[0]) {
		words = words[1:]
	}
	for isHarmlessDenoFlag(words[0]) { // one of the words is the package
		words = words[1:]
	}
	found := denoPackage().FindStringSubmatch(words[0])
	if found == nil {
		return false
	}
	if found[2] == "" {
		found[2] = "@latest" // deno doesn't look for the project's program of that name
	}
	line := []string{"npx", "-y", found[1] + found[2]}
	if found[3] != "" {
		line = []string{"npx", "-y", "--package", found[1] + found[2], found[3]}
	}
	in.Words, in.LeftOut = slices.Concat(line, words[1:]), append(in.LeftOut, "deno")
	return true
}
