package lack

import (
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// isDocument reports whether a path is in the user's home, and outside the hidden entries where programs keep settings.
func isDocument(path string) bool {
	inHome, isInHome := strings.CutPrefix(path, sandbox.Home()+string(filepath.Separator))
	return isInHome && sandbox.Home() != "" && !strings.HasPrefix(inHome, ".")
}

// weighPrivate counts only a file that the user would look for, as in ~/Downloads. A file at the top of the home is
// more often the server's own, and so is one in a folder that programs fill.
func (j *Judge) weighPrivate(path string, inCall bool) Weight {
	isOwn := hasPart(dispensable, strings.TrimPrefix(path, sandbox.Home())) ||
		folderAmong([]string{"~/go", "~/snap", "~/Library", "~/node_modules", "~/tmp"}, path) != ""
	if inCall && j.code != Image && isDocument(filepath.Dir(path)) && !isOwn {
		return Major
	}
	return Noise
}

func isRegular(path string) bool {
	info, err := localfs.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

// usesOwnCopy reports whether a file in the cage's home took the place of the user's file at path.
func (j *Judge) usesOwnCopy(b supervisor.Block, path string) bool {
	isUsed := b.Kind == supervisor.OwnCopy || b.Kind == supervisor.Private && isDocument(path)
	return isUsed && path != "" && j.code != Image && grant.Within(b.Name, grant.CageHome) &&
		!j.conceals(path) && isRegular(path)
}
