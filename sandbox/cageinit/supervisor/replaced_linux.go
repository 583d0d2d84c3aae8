package supervisor

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// When the host moves or replaces a granted file or folder, the cage's mount goes on showing the old one, until the
// next call starts a new cage. A write in between would be lost, so it fails.
type mountRoots struct {
	atStart, now map[string]string // where on its file system each mount lies, by its path in the cage
	read         time.Time
	// sources takes their place in a cage with a [Tree]. It has a descriptor of each grant as it was at the start,
	// which also keeps its number from passing to a new file, as a mount would.
	sources map[string]int
}

func newMountRoots(c Config) mountRoots {
	if c.Tree == nil {
		return mountRoots{atStart: readMountRoots()}
	}
	m := mountRoots{sources: map[string]int{}}
	for _, a := range c.Areas {
		if _, isHeld := m.sources[a.Source]; a.Source != "" && !isHeld {
			m.sources[a.Source], _ = openExactly(a.Source, unix.O_PATH, 0) // or else it counts as replaced
		}
	}
	return m
}

func readMountRoots() map[string]string {
	roots := map[string]string{}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	for line := range strings.Lines(string(mounts)) {
		if fields := strings.SplitN(line, " ", 6); len(fields) == 6 {
			roots[fields[4]] = fields[3]
		}
	}
	return roots
}

var mountEscapes = strings.NewReplacer(" ", `\040`, "\t", `\011`, "\n", `\012`, `\`, `\134`)

func (m *mountRoots) isReplaced(a *Area) bool {
	// In a stream of writes to a folder, one in this time pays for the look.
	const interval = 2 * time.Millisecond
	if a == nil || a.Source == "" {
		return false
	}
	if m.sources != nil {
		var then, now unix.Stat_t
		return unix.Fstat(m.sources[a.Source], &then) != nil || unix.Lstat(a.Source, &now) != nil ||
			then.Dev != now.Dev || then.Ino != now.Ino
	}
	if a.IsFile || time.Since(m.read) > interval {
		m.now, m.read = readMountRoots(), time.Now()
	}
	point := mountEscapes.Replace(a.Path)
	return m.now[point] != m.atStart[point]
}
