package supervisor

import (
	"path"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Git calls lstat on every file of a repository and lists every folder, and can't afford to be stopped for that.
// A filter sees neither a call's path nor its program, but it does see the address that the call comes from. The kernel
// maps the C library far lower than usual for a program that starts with no limit on its stack, so git is started so.
// Only reports depend on this, and no refusal.

// unlessFromGit stops a call, unless the high half of its address is in that lower range.
func unlessFromGit() instructions {
	const addressOffset, first, last = 8, 0x400, 0x4fff
	return instructions{
		bpf.LoadAbsolute{Off: addressOffset + 4, Size: 4},
		when(bpf.JumpLessThan, first), notify, when(bpf.JumpGreaterThan, last), notify, allow,
	}
}

// maxStarting bounds the processes whose limit is yet to be restored.
const maxStarting = 1000

// markGit takes a call that runs a program.
func (s *Supervisor) markGit(c *call, program string) {
	w := &s.watcher
	var old unix.Rlimit
	if w.Walks || s.tree != nil || path.Base(program) != "git" || s.lacks(program) || len(w.stacks) >= maxStarting ||
		unix.Prlimit(int(c.thread), unix.RLIMIT_STACK, nil, &old) != nil || old.Max != unix.RLIM_INFINITY {
		return
	}
	if unix.Prlimit(int(c.thread), unix.RLIMIT_STACK, &unix.Rlimit{Cur: old.Max, Max: old.Max}, nil) == nil {
		w.stacks[c.thread] = old
	}
}

// restoreStack takes every call. Git's first is its loader's, so git and its children run with the usual limit.
func (w *watcher) restoreStack(c *call) {
	if old, isMarked := w.stacks[c.thread]; isMarked {
		delete(w.stacks, c.thread)
		_ = unix.Prlimit(int(c.thread), unix.RLIMIT_STACK, &old, nil) // the caller may have been killed
	}
}
