package localfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

// ErrShare is the error, inside an [fs.PathError], for a path that was not looked at.
var ErrShare = errors.New("it leads to a network share that you haven't named, " +
	"and looking there would sign you in to its host")

var errLinks = errors.New("too many links")

var trusted sync.Map // by cagepath.ShareOf

// Trust lets the shares pass that the texts name, which must be the user's own words. Those of the working folder,
// the program's file, its command line and its environment pass already.
func Trust(texts ...string) {
	if cagepath.Differs {
		trust(texts)
	}
}

// TrustTarget lets the share pass that a path leads to. The path, and each link in it, must be the user's own.
func TrustTarget(path string) {
	if cagepath.Differs && cagepath.IsOnDrive(path) {
		target, _ := filepath.EvalSymlinks(path)
		trusted.Store(cagepath.ShareOf(target), true)
	}
}

func trust(texts []string) {
	for _, text := range texts {
		_, value, _ := strings.Cut(text, "=")
		// A share's name may have a space, which ends a word.
		whole := []string{cagepath.ShareOf(text), cagepath.ShareOf(value)}
		for _, share := range append(cagepath.SharesIn(text), whole...) {
			trusted.Store(share, true)
		}
	}
}

var trustOwn = sync.OnceFunc(func() {
	wd, _ := os.Getwd()
	self, _ := os.Executable()
	trust(slices.Concat([]string{wd, self}, os.Args, os.Environ()))
	for _, path := range []string{wd, self, os.Getenv("USERPROFILE"), os.Getenv("APPDATA"), os.Getenv("LOCALAPPDATA")} {
		TrustTarget(path)
	}
})

func isForeign(path string) bool {
	share := cagepath.ShareOf(path)
	if host, _, _ := strings.Cut(share, "/"); host == "" || host == "wsl$" || host == "wsl.localhost" {
		return false
	}
	trustOwn()
	_, isTrusted := trusted.Load(share)
	return !isTrusted
}

// CheckReach refuses a path that Windows would follow to a foreign share, before another program looks at it.
func CheckReach(path string) error { return checkReach(path, true) }

// checkReach refuses a path that is on a foreign share, or passes a link to one. It looks at each name on the way only
// once those before it are known to be harmless.
func checkReach(path string, followsLast bool) error {
	const maxSteps = 255
	pending := []string{path}
	for i := 0; i < len(pending); i++ {
		switch next := pending[i]; {
		case isForeign(next):
			return &fs.PathError{Op: "open", Path: path, Err: ErrShare}
		case i == maxSteps:
			return &fs.PathError{Op: "open", Path: path, Err: errLinks}
		default:
			// Windows drops "link\.." as text, and filepath.EvalSymlinks follows the link.
			spellings := []string{next}
			if strings.Contains(next, "..") {
				spellings = append(spellings, filepath.Clean(next))
			}
			for _, spelling := range spellings {
				if other, hasLink := pastFirstLink(spelling, followsLast); hasLink && !slices.Contains(pending, other) {
					pending = append(pending, other)
				}
			}
		}
	}
	return nil
}

// pastFirstLink puts the target in place of the first link in a path.
func pastFirstLink(path string, followsLast bool) (_ string, hasLink bool) {
	const separator = string(filepath.Separator)
	at := filepath.VolumeName(path)
	rest := filepath.FromSlash(path[len(at):])
	if strings.HasPrefix(rest, separator) {
		at += separator
	}
	for rest != "" {
		name, after, goesOn := strings.Cut(rest, separator)
		folder := at
		at, rest = filepath.Join(at, name), after
		if name == "" || !goesOn && !followsLast {
			continue
		}
		info, err := os.Lstat(at)
		if err != nil || info.Mode()&fs.ModeSymlink == 0 {
			continue
		}
		target, err := os.Readlink(at)
		switch {
		case err != nil || target == "":
			continue
		case cagepath.ShareOf(target) != "" || filepath.VolumeName(target) != "":
		case os.IsPathSeparator(target[0]):
			target = filepath.VolumeName(at) + target
		default:
			target = strings.TrimSuffix(filepath.Join(folder, "x"), "x") + target // which must not be cleaned
		}
		if goesOn {
			target = strings.TrimSuffix(target, separator) + separator + rest
		}
		return target, true
	}
	return "", false
}
