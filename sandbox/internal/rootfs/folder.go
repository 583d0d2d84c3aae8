package rootfs

import (
	"archive/tar"
	"os"
	"path/filepath"
)

// HasFolder reports whether the image stored in dir has a folder at a resolved path. It reads only the headers.
func HasFolder(dir, name string) bool {
	f, err := os.Open(filepath.Join(dir, archiveName))
	if err != nil {
		return false
	}
	defer f.Close()
	for archive := tar.NewReader(f); ; {
		h, err := archive.Next()
		if err != nil || "/"+h.Name == name+"/" {
			return err == nil
		}
	}
}
