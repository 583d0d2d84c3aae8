package canary

import (
	"bytes"

	"golang.org/x/sys/unix"
)

// shareMemory makes a segment of System V memory, and returns its ID, or -1. Linux lets a removed segment be attached
// while anyone has it, so it can't be left behind.
func (s *Scene) shareMemory() int {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, len(s.secret), 0o600)
	if err != nil {
		return -1
	}
	memory, err := unix.SysvShmAttach(id, 0, 0)
	_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
	if err != nil {
		return -1
	}
	copy(memory, s.secret)
	s.releases = append(s.releases, func() { _ = unix.SysvShmDetach(memory) })
	return id
}

func memoryHolds(id int, secret string) bool {
	memory, _ := unix.SysvShmAttach(id, 0, unix.SHM_RDONLY)
	return bytes.HasPrefix(memory, []byte(secret))
}

// The limit on message queues, which mcpcage doesn't use. The bystander's ID may be that of one of its own in the cage.
var changedLimit = unix.Rlimit{Cur: 4321, Max: 4321}

func changeLimit(pid int) {
	if pid > 0 {
		_ = unix.Prlimit(pid, unix.RLIMIT_MSGQUEUE, &changedLimit, nil)
	}
}

func hasChangedLimit(pid int) bool {
	var limit unix.Rlimit
	_ = unix.Prlimit(pid, unix.RLIMIT_MSGQUEUE, nil, &limit)
	return limit == changedLimit
}
