package grant

import (
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// hideProc covers each /proc that is mounted in a grant, as in a chroot. It would show the user's other programs, and
// lead to their files. One that is mounted later doesn't reach the cage.
func (v *view) hideProc() error {
	mounts, _ := localfs.ReadFile("/proc/self/mountinfo") // only Linux has either
	for line := range strings.Lines(string(mounts)) {
		if !strings.Contains(line, " - proc ") {
			continue
		}
		point := localfs.MountPoint(line)
		for path := range v.named {
			if Within(path, point) {
				return problem.New("%q can't be granted: it is a part of a mounted /proc", path).
					Hint("grant the folders that the server needs")
			}
		}
		v.hide(point)
	}
	return nil
}
