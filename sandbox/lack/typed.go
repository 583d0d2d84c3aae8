package lack

import (
	"path/filepath"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// The flags from this file grant sensitive paths, so they are only for a person to type. Each path comes from a list
// here, never from the server.

// Clients keep conversations and plans in these places of the home, apart from their sign-ins and settings.
var histories = []string{
	".claude/projects", ".claude/plans", ".claude/todos", ".claude/history.jsonl",
	".codex/sessions", ".codex/history.jsonl",
}

// historyFlags returns the flags to read the part of a client's history that the server looked for, or "".
func (j *Judge) historyFlags(l Lack) string {
	for _, name := range histories {
		path := filepath.Join(sandbox.Home(), name)
		if l.isRead() && grant.Within(l.Path, path) && exists(path) && isAsSpelled(path) {
			return Grant{Path: path}.Flag() + " --allow-sensitive-mount"
		}
	}
	return ""
}

// agentsFlags returns the flags to write the project's .agents, where some servers keep their data, or "".
// A server that goes for what clients load from there gets none.
func (j *Judge) agentsFlags(l Lack) string {
	folder := filepath.Join(j.project, ".agents")
	isLoaded := hasPart([]string{"skills", "plugins"}, l.Path[min(len(folder), len(l.Path)):])
	if l.isRead() || !grant.Within(l.Path, folder) || isLoaded || !isAsSpelled(folder) {
		return ""
	}
	return Grant{Path: folder + "/", Write: true}.Flag() + " --allow-sensitive-mount" // the slash has it created
}

// isAsSpelled reports whether a path can be a part of a command, and is no symlink to another place.
func isAsSpelled(path string) bool {
	info, err := localfs.Lstat(path)
	return isPlain(path) && (err != nil || info.IsDir() || info.Mode().IsRegular())
}
