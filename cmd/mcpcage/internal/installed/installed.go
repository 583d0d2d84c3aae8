// Package installed knows how this mcpcage was installed, and so by which command a client can keep starting it.
//
// The running file's own path often won't do. Homebrew deletes it at an upgrade, npx's cache can be emptied at any
// time, and a project's node_modules is replaced by each install and can be written by that project's servers.
package installed

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Name is the program's name on PATH.
const Name = "mcpcage"

// revision is set by the linker for a build from sources that have no git history, as the GitHub Action's.
var revision string

// Version returns this build's version.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return cmp.Or(revision, "(devel)")
}

// OnPath is where the user has mcpcage installed, or "".
var OnPath = sync.OnceValue(func() string {
	path, err := localfs.LookPath(Name)
	if err != nil {
		return ""
	}
	return path
})

// A Program is the running mcpcage.
type Program struct {
	path     string // with symlinks resolved
	onPath   string
	version  string
	stateDir string
}

// This returns the running mcpcage.
func This(stateDir string) (Program, error) {
	path, err := os.Executable()
	if err == nil {
		path, err = localfs.EvalSymlinks(path)
	}
	return Program{path: path, onPath: OnPath(), version: Version(), stateDir: stateDir}, err
}

// IsSelf reports whether a path leads to this very program, or to a copy of it.
func IsSelf(path string) bool {
	self, err := os.Executable()
	return err == nil && haveSameContent(self, path)
}

func haveSameContent(self, path string) bool {
	own, ownErr := localfs.Stat(self)
	other, otherErr := localfs.Stat(path)
	if errors.Join(ownErr, otherErr) != nil || !filepath.IsAbs(path) || own.Size() != other.Size() {
		return false
	}
	if os.SameFile(own, other) {
		return true
	}
	a, aErr := localfs.ReadFile(self)
	b, bErr := localfs.ReadFile(path)
	return aErr == nil && bErr == nil && bytes.Equal(a, b)
}

// Command returns how an entry is to name the program. A project's entry does without this machine's path if it can.
// If the result is [CopyPath], call [Program.UpdateCopy] before a client needs it.
func (p Program) Command(forProject bool) (string, error) {
	modules := outermostModules(p.path)
	isOnPath := outermostModules(p.onPath) == "" && (haveSameContent(p.path, p.onPath) || p.isLaunchedBy(p.onPath))
	switch {
	case isOnPath && forProject:
		return Name, nil
	case isGlobal(modules): // npm upgrades it in place, and with this path the client needs no Node to start it
		return p.path, nil
	case isOnPath && haveSameContent(p.path, p.onPath): // which stays when a package manager replaces what it leads to
		return p.onPath, nil
	case modules != "":
		return CopyPath(p.stateDir), nil
	case haveSameContent(p.path, homebrewLink(p.path)):
		return homebrewLink(p.path), nil
	case strings.Contains("/"+filepath.ToSlash(p.path), "/go-build"):
		return "", problem.New("this mcpcage is a temporary build, so no config can name it").
			Hint("install it with `go install`, and run the installed program")
	}
	return p.path, nil
}

// homebrewLink turns PREFIX/Cellar/NAME/VERSION/FILE into PREFIX/opt/NAME/FILE, which follows upgrades.
// It returns "" for any other path.
func homebrewLink(path string) string {
	prefix, rest, _ := strings.Cut(path, "/Cellar/")
	parts := strings.SplitN(rest, "/", 3)
	if len(parts) < 3 {
		return ""
	}
	return filepath.Join(prefix, "opt", parts[0], parts[2])
}

// outermostModules returns the first folder named node_modules on the way to path, or "".
func outermostModules(path string) (modules string) {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if filepath.Base(path) == "node_modules" {
			modules = path
		}
	}
	return modules
}

// isGlobal reports whether a node_modules is that of `npm install -g`. A project, npx's cache and other package
// managers' stores all have a package.json beside theirs.
func isGlobal(modules string) bool {
	prefix := filepath.Dir(modules)
	return modules != "" && store.IsMissing(filepath.Join(prefix, "package.json")) &&
		(filepath.Base(prefix) == "lib" || store.Exists(filepath.Join(prefix, Name+".cmd")))
}

// isLaunchedBy reports whether a command leads to the npm launcher that was installed with the program.
func (p Program) isLaunchedBy(command string) bool {
	target, err := localfs.EvalSymlinks(command)
	modules := outermostModules(p.path)
	return err == nil && modules != "" && target == filepath.Join(modules, Name, "bin", Name+".js")
}

// DropNpmFolders takes out of PATH the node_modules/.bin folders that npx or `npm run` put there to find this program.
// A client won't have them, and a server that can write to the project could put a false git or runc there.
func DropNpmFolders() {
	if os.Getenv("npm_execpath") == "" {
		return
	}
	if self, err := os.Executable(); err != nil || outermostModules(self) == "" {
		return
	}
	folders := slices.DeleteFunc(filepath.SplitList(os.Getenv("PATH")), func(dir string) bool {
		return strings.HasSuffix(filepath.ToSlash(dir), "/node_modules/.bin")
	})
	_ = os.Setenv("PATH", strings.Join(folders, string(filepath.ListSeparator)))
}
