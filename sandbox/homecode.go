package sandbox

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Code in a kept home would run in every later version of the server, though mcp.lock doesn't pin it. This file keeps
// interpreters from loading any: by variables, by read-only covers, and by moving the rest out before each start.

// awayFromHome points interpreters at a folder that doesn't exist and can't be made.
var awayFromHome = map[string]string{
	"PYTHONUSERBASE": grant.CageFolder + "/none",
	"ZDOTDIR":        grant.CageFolder + "/none",
}

// coveredCode is what Node and bash load, which no variable prevents. A folder ends in a slash. Each lies directly
// in the home: a running server can't rename a mount point, but could swap a link in for a folder above one.
var coveredCode = []string{".node_modules/", ".node_libraries/", ".profile", ".bashrc", ".bash_profile", ".bash_login"}

// loadedCode has patterns for what else is loaded unasked. It repeats what awayFromHome
// turns off, for a program that gives its children a new environment.
var loadedCode = []string{
	".local/lib/python*", ".local/lib/pypy*", ".local/lib64/python*", ".pydistutils.cfg", ".ipython/profile_*/startup",
	".bash_logout", ".bash_aliases", ".zshenv", ".zprofile", ".zshrc", ".zlogin", ".zlogout", ".kshrc", ".mkshrc",
	".cshrc", ".tcshrc", ".login", ".logout",
	".config/fish/config.fish", ".config/fish/conf.d", ".config/fish/functions", ".local/share/fish/vendor_*",
	".config/powershell/*.ps1", ".local/share/powershell/Modules",
	".bunfig.toml", ".config/.bunfig.toml", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "node_modules",
	".gem/ruby", ".gem/jruby", ".local/share/gem/ruby", ".irbrc", ".bundle/plugin",
	".Rprofile", ".Renviron", "R/*-library", ".julia/config", ".luarocks", ".perldb", ".tclshrc", ".wishrc",
	".erlang", ".iex.exs", ".guile", ".octaverc", ".sqliterc", ".psqlrc", ".gdbinit", ".vimrc", ".exrc",
	".groovy/lib", ".gradle/init.d", ".gradle/init.gradle*", ".mavenrc", ".dotnet/store",
}

const gitCommands = `(?im)\[\s*(alias|include|filter|pager)|^\s*(\[.*\])?\s*(fsmonitor|hookspath|templatedir|` +
	`\w*(command|cmd|program|pager|editor|askpass)|external|textconv|driver|gitproxy|(upload|receive)pack)\s*=|` +
	`helper\s*=\s*("?[!~.]|\S*/|.*[;&|<>()$\x60\\])`

// settingsWithCode hold ordinary settings and tokens too, so each is moved only if it names something to run.
var settingsWithCode = map[string]string{
	".gitconfig":         gitCommands,
	".config/git/config": gitCommands,
	".npmrc":             `(?im)^\s*"?(node[-_]options|script[-_]shell|shell|git|onload[-_]script|globalconfig)"?\s*=`,
	".ssh/config":        `(?im)^\s*(\w+command|include|match\s.*exec|\w+provider)\b`,
}

// coverCode makes the mount points for coveredCode, and returns the mounts.
func coverCode(home *os.Root, links map[string]string) (covers []grant.Mount, err error) {
	for _, entry := range coveredCode {
		name, isDir := strings.CutSuffix(entry, "/")
		if links[name] != "" {
			continue
		}
		if isDir {
			err = home.Mkdir(name, 0o700)
		} else {
			err = createEmpty(home, name)
		}
		if err != nil && (!errors.Is(err, fs.ErrExist) || !isMountPoint(home, name)) {
			return nil, err
		}
		covers = append(covers, grant.Mount{Path: path.Join(grant.CageHome, name), Access: grant.Hidden, IsDir: isDir})
	}
	return covers, nil
}

func createEmpty(home *os.Root, name string) error {
	f, err := home.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	return f.Close()
}

// isMountPoint reports whether name is as coverCode makes it. Moving that would uncover it for a running server.
func isMountPoint(home *os.Root, name string) bool {
	info, err := home.Lstat(name)
	if err == nil && info.IsDir() && slices.Contains(coveredCode, name+"/") {
		entries, err := fs.ReadDir(home.FS(), name)
		return err == nil && len(entries) == 0
	}
	return err == nil && info.Mode().IsRegular() && info.Size() == 0 && slices.Contains(coveredCode, name)
}

// setCodeAside moves what an interpreter would load to a folder beside the home, and says so on log.
// The links to grants stay.
func setCodeAside(home *os.Root, links map[string]string, log io.Writer) error {
	var found []string
	for _, pattern := range slices.Concat(coveredCode, loadedCode) {
		found = append(found, matchInHome(home, ".", strings.TrimSuffix(pattern, "/"))...)
	}
	for name, commands := range settingsWithCode {
		for _, match := range matchInHome(home, ".", name) {
			if mayMatch(home, match, commands) {
				found = append(found, match)
			}
		}
	}
	slices.Sort(found)
	for _, name := range slices.Compact(found) {
		target, _ := home.Readlink(name)
		if isMountPoint(home, name) || target != "" && target == links[name] {
			continue
		}
		place, err := moveOut(home, name)
		if errors.Is(err, fs.ErrNotExist) {
			continue // another start was quicker
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(log, "mcpcage moved %q from the home to %q, since a program could run it unasked\n", name, place)
	}
	return nil
}

// matchInHome returns the paths below dir that match a pattern. Only the cage knows
// where a link leads, so one on the way counts as a match, as does a folder that can't be read.
func matchInHome(home *os.Root, dir, pattern string) (matches []string) {
	first, rest, hasMore := strings.Cut(pattern, "/")
	names := []string{first}
	if strings.Contains(first, "*") {
		entries, err := fs.ReadDir(home.FS(), dir)
		if err != nil {
			return []string{dir}
		}
		names = nil
		for _, entry := range entries {
			if matched, _ := path.Match(first, entry.Name()); matched {
				names = append(names, entry.Name())
			}
		}
	}
	for _, name := range names {
		name = path.Join(dir, name)
		info, err := home.Lstat(name)
		switch {
		case errors.Is(err, fs.ErrNotExist):
		case err != nil:
			return []string{dir}
		case !hasMore || info.Mode()&(fs.ModeSymlink|fs.ModeIrregular) != 0: // Windows takes a cage's links for irregular
			matches = append(matches, name)
		case info.IsDir():
			matches = append(matches, matchInHome(home, name, rest)...)
		}
	}
	return matches
}

// mayMatch reports false only for a small plain file in which the expression finds nothing.
func mayMatch(home *os.Root, name, expr string) bool {
	const maxSize = 1 << 20
	info, err := home.Lstat(name)
	if err != nil || !info.Mode().IsRegular() {
		return true
	}
	f, err := home.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return true
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSize))
	return err != nil || len(text) == maxSize || regexp.MustCompile(expr).Match(text)
}

// moveOut renames an entry of the home into a new folder, and returns its new path. A link is moved, not followed.
func moveOut(home *os.Root, name string) (string, error) {
	aside := besideHome(home, "set-aside")
	if err := os.MkdirAll(aside, 0o700); err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(aside, time.Now().Format(time.DateOnly)+"-")
	if err != nil {
		return "", err
	}
	place := filepath.Join(dir, path.Base(name))
	err = renameOut(home, name, place)
	if err != nil {
		_ = os.Remove(dir)
	}
	return place, err
}

// besideHome returns a path for something that belongs to a home, out of its server's reach.
func besideHome(home *os.Root, kind string) string {
	return filepath.Join(filepath.Dir(home.Name()), "."+kind, filepath.Base(home.Name()))
}
