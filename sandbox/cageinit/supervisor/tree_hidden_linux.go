package supervisor

import (
	"errors"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A cage with a [Tree] has the host's /proc and /dev/pts, of which it may see only its own share.

const terminalFolder = "/dev/pts/"

// isHidden reports whether a path belongs to a process or a terminal outside the cage. Numbers are reused, so it must
// be asked after the file has been opened.
func (c *call) isHidden(name string) bool {
	if c.tree == nil {
		return false
	}
	if strings.HasPrefix(name, terminalFolder) {
		return !c.terminals.has(name)
	}
	if rest, isSetting := strings.CutPrefix(name, "/proc/sys/net/"); isSetting && !c.seesNetwork {
		// These name the host's interfaces, and root may read keys in them.
		rest += "/"
		return strings.Contains(rest, "/conf/") || strings.Contains(rest, "/neigh/") || strings.HasSuffix(rest, "_key/")
	}
	number := processIn(name)
	if number == "" {
		return false
	}
	pid, _ := strconv.Atoi(number)
	isOfNetwork := strings.Contains(name+"/", "/net/") && !strings.HasSuffix(name, "/ns/net") && !c.seesNetwork
	return isOfNetwork || pid != int(c.thread) && !isCaged(pid) && !isOwnProcess(name)
}

// terminals holds a descriptor of each pseudoterminal that the cage has made, by its path.
type terminals map[string]int

// has is false once the terminal is closed, since the next program to make one gets its number.
func (t terminals) has(name string) bool {
	var stat unix.Stat_t
	fd, isKnown := t[name]
	return isKnown && unix.Fstat(fd, &stat) == nil && stat.Nlink > 0
}

// note takes the outcome of opening /dev/ptmx.
func (t terminals) note(outcome error) {
	master, isOpen := errors.AsType[opened](outcome)
	if t == nil || !isOpen {
		return
	}
	for name, fd := range t {
		if !t.has(name) {
			_ = unix.Close(fd)
			delete(t, name)
		}
	}
	if number, err := unix.IoctlGetUint32(master.fd, unix.TIOCGPTN); err == nil {
		name := terminalFolder + strconv.Itoa(int(number))
		if fd, err := openExactly(name, unix.O_PATH, 0); err == nil {
			t[name] = fd
		}
	}
}
