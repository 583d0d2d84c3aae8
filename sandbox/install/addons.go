package install

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// An Addon says what is known of the native code of a package whose install script was not run.
type Addon int

// The states of an addon.
const (
	// UnknownAddon is for a package that shows no sign of one.
	UnknownAddon Addon = iota
	// SpareAddon is for a package that has its addon without the script, or is made to do without.
	SpareAddon
	// UnbuiltAddon is for a package that needs an addon, and has none.
	UnbuiltAddon
)

// A Skipped is an installed npm package whose install script was not run.
type Skipped struct {
	// Name is the lock's, as install_scripts takes it.
	Name  string
	Addon Addon
	root  string // the host's folder that holds node_modules
	path  string // below root
}

// An install script that runs one of these builds or downloads an addon.
var addonTools = []string{"node-gyp", "node-pre-gyp", "prebuild-install", "cmake-js", "neon build", "napi build"}

// FindSkipped examines the packages of these names, as they are installed in root.
func FindSkipped(root string, packages []lockfile.Package, names []string) (found []Skipped) {
	for _, p := range packages {
		if !p.InstallScript || p.Path == "" || !slices.Contains(names, folderName(p)) {
			continue
		}
		if scripts, err := readScripts(root, []lockfile.Package{p}); err == nil { // or it is for another platform
			found = append(found, Skipped{folderName(p), addonOf(root, p, scripts, packages), root, p.Path})
		}
	}
	return found
}

func addonOf(root string, p lockfile.Package, scripts []script, packages []lockfile.Package) Addon {
	runs := func(words ...string) bool {
		return slices.ContainsFunc(scripts, func(s script) bool {
			return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(s.line, word) })
		})
	}
	isPlatformBuild := func(other lockfile.Package) bool {
		return len(other.CPU) > 0 && other.Path != "" && p.OptionalDependencies[folderName(other)] != ""
	}
	if p.Optional || runs("exit 0", "|| true", "|| echo") || slices.ContainsFunc(packages, isPlatformBuild) {
		return SpareAddon
	}
	hasAddon, gypFiles := addonFiles(filepath.Join(root, p.Path))
	switch {
	case hasAddon:
		return SpareAddon
	case slices.Contains(gypFiles, "binding.gyp") || runs(addonTools...):
		return UnbuiltAddon
	case len(gypFiles) > 0: // only one part of the package is native, as in ssh2
		return SpareAddon
	}
	return UnknownAddon
}

// addonFiles reports whether a package has an addon that may be for this system, and lists its binding.gyp files.
func addonFiles(dir string) (hasAddon bool, gypFiles []string) {
	_ = localfs.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		name := strings.TrimPrefix(file, dir+string(filepath.Separator))
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == "node_modules":
			return fs.SkipDir
		case entry.Name() == "binding.gyp":
			gypFiles = append(gypFiles, name)
		case strings.HasSuffix(name, ".node") && !strings.Contains(name, "win32"):
			hasAddon = hasAddon || runtime.GOOS == "darwin" || !strings.Contains(name, "darwin")
		}
		return nil
	})
	return hasAddon, gypFiles
}

// folders returns the package's folder as a cage may spell it. One with no namespaces has the host's paths.
func (s Skipped) folders() []string {
	return []string{grant.CageInstall + "/" + s.path + "/", filepath.ToSlash(s.root) + "/" + s.path + "/"}
}

// Lacks reports whether a path of the cage is in the package itself, and is not there.
func (s Skipped) Lacks(inCage string) bool {
	return slices.ContainsFunc(s.folders(), func(folder string) bool {
		name, isInside := strings.CutPrefix(path.Clean(inCage), folder)
		if !isInside || strings.Contains(name, modules) || !filepath.IsLocal(name) {
			return false
		}
		_, err := localfs.Lstat(filepath.Join(s.root, s.path, name))
		return errors.Is(err, fs.ErrNotExist)
	})
}

// IsMissedIn reports whether JSON has the path of a file that the package lacks, as an error does that says where a
// file was sought. The frames of a stack trace don't count, since their files exist.
func (s Skipped) IsMissedIn(text string) bool {
	const maxPaths = 50
	for _, folder := range s.folders() {
		for _, rest := range strings.SplitN(text, folder, maxPaths)[1:] {
			if end := strings.IndexAny(rest, "\\\"'` :,;)?#"); end > 0 && s.Lacks(folder+strings.TrimRight(rest[:end], ".")) {
				return true
			}
		}
	}
	return false
}
