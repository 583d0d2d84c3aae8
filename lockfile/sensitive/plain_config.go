package sensitive

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// A Config applies the allowlist to one entry of a client's config. The entry's values may be paths, and may have
// placeholders, such as ${workspaceFolder}, that the client fills in. Every field is required.
type Config struct {
	// Fill fills in the placeholders that are known here. settled is false if another is left.
	Fill func(text string) (filled string, settled bool)
	// Literal returns what the config itself says: a placeholder becomes its default, or else "${}".
	Literal func(text string) string
	// Path returns the absolute path that a value would name, or "" if only the client can tell.
	Path   func(value string) string
	Exists func(path string) bool
}

var (
	isModuleName    = lazyregexp.Matcher(`^[A-Za-z_]+(\.[A-Za-z_]+)*$`)
	isProgramName   = lazyregexp.Matcher(`^([a-z]+([-_][a-z]+)*\d?|\.)$`)
	isAssignment    = lazyregexp.Matcher(`^[A-Za-z_]\w*=`)
	isShellVariable = lazyregexp.Matcher(`^\$\{?[A-Z_@][A-Z_\d]*\}?$`)
	// What follows one of these is a secret, even if it looks like a flag.
	isPasswordFlag = lazyregexp.Matcher(
		`(?i)^--?(p|pw|pwd|pass|passwd|password|passphrase|secret|token|key|api[-_]?key)$`)
	// A here-string, or a quoted separator, after which data would pass for a program's name.
	hidesData = lazyregexp.Matcher(`<<|\\[;&|()<>\n]|['"][^'"]*[;&|()<>\n][^'"]*['"]`)
)

// IsPlain reports whether a value may be copied to a lockfile.
func (c Config) IsPlain(name, value string) bool {
	filled, settled := c.Fill(value)
	if !settled {
		rest := strings.ReplaceAll(c.Literal(filled), "${}", "")
		return rest == "" || !mayBeSecretName(name) && IsCommon(rest)
	}
	isPath := func(part string) bool { return c.isPlainPath(name, part) }
	isListedPath := func(part string) bool {
		part = strings.TrimSpace(part)
		return (filepath.IsAbs(part) || wordList("./ ../ ~/").starts(part+"/")) && isPath(part)
	}
	list := tokensOf(filled, ",:")
	isPathList := len(list) > 1 && all(list, isListedPath)
	file, isURL := FileOfURL(filled, c.Exists, func(path string) bool { return c.Exists(c.Path(path)) })
	return IsPlain(name, filled) || isPath(filled) || isPathList || isURL && c.isPlainPath("", file)
}

var fileScheme = lazyregexp.New(`^(?:jdbc:)?(file|sqlite3?|duckdb)(?:\+[a-z]+)?:(?://)?`)

// FileOfURL returns the path in a URL such as file:///a or sqlite:///a.db, with any query. Some libraries read the
// latter as a relative path, and so does FileOfURL if only that reading leads to the file, or to its folder.
func FileOfURL(text string, exists, existsRelative func(path string) bool) (path string, isURL bool) {
	found := fileScheme().FindStringSubmatch(text)
	if found == nil {
		return "", false
	}
	path = text[len(found[0]):]
	file, _, _ := strings.Cut(path, "?")
	if found[1] == "file" || !strings.HasPrefix(file, "/") || strings.HasPrefix(file, "//") || exists(file) {
		return path, true
	}
	if folder := filepath.Dir(file); folder == "/" || !exists(folder) && existsRelative("."+folder) ||
		existsRelative("."+file) || strings.HasPrefix(file, "/./") {
		return "." + path, true
	}
	return path, true
}

// isPlainPath reports whether a value names a file or folder that exists, or plainly one that is yet to be made.
func (c Config) isPlainPath(name, value string) bool {
	path := c.Path(value)
	value = filepath.ToSlash(value)
	switch {
	case path == "":
		return false
	case c.Exists(path):
		return strings.ContainsAny(value, "./") || !mayBeSecretName(name)
	case mayBeSecretName(name):
		return false
	}
	found := filepath.Dir(path)
	for !c.Exists(found) && found != filepath.Dir(found) {
		found = filepath.Dir(found)
	}
	isSpelledAsPath := filepath.IsAbs(value) && found != filepath.Dir(found) || wordList("./ ../ ~/").starts(value)
	isNamedAsPath := lastWordIn(name, pathNames) && strings.Contains(value, "/") ||
		lastWordIn(name, "dir directory folder") && !filepath.IsAbs(value)
	isFile := fileExtensions.has(filepath.Ext(value))
	return (isSpelledAsPath || isNamedAsPath || isFile) && isSimple(filepath.ToSlash(path[len(found):]), "-_./ ")
}

// IsPlainArgument reports whether word i, one of the server's own arguments, may be copied to a lockfile.
func (c Config) IsPlainArgument(line launcher.Line, i int) bool {
	word, previous := line.Words[i], line.Words[i-1]
	name := launcher.FlagOf(line.Words, i)
	flag, value := launcher.CutFlag(word)
	switch {
	case line.IsShellScript(i):
		return c.isPlainScript(word)
	case launcher.IsShell(line.Words[0]) && all(line.Words[1:i+1], launcher.IsShellFlag):
		return true
	case strings.HasPrefix(word, "-") && isPasswordFlag(previous):
		return false
	case flag != "":
		isFlag := IsPlainFlag(flag) || strings.Contains(value, "/") && c.isPlainPath("", value)
		return isFlag && c.IsPlain(name, value)
	case strings.HasPrefix(word, "-"):
		return isPlainFlagWord(word)
	case previous == "-m" && slices.ContainsFunc(line.Words[:i], isPython):
		return isModuleName(word)
	case launcher.IsDocker(line.Words) && strings.HasPrefix(word, "/") && isSimplePath(name, word):
		top := "/" + strings.Split(word, "/")[1] // a path in the image, if the line mounts something there
		return slices.ContainsFunc(line.Words[:line.Arguments], func(w string) bool { return strings.Contains(w, top) })
	}
	return c.isPlainWord(name, word)
}

func isSimplePath(name, path string) bool { return !mayBeSecretName(name) && isSimple(path, "-_./") }

func isPython(word string) bool { return wordList("python uv").starts(filepath.Base(word)) }

// isPlainWord is IsPlain for a word that may itself be NAME=value.
func (c Config) isPlainWord(name, word string) bool {
	if !isAssignment(word) || mayBeSecretName(name) {
		return c.IsPlain(name, word)
	}
	own, value, _ := strings.Cut(word, "=")
	return value != "" && isSimple(own, "_") && c.IsPlain(own, value)
}

// isUsualSetup matches the fixed lines with which a script sets up nvm or a shell.
var isUsualSetup = lazyregexp.Matcher(`^((source|\\?\.|\[ -s) "?(~|\$HOME|\$NVM_DIR)/` +
	`((\.nvm/)?nvm\.sh|\.(bash|zsh)rc|\.(bash_|z)?profile)"?( \])?|export NVM_DIR="?(~|\$HOME)/\.nvm"?|` +
	`nvm use( --silent)?( v?\d{1,2}(\.\d{1,2}){0,2}| default| --lts)?|/dev/null|[12])( 2)?$`)

// isPlainScript reports whether each command of a shell's script is a program with plain arguments.
func (c Config) isPlainScript(script string) bool {
	script, settled := c.Fill(script)
	hasDefault := !settled && strings.Contains(script, ":-") // which is text of the config's
	return !hasDefault && !hidesData(script) && all(tokensOf(script, ";&|()<>\n"), c.isPlainCommand)
}

func (c Config) isPlainCommand(command string) bool {
	if isUsualSetup(strings.TrimSpace(command)) {
		return true
	}
	words := strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(command))
	for len(words) > 0 && (words[0] == "exec" || isAssignment(words[0]) && c.isPlainWord("", words[0])) {
		words = words[1:]
	}
	if len(words) == 0 {
		return true
	}
	if !isProgramName(words[0]) && !c.IsPlain("", words[0]) || launcher.IsDocker(words) || words[0] == "env" {
		return false
	}
	line := launcher.Split(words)
	for i := line.Arguments; i < len(words); i++ {
		if !isShellVariable(words[i]) && !c.IsPlainArgument(line, i) {
			return false
		}
	}
	return true
}
