package rootfs

import (
	"bytes"
	"os"
	"runtime"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// linkMark starts a file that stands for a symlink on Windows, where only an administrator can make a real one.
const linkMark = "mcpcage symlink to "

// Symlink makes a link in a folder of packages. On Windows it works only once [Export] has put that folder in an image.
func Symlink(target, path string) error {
	if runtime.GOOS != "windows" {
		return os.Symlink(target, path)
	}
	return os.WriteFile(path, []byte(linkMark+target), 0o644)
}

// standsFor returns the target of such a file, or "" for any other.
func standsFor(path string) string {
	const maxSize = 256
	if runtime.GOOS != "windows" {
		return ""
	}
	if target, isLink := bytes.CutPrefix(grant.ReadSmall(path, maxSize), []byte(linkMark)); isLink {
		return string(target)
	}
	return ""
}
