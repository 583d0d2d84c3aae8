package launcher

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// An EnvFile is a file of variables that a line loads before its command. A cage hides such a file, so only the
// proxy's --env-file can take that step's place.
type EnvFile struct {
	Path string // or ""
	// ExportsAll is false for a plain `source`, which gives the command only the variables that the file exports.
	ExportsAll bool
	// Replaces says that the file's value wins over one that is set already, as it does in a shell.
	Replaces bool
}

// Exports reports whether the command gets one of the file's variables. path is where the file is.
func (f EnvFile) Exports(path, name string) bool {
	text, _ := localfs.ReadFile(path) // whoever knows the name has read it
	return f.ExportsAll || regexp.MustCompile(`(?m)^\s*export\s+`+regexp.QuoteMeta(name)+`\b`).Match(text)
}

// Remedy says how to give a pinned server the file's variables.
func (f EnvFile) Remedy() string {
	return "lock the launcher's line itself, with --env NAME for each variable that it needs, " +
		"and add `--env-file " + f.Path + "` to the proxy's line"
}

var (
	isEnvFileName = lazyregexp.Matcher(`(^|/)(\.env([.-][\w.-]+)?|[\w.-]+\.env)$`)
	isAllExport   = lazyregexp.Matcher(`^set ([-+][eu]*a[eu]*|[-+]o allexport)$`)
	exportOfFile  = lazyregexp.New(`^export \$\((?:cat|grep -v ['"]\^#['"]) ([\w./-]+)(?: ?\| ?xargs)?\)$`)
	// These are the lines of npm's dotenv-cli and of python-dotenv. The group is the file.
	dotenvStart = lazyregexp.New(strings.ReplaceAll(`^(?:(?:npx(?: -y| --yes)?|bunx|pnpm dlx|pnpm exec) )?`+
		`dotenv(?:-cli(?:@[\w.]+)?)? (?:(?:-e|-f|--file) ([^\x00]+) )?(?:run (?:-- )?|-- )`, " ", `\x00`))
)

func (in *Inner) load(f EnvFile) bool {
	isFirst := in.EnvFile.Path == "" // a proxy takes one file
	in.EnvFile = f
	in.EnvFile.Path = in.from(f.Path)
	return isFirst && !strings.Contains(strings.TrimPrefix(f.Path, "${root}"), "$")
}

// envFilePeeler returns what takes dotenv, or uv's --env-file, out of a line, or nil. line is as in peeler.
func (in *Inner) envFilePeeler(line string) func() bool {
	if found := dotenvStart().FindStringSubmatch(line); found != nil {
		return func() bool {
			in.Words = in.Words[strings.Count(found[0], "\x00"):]
			return in.load(EnvFile{Path: cmp.Or(found[1], ".env"), ExportsAll: true})
		}
	}
	at := slices.IndexFunc(in.Words, func(word string) bool { return strings.HasPrefix(word+"=", "--env-file=") })
	if at < 0 || !strings.HasPrefix(line, "uv\x00") && !strings.HasPrefix(line, "uvx\x00") {
		return nil
	}
	end, path := at+1, strings.TrimPrefix(in.Words[at], "--env-file=")
	if path == "--env-file" && end < len(in.Words) {
		end, path = end+1, in.Words[end]
	}
	words := slices.Concat(in.Words[:at], in.Words[end:])
	// After the program's name, the flag is the server's own.
	run, isRun := ParsePythonRun(words)
	request, isPackage, _ := Parse(words)
	arguments := max(len(request.Args), len(run.Command)-1)
	if run.isScript || len(run.Command) > 1 && run.Command[1] == "-m" && !slices.Contains(words, "python") {
		arguments-- // ParsePythonRun has added "python"
	}
	if !isRun && !isPackage || len(words)-at <= arguments {
		return nil
	}
	if run.Dir != "" && !filepath.IsAbs(path) {
		path = filepath.Join(run.Dir, path)
	}
	return func() bool {
		in.Words = words
		return in.load(EnvFile{Path: path, ExportsAll: true})
	}
}

// IsRestated reports whether mcp.lock has a command in other words than its own, if it stands behind a wrapper.
func IsRestated(command []string) bool {
	_, isPackageRun := ParsePackageRun(command)
	_, isPythonRun := ParsePythonRun(command)
	return isPackageRun || isPythonRun || IsLauncher(command)
}
