package supervisor

import (
	"bytes"
	"path"
	"runtime"
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// In a cage with a [Tree], the supervisor must answer most of git's calls, since the kernel would look on the host.
// But in a large repository, threads of git first check each tracked file by its relative path, which the kernel gets
// right, and git's main thread then looks again at each that seems to have changed. So those threads may ask the
// kernel. That tells a hostile program nothing that a stat with AT_EMPTY_PATH doesn't.
//
// As for [unlessFromGit], the filter knows them by addresses. With a stack limit that nobody else has, amd64 puts the
// C library and the threads' stacks in a range of their own. The main thread's stack stays where it was.
const preloadingStack, firstPreloading, lastPreloading = 0x3000 << 32, 0x3f00, 0x4fff

// preloadingCommands are those of git that check every file, and have no other thread that looks for one.
var preloadingCommands = []string{"status", "diff", "diff-files", "diff-index", "add", "commit"}

// addPreloading lets those threads' lstat through. Any other goes on to the next rules.
func addPreloading(add func(name string, body ...bpf.Instruction)) {
	if runtime.GOARCH != "amd64" {
		return
	}
	const addressOffset = 8
	ifInRange := func(offset uint32, then ...bpf.Instruction) instructions {
		return append(instructions{
			bpf.LoadAbsolute{Off: offset + 4, Size: 4},
			bpf.JumpIf{Cond: bpf.JumpLessThan, Val: firstPreloading, SkipTrue: uint8(len(then) + 1)},
			bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: lastPreloading, SkipTrue: uint8(len(then))},
		}, then...)
	}
	rule := func(name string, buffer uint32, verdict ...bpf.Instruction) {
		body := ifInRange(addressOffset, ifInRange(argumentsOffset+8*buffer, verdict...)...)
		add(name, append(body, bpf.LoadAbsolute{Off: numberOffset, Size: 4})...)
	}
	rule("lstat", 1, allow)
	rule("newfstatat", 2, argument(3), when(bpf.JumpEqual, unix.AT_SYMLINK_NOFOLLOW), allow)
}

// markPreloading takes an execve that the kernel is about to go on with.
func (s *Supervisor) markPreloading(c *call, program *file) {
	const usualStack = 8 << 20
	thread := int(c.thread)
	if runtime.GOARCH != "amd64" || path.Base(program.path) != "git" || len(s.watcher.stacks) >= maxStarting ||
		!c.startsPreloading() || !s.hasLoader(program) || !c.isOwn(thread) {
		return
	}
	// A caller that is killed may leave its number to one of the user's processes. Neither limit would harm that.
	var old unix.Rlimit
	if unix.Prlimit(thread, unix.RLIMIT_STACK, nil, &old) != nil || old.Cur < usualStack || !s.isWaiting(c) ||
		unix.Prlimit(thread, unix.RLIMIT_STACK, &unix.Rlimit{Cur: preloadingStack, Max: old.Max}, &old) != nil {
		return
	}
	s.watcher.stacks[c.thread] = old
	if !s.isWaiting(c) {
		s.watcher.restoreStack(c)
	}
}

// startsPreloading reads the arguments of an execve as git's.
func (c *call) startsPreloading() bool {
	const maxOptions = 64
	addresses, _ := c.readPointers(c.arguments[1])
	words := make([]string, min(len(addresses), maxOptions))
	for i := range words {
		words[i], _ = c.readString(addresses[i])
	}
	command, _ := splitGitArguments(words)
	return slices.Contains(preloadingCommands, command)
}

// hasLoader is false for a static program, which would size its threads' stacks before the limit is restored.
func (s *Supervisor) hasLoader(program *file) bool {
	fd, err := s.reopenFile(program, unix.O_RDONLY)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(fd) }()
	start := make([]byte, 4096)
	n, _ := unix.Read(fd, start)
	return bytes.Contains(start[:max(n, 0)], []byte("/ld-"))
}
