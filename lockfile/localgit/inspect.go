package localgit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// ErrRefused marks the error for a repository that git was not run in.
var ErrRefused = errors.New("the repository may lead git to a network share")

// An inspection goes wherever git would, ahead of it. No flag keeps git from following these paths.
type inspection struct {
	git, top string
	seen     map[string]bool // by what was done there, and the path
	failure  error           // the first, after which nothing more is looked at
}

// inspect refuses a repository that leads to a share which the user hasn't named, or that it can't follow.
func inspect(ctx context.Context, git, top string) error {
	in := &inspection{git: git, top: top, seen: map[string]bool{}}
	dir := filepath.Join(top, ".git")
	if info, err := localfs.Stat(dir); in.reaches(dir) && err == nil && !info.IsDir() {
		dir = from(top, strings.TrimPrefix(in.read(dir), "gitdir: "))
	}
	for _, own := range in.folders("repository", dir) {
		dirs := []string{own}
		if common := in.read(filepath.Join(own, "commondir")); common != "" {
			dirs = append(dirs, in.folders("repository", from(own, common))...)
		}
		for _, dir := range dirs {
			in.links(dir)
			in.objects(filepath.Join(dir, "objects"))
			for table := range strings.SplitSeq(in.read(filepath.Join(dir, "reftable", "tables.list")), "\n") {
				in.reaches(filepath.Join(dir, "reftable") + "/" + table)
			}
			in.settings(ctx, filepath.Join(dir, "config"))
			in.settings(ctx, filepath.Join(dir, "config.worktree"))
		}
	}
	if in.failure != nil {
		return problem.New("not running git in %s: %v", top, in.failure).Kind(ErrRefused).
			Hint("if the repository is a stranger's, clone it instead; " +
				"if the share is yours, put its path in any environment variable")
	}
	return nil
}

// from returns where a path leads from a folder. It cleans nothing, since ".." may follow a link.
func from(dir, path string) string {
	switch {
	case filepath.VolumeName(path) != "", strings.HasPrefix(strings.ReplaceAll(path, `\`, "/"), "//"),
		strings.HasPrefix(strings.ReplaceAll(path, `\`, "/"), "/??/"):
		return path
	case path != "" && os.IsPathSeparator(path[0]):
		return filepath.VolumeName(dir) + path
	}
	return strings.TrimSuffix(dir, string(filepath.Separator)) + string(filepath.Separator) + path
}

func (in *inspection) refuse(format string, args ...any) {
	in.failure = cmp.Or(in.failure, fmt.Errorf(format, args...))
}

func (in *inspection) reaches(path string) bool {
	if strings.Contains(path, "\x00") { // where git would end it
		in.refuse("%.200q is not a path", path)
	} else if in.failure == nil {
		in.failure = localfs.CheckReach(path)
	}
	return in.failure == nil
}

// isNew reports whether a job is still to be done at a path.
func (in *inspection) isNew(job, path string) bool {
	const maxJobs = 200_000
	key := job + " " + path
	wasSeen := in.seen[key]
	if in.seen[key] = true; len(in.seen) > maxJobs {
		in.refuse("it has too many folders to check")
	}
	return !wasSeen && in.failure == nil
}

// read returns a file's text without the line ends at its end, or "" if there is no file.
func (in *inspection) read(file string) string {
	if !in.reaches(file) {
		return ""
	}
	if info, err := localfs.Stat(file); err != nil || info.IsDir() {
		return ""
	} else if !info.Mode().IsRegular() {
		in.refuse("%.200q is not an ordinary file", file)
		return ""
	}
	data, err := localfs.ReadFile(file)
	in.failure = err
	return strings.TrimRight(string(data), "\r\n")
}

// folders returns those that a path may mean and that are new for a job. Windows drops "link\.." as text, and git may
// follow the link first.
func (in *inspection) folders(job, path string) (found []string) {
	if !in.reaches(path) {
		return nil
	}
	for _, spelling := range slices.Compact([]string{path, filepath.Clean(path)}) {
		resolved, _ := localfs.EvalSymlinks(spelling)
		dir := cmp.Or(resolved, filepath.Clean(spelling))
		if info, err := localfs.Stat(dir); err == nil && info.IsDir() && in.isNew(job, dir) {
			found = append(found, dir)
		}
	}
	return found
}

// links follows each link below a folder. A ref's name can lead git to any of them.
func (in *inspection) links(dir string) {
	entries, err := localfs.ReadDir(dir)
	in.failure = cmp.Or(in.failure, err)
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case entry.Type()&(fs.ModeSymlink|fs.ModeIrregular) != 0:
			for _, target := range in.folders("links", path) {
				in.links(target)
			}
		case entry.IsDir() && in.isNew("links", path):
			in.links(path)
		}
	}
}

// objects follows the stores that a store of objects borrows from.
func (in *inspection) objects(store string) {
	for _, dir := range in.folders("objects", store) {
		if in.isNew("links", dir) {
			in.links(dir)
		}
		for line := range strings.SplitSeq(in.read(filepath.Join(dir, "info", "alternates")), "\n") {
			if strings.HasPrefix(line, `"`) {
				unquoted, err := strconv.Unquote(line)
				if err != nil {
					in.refuse("%.200q is not a path", line)
				}
				line = unquoted
			}
			if line != "" && line[0] != '#' {
				in.objects(from(dir, line))
			}
		}
	}
}

// settings follows the paths that git looks at while it reads a file of settings, under any condition.
func (in *inspection) settings(ctx context.Context, file string) {
	if in.read(file) == "" || !in.isNew("settings", filepath.Clean(file)) {
		return
	}
	// In a repository that doesn't exist, git reads only the file and the user's own settings.
	list, err := run(ctx, in.git, noFetchEnv, "--git-dir="+filepath.Join(file, "none"),
		"config", "--file", file, "--no-includes", "--null", "--list")
	if err != nil {
		in.refuse("git can't read %.200q", file)
	}
	for entry := range strings.SplitSeq(list, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		value, isOptional := strings.CutPrefix(value, ":(optional)") // git looks whether such a file exists
		isIncluded := key == "include.path" || strings.HasPrefix(key, "includeif.") && strings.HasSuffix(key, ".path")
		if rest, isInHome := strings.CutPrefix(value, "~/"); isInHome {
			value = cmp.Or(os.Getenv("HOME"), os.Getenv("USERPROFILE")) + "/" + rest
		}
		switch {
		case key == "extensions.refstorage" && strings.Contains(value, ":"),
			(isIncluded || isOptional) && (strings.HasPrefix(value, "~") || strings.HasPrefix(value, "%(")):
			in.refuse("mcpcage can't tell where %.200q leads", value)
		case isIncluded:
			dir, _ := filepath.Split(file)
			in.settings(ctx, from(dir, value))
		case isOptional:
			in.reaches(from(in.top, value))
		}
	}
}
