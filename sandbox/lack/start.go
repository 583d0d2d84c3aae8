package lack

import (
	"path/filepath"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
)

// NeededToStart returns what a server that failed to start may have failed for, if the lack can be that.
// For a file in a tool's folder of the home, that is the folder: the server stopped at the first file that it missed.
func (j *Judge) NeededToStart(l Lack) (Lack, bool) {
	isMajor := j.Weigh(l, false) == Major || l.Kind == OwnFiles
	if l.Kind != supervisor.Missing || j.InProject(l) || j.IsSensitive(l) {
		return l, isMajor
	}
	if isFolder(l.Path) {
		return l, isMajor || isToolsFolder(l.Path)
	}
	if folder := filepath.Dir(l.Path); isToolsFolder(folder) && !j.isSensitive(folder, false) {
		l.Path = folder
	}
	return l, isMajor
}

// isToolsFolder is true of ~/.tool and ~/.config/tool, but not of a folder that many tools share.
func isToolsFolder(path string) bool {
	dir, name := filepath.Dir(path), filepath.Base(path)
	return dir == filepath.Join(sandbox.Home(), ".config") ||
		dir == sandbox.Home() && name[0] == '.' && !matches([]string{".cache", ".config", ".local"}, name)
}
