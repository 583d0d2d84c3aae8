package program

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A Program is a command found on the host.
type Program struct {
	Path  string   // what to execute
	Dirs  []string // folders for PATH, where it and its interpreter are
	Needs []string // files and folders that a cage must show
	// UserBase is the PYTHONUSERBASE that some of those lie in, or "".
	UserBase string

	userPackages []string // those that do
}

// Resolve finds a command, given by name or by a path from root, and its interpreter.
func Resolve(command, root string) (*Program, error) {
	path, err := locate(command, root)
	if err != nil {
		return nil, err
	}
	p := &Program{}
	p.Path = p.add(path)
	if name := Interpreter(path); name != "" {
		interpreter, err := locate(name, root)
		if err != nil {
			return nil, err
		}
		p.add(interpreter)
		if !grant.Within(path, root) { // the project's files don't choose what is shown
			p.addUserPackages(path, interpreter)
		}
	}
	// Only the entry's own command may name a script of the user's.
	// A script that the project's files lead to needs a grant.
	if grant.Within(path, root) {
		p.Needs = slices.DeleteFunc(p.Needs, func(need string) bool { return isOutsideScript(need, root) })
	}
	return p, nil
}

// IsOutsideScript reports whether a command names a script of the user's own, outside the project.
func IsOutsideScript(command, root string) bool {
	path, _ := Find(command)
	if IsPath(command) {
		path = grant.Absolute(command, root)
	}
	manager, _ := managerOf(path)
	return path != "" && manager == "" && isOutsideScript(path, root)
}

// isOutsideScript is true for what is neither compiled, nor the project's, nor a part of the system or of an
// installation. Such a file may hold a token, so the project's files mustn't choose one for the cage to show.
func isOutsideScript(path, root string) bool {
	target := grant.ResolveExisting(path)
	isShared := func(dir string) bool { return grant.Within(target, dir) }
	isInstalled := slices.ContainsFunc(installation(path), isShared) || len(installation(target)) > 0
	isInstalled = isInstalled && !isUserPrefix(filepath.Dir(filepath.Dir(target))) // any script may lie in its bin
	if isShared(root) || slices.ContainsFunc(grant.SystemFolders, isShared) || isInstalled {
		return false
	}
	head := readHead(target)
	return len(head) > 0 && bytes.IndexByte(head, 0) < 0
}

// readHead returns the start of a regular file.
func readHead(path string) []byte {
	if info, err := localfs.Stat(path); err != nil || !info.Mode().IsRegular() {
		return nil // opening a pipe would block
	}
	f, err := localfs.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := f.Read(head)
	return head[:n]
}

// IsProgram reports whether Linux or macOS can execute a file. Its mode alone won't do, since some file systems
// mark every file.
func IsProgram(path string) bool {
	info, err := localfs.Stat(path)
	if err != nil || info.Mode()&0o111 == 0 {
		return false
	}
	head := readHead(path)
	starts := []string{"#!", "\x7fELF", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe"} // the last two are Mach-O's
	return slices.ContainsFunc(starts, func(start string) bool { return bytes.HasPrefix(head, []byte(start)) })
}

// Interpreter returns the program that a script's first line names, or "".
func Interpreter(script string) string {
	line, _, _ := bytes.Cut(readHead(script), []byte("\n"))
	rest, isScript := strings.CutPrefix(string(line), "#!")
	for _, word := range strings.Fields(rest) {
		if isScript && filepath.Base(word) != "env" && word[0] != '-' && !strings.Contains(word, "=") {
			return word
		}
	}
	return ""
}

// add follows the links from path and notes what each step needs. It returns
// the path to execute: the first that the cage shows as it is, because a
// virtual environment is known only by the link that was called.
func (p *Program) add(path string) (run string) {
	const maxLinks = 40
	first := path
	for range maxLinks {
		inSystem := slices.ContainsFunc(grant.SystemFolders, func(dir string) bool { return grant.Within(path, dir) })
		parts := installation(path)
		if !inSystem {
			p.Needs = append(append(p.Needs, path), parts...)
		}
		target, err := localfs.Readlink(path)
		if run == "" && (inSystem || len(parts) > 0 || err != nil) {
			run = path
		}
		if err != nil {
			break
		}
		if dir, err := localfs.EvalSymlinks(filepath.Dir(path)); err == nil && !filepath.IsAbs(target) {
			target = filepath.Join(dir, target)
		}
		path = filepath.Clean(target)
	}
	p.Dirs = append(p.Dirs, filepath.Dir(run), filepath.Dir(first))
	return run
}

var (
	// What shows that the folder above bin holds one installation and nothing else.
	installationMarks = []string{
		"pyvenv.cfg", "conda-meta", "include/node", "lib/node_modules", "lib/python3*/os.py", "lib/ruby", "lib/modules",
	}
	installationParts = []string{"bin", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl", "conf", "share/zoneinfo"}
)

// installation returns the parts of the installation that a program belongs to, if any.
func installation(path string) []string {
	if grant.Within(path, "/nix/store") {
		return []string{"/nix/store"}
	}
	if prefix, _, ok := strings.Cut(path, "/Cellar/"); ok { // Homebrew's libraries lie across formulae
		return existing(prefix, "Cellar", "opt", "lib")
	}
	dir := filepath.Dir(path)
	prefix := filepath.Dir(dir)
	if filepath.Base(dir) != "bin" || prefix == "/" || prefix == "/usr" || slices.Contains(grant.Homes(), prefix) {
		return nil
	}
	if filepath.Base(path) == "go" && len(existing(prefix, "src/runtime")) > 0 {
		return existing(prefix, "bin", "lib", "pkg", "src", "go.env", "VERSION")
	}
	for _, mark := range installationMarks {
		if found, _ := localfs.Glob(filepath.Join(prefix, mark)); len(found) > 0 {
			return existing(prefix, installationParts...)
		}
	}
	return nil
}

// existing returns the named parts of prefix, but none that is a link out of it.
func existing(prefix string, names ...string) []string {
	resolvedPrefix, _ := localfs.EvalSymlinks(prefix)
	var paths []string
	for _, name := range names {
		path := filepath.Join(prefix, name)
		resolved, err := localfs.EvalSymlinks(path)
		if err == nil && resolved != resolvedPrefix && grant.Within(resolved, resolvedPrefix) {
			paths = append(paths, path)
		}
	}
	return paths
}
