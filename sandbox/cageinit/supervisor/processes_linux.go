package supervisor

import (
	"bytes"
	"os"
	"strconv"
)

// With no PID namespace, the cage's processes are the descendants of this one, which adopts their orphans.

// lineage returns the parent and the process group of a process or thread, or zeros if there is none.
func lineage(pid int) (parent, group int) {
	// The line is "pid (name) state parent group ...", and the name may hold anything.
	stat, _ := (&call{notice: notice{thread: uint32(pid)}}).readProc("stat")
	if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 2 {
		parent, _ = strconv.Atoi(string(fields[1]))
		group, _ = strconv.Atoi(string(fields[2]))
	}
	return parent, group
}

// isCaged reports whether a process or thread is one of the cage's. Init is not.
func isCaged(pid int) bool {
	parentOf := func(pid int) int {
		parent, _ := lineage(pid)
		return parent
	}
	if descends(pid, parentOf) {
		return true
	}
	return descends(pid, parentOf) // an ancestor that ended during the first walk broke the chain
}

// descends asks twice for each parent. If an ancestor had ended, and a caged process had got its number, the child
// would have another parent the second time.
func descends(pid int, parentOf func(int) int) bool {
	const maxDepth = 1 << 12 // numbers that are reused during the walk could make a loop
	for self, child, depth := os.Getpid(), 0, 0; pid > 0 && depth < maxDepth; depth++ {
		parent := parentOf(pid)
		if child != 0 && parentOf(child) != pid {
			return false
		} else if parent == self {
			return true
		}
		child, pid = pid, parent
	}
	return false
}

// cagedProcesses returns the process group of each of the cage's processes.
func cagedProcesses() map[int]int {
	parents, groups := map[int]int{}, map[int]int{}
	for _, name := range namesIn("/proc") {
		if pid, err := strconv.Atoi(name); err == nil {
			parents[pid], groups[pid] = lineage(pid)
		}
	}
	for pid := range groups {
		if !descends(pid, func(pid int) int { return parents[pid] }) {
			delete(groups, pid)
		}
	}
	return groups
}

func namesIn(folder string) []string {
	f, err := os.Open(folder)
	if err != nil {
		return nil
	}
	defer f.Close()
	names, _ := f.Readdirnames(0)
	return names
}
