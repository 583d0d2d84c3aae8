package canary

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/cgroup"
)

// checkFromOutside adds to missing the layers that show only from the host. The last of them takes closing the cage.
func (s *Scene) checkFromOutside(c Cage, missing map[Layer]string) (unknown []Layer) {
	pid := s.find(roleCanaries)
	if pid == 0 { // it runs in a virtual machine, or mcpcage in a container
		return []Layer{MemoryLimit, PidsLimit, Lifetime}
	}
	lacking := cgroup.Lacking(pid, cgroup.Limits{Memory: c.Memory, Pids: c.Pids})
	if slices.Contains(c.Layers, MemoryLimit) && slices.Contains(lacking, "memory") {
		missing[MemoryLimit] = fmt.Sprintf("the cage may use more than %d bytes", c.Memory)
	}
	if slices.Contains(c.Layers, PidsLimit) && slices.Contains(lacking, "pids") && maxProcesses(pid) > uint64(c.Pids) {
		missing[PidsLimit] = fmt.Sprintf("the cage may have more than %d", c.Pids)
	}
	if !slices.Contains(c.Layers, Lifetime) {
		return nil
	}
	if s.find(roleChild) == 0 {
		return []Layer{Lifetime}
	}
	killInit(pid)
	_ = c.Close()
	for deadline := time.Now().Add(childLifetime / 3); s.find(roleChild) != 0; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			missing[Lifetime] = "a process outlived the cage"
			break
		}
	}
	return nil
}

// killInit gives the cage the worst end, in which init can do nothing. Init is the parent of the canaries.
func killInit(canaries int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", canaries))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var parent int
	_, _ = fmt.Sscan(rest, &parent)
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent))
	if strings.Contains(string(line), "\x00"+cageinit.Command+"\x00") {
		_ = unix.Kill(parent, unix.SIGKILL)
	}
}

// find returns the ID of the process that plays a role in this Scene, or 0.
func (s *Scene) find(role string) int {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range slices.Backward(entries) {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/cmdline")
		if strings.HasSuffix(string(line), strings.Join([]string{Command, role, s.name, ""}, "\x00")) {
			return pid
		}
	}
	return 0
}

// maxProcesses returns a process's RLIMIT_NPROC, which stands in for a cgroup.
func maxProcesses(pid int) uint64 {
	limit := unix.Rlimit{Max: unix.RLIM_INFINITY}
	_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, nil, &limit)
	return limit.Max
}
