package guarded

import (
	"os"
	"time"
)

func folderChanged(name string) (changed time.Time, isFolder bool) {
	info, err := os.Lstat(name)
	if err != nil {
		return changed, false
	}
	return info.ModTime(), info.IsDir()
}

func openFolder(name string) (*os.File, error) { return os.Open(name) }
