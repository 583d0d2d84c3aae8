package lack

import (
	"path/filepath"
	"strings"
)

// Git changes these entries of .git to stage, commit and branch. None holds a command that git would run.
var gitRecords = []string{"objects", "refs", "logs", "packed-refs*", "index*", "*HEAD*", "COMMIT_EDITMSG"}

// gitFlags returns the flags that let git change the project's repository, if the lack is such a change, or else "".
// That folder is sensitive, so they are only for a person to type.
func (j *Judge) gitFlags(l Lack) string {
	repository := filepath.Join(j.project, ".git")
	below, isInside := strings.CutPrefix(l.Path, repository+string(filepath.Separator))
	entry, _, _ := strings.Cut(filepath.ToSlash(below), "/")
	if !isInside || l.isRead() || !matches(gitRecords, entry) || !isPlain(repository) {
		return ""
	}
	return Grant{Path: repository, Write: true}.Flag() + " --allow-sensitive-mount"
}
