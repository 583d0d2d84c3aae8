//go:build unix

package grant

import (
	"os"
	"syscall"
)

// canEnter reports whether a caged server can look inside dir. Root can always
// do so on the host, but in the cage it has only what the mode bits give it.
func canEnter(dir string) bool {
	var st syscall.Stat_t
	switch {
	case syscall.Stat(dir+"/.", &st) != nil:
		return false
	case os.Geteuid() != 0:
		return true
	case st.Uid == 0:
		return st.Mode&0o100 != 0
	case int(st.Gid) == os.Getegid():
		return st.Mode&0o010 != 0
	}
	return st.Mode&0o001 != 0
}

func checkSpelling(_, _ string) error { return nil }

func windowsPlaces() []place { return nil }
