package launcher

import (
	"cmp"
	"encoding/json"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// projectMarks has the file that marks the project of each tool that runs one.
var projectMarks = map[string]string{
	"npm": "package.json", "bun": "package.json", "deno": "deno.json", "go": "go.mod", "bundle": "Gemfile",
}

const anyMark = "package.json deno.json pyproject.toml setup.py go.mod Gemfile composer.json Cargo.toml .git"

// Needs finds the code that a local command runs though none of its words names it.
type Needs struct {
	Root, Home string
	MayGrant   func(path string) bool

	found  []string
	depth  int
	bounds string // while a script's file is followed, the folder that it may lead to
}

// Of returns the files and folders that the command needs: those of the scripts that a shell starts, a tool's
// project, and the sources that a virtual environment links to. Each has passed MayGrant.
func (n Needs) Of(command Call) []string {
	n.follow(command, false)
	slices.SortStableFunc(n.found, func(a, b string) int { return len(a) - len(b) }) // a folder covers its files
	return n.found
}

func (n *Needs) add(paths ...string) {
	for _, path := range paths {
		if exists(path) && !slices.Contains(n.found, path) && n.MayGrant(path) {
			n.found = append(n.found, path)
		}
	}
}

// Nearest returns the closest folder at or above dir, and below home, that has one of the files, or "".
func Nearest(dir, home string, names ...string) string {
	for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir) && dir != home; dir = filepath.Dir(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return exists(filepath.Join(dir, name)) }) {
			return dir
		}
	}
	return ""
}

func (n *Needs) path(dir, word string) string {
	if rest, inHome := strings.CutPrefix(word+"/", "~/"); inHome {
		return filepath.Join(n.Home, rest)
	}
	if word = strings.Replace(word, "${root}", n.Root, 1); filepath.IsAbs(word) {
		return filepath.Clean(word)
	}
	return filepath.Join(dir, word)
}

// projectOf returns "" for a file that lies loose among the user's own, as a script with tokens does.
func (n *Needs) projectOf(path string) string {
	if _, inProject := store.Below(path, n.Root); inProject {
		return n.Root
	}
	return Nearest(path, n.Home, strings.Fields(anyMark)...)
}

// isCode reports whether a path may be granted unasked. Nobody typed what a file says, so that can't lead out of the
// file's own project.
func (n *Needs) isCode(path string) bool {
	target, err := localfs.EvalSymlinks(path)
	_, inBounds := store.Below(target, n.bounds)
	return err == nil && n.projectOf(target) != "" && (n.bounds == "" || inBounds)
}

// follow takes one command. Behind a shell, the files that it names count too.
func (n *Needs) follow(c Call, behindShell bool) {
	for len(c.Words) > 1 && isOneOf("exec command env", c.Words[0]) {
		c.Words = c.Words[1:]
	}
	dir := n.path("/", c.Dir)
	n.addProject(dir, c.Words)
	for i, word := range c.Words {
		path := n.path(dir, word)
		info, err := localfs.Stat(path)
		switch {
		case i > 0 && TakesShellScript(c.Words[:i]):
			n.followScript(word, dir, "")
		case err != nil || !info.Mode().IsRegular() || i == 0 && !strings.Contains(word, "/"):
		case exists(filepath.Join(path, "..", "..", "pyvenv.cfg")) && !behindShell:
			n.addEditable(filepath.Dir(filepath.Dir(path)))
		case behindShell && !n.isCode(path), slices.Contains(n.found, path):
		case isShellFile(path) && (i == 0 || IsShell(c.Words[0]) || isOneOf("source .", c.Words[0])):
			n.followFile(path, dir)
		case behindShell && ScriptLanguage(path) != nil:
			n.add(ScriptLanguage(path).Files(path, n.Home, n.MayGrant)...)
		case behindShell && i == 0:
			n.add(path)
		}
	}
}

func (n *Needs) followFile(path, dir string) {
	n.add(path)
	if !slices.Contains(n.found, path) {
		return
	}
	outer := n.bounds
	n.bounds = cmp.Or(outer, n.projectOf(path), path)
	source, _ := localfs.ReadFile(path) // the shell reports that
	n.followScript(string(source), dir, filepath.Dir(path))
	n.bounds = outer
}

func (n *Needs) followScript(script, dir, own string) {
	if n.depth == maxDepth {
		return
	}
	n.depth++
	for _, call := range Calls(script, dir, own) {
		n.follow(call, true)
	}
	n.depth--
}

var isShellHead = lazyregexp.Matcher(`^#![^\n]*[/ ](ba|da|z|k)?sh\b`)

func isShellFile(path string) bool {
	f, err := localfs.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, 128)
	size, _ := f.Read(head)
	return filepath.Ext(path) == ".sh" || isShellHead(string(head[:size]))
}

// addProject adds the project that a tool such as `go run` works in.
func (n *Needs) addProject(dir string, words []string) {
	program := filepath.Base(words[0])
	mark, isTool := projectMarks[program]
	if !isTool || IsLauncher(words) || IsGoDownload(words) || slices.ContainsFunc(words, IsScriptName) {
		return
	}
	for i, word := range words[:len(words)-1] {
		if isOneOf("--prefix --cwd -C", word) {
			dir = n.path(dir, words[i+1])
		}
	}
	project := Nearest(dir, n.Home, mark)
	switch {
	case project == "" || !n.isCode(project):
	case mark == "package.json":
		n.add(languages[0].Files(filepath.Join(project, mark), n.Home, n.MayGrant)...)
	case program == "go" && n.bounds == "" && exists(project+"/go.sum") && !exists(project+"/vendor"):
		n.add(project, filepath.Join(n.Home, "go", "pkg", "mod"))
	default:
		n.add(project)
	}
}

// addEditable adds the sources that were installed in place, if they are the project's or lie beside the environment.
func (n *Needs) addEditable(environment string) {
	sites, _ := localfs.Glob(filepath.Join(environment, "lib", "*", "site-packages", "*.dist-info", "direct_url.json"))
	for _, file := range sites {
		var origin struct {
			URL  string
			Info struct{ Editable bool } `json:"dir_info"`
		}
		data, _ := localfs.ReadFile(file)
		_ = json.Unmarshal(data, &origin) // it then names no source
		u, err := url.Parse(origin.URL)
		if err != nil || !origin.Info.Editable {
			continue
		}
		source, _ := localfs.EvalSymlinks(u.Path)
		_, inProject := store.Below(source, n.Root)
		_, isBeside := store.Below(source, filepath.Dir(environment))
		if source != "" && (inProject || isBeside && filepath.Dir(environment) != n.Home) {
			n.add(source)
		}
	}
}

// Inline respells a command that runs a shell script's file as `sh -c`. It returns any other command as it is.
func Inline(command []string, dir string) []string {
	words := command
	if len(words) > 1 && IsShell(words[0]) {
		words = words[1:]
	} else if len(words) == 0 || !strings.Contains(words[0], "/") {
		return command
	}
	path := words[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	const maxScript = 1 << 20
	info, err := localfs.Stat(path)
	if !filepath.IsAbs(path) || err != nil || !info.Mode().IsRegular() || info.Size() > maxScript || !isShellFile(path) {
		return command
	}
	script, _ := localfs.ReadFile(path) // the shell reports that
	return slices.Concat([]string{"sh", "-c", string(script)}, words)
}
