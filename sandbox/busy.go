package sandbox

import (
	"strconv"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// ProcessorTime returns how long the cage's processes have computed. It is 0 except on Linux, and leaves out those that
// Docker runs.
func (p *Process) ProcessorTime() time.Duration {
	const maxProcesses, tick = 1000, 10 * time.Millisecond
	var total time.Duration
	ids := []string{strconv.Itoa(p.command.Cmd.Process.Pid)}
	for i := 0; i < len(ids) && i < maxProcesses; i++ { // ids grows
		stat, _ := localfs.ReadFile("/proc/" + ids[i] + "/stat") // the process may have ended
		fields := strings.Fields(string(stat)[strings.LastIndexByte(string(stat), ')')+1:])
		if len(fields) < 15 {
			continue
		}
		for _, field := range fields[11:15] { // utime, stime, cutime and cstime
			ticks, _ := strconv.Atoi(field)
			total += time.Duration(ticks) * tick
		}
		lists, _ := localfs.Glob("/proc/" + ids[i] + "/task/*/children")
		for _, list := range lists {
			children, _ := localfs.ReadFile(list)
			ids = append(ids, strings.Fields(string(children))...)
		}
	}
	return total
}
