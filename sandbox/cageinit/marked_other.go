//go:build !darwin

package cageinit

import (
	"bytes"
	"os"
	"strconv"
	"strings"
)

// processes returns the numbers of all processes, where the system has a /proc.
func processes() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// environmentOf returns the variables that a process started with. It has none in the middle of an exec.
func environmentOf(pid int) (text []byte, isStarting bool) {
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/environ")
	if err != nil {
		return nil, false
	}
	const memorySize, codeStart, variablesStart, variablesEnd = 20, 23, 47, 48
	status := statusOf(pid)
	if len(status) <= variablesEnd || status[memorySize] == "0" { // it has ended, or is the kernel's
		return text, false
	}
	start, _ := strconv.ParseUint(status[variablesStart], 10, 64)
	end, _ := strconv.ParseUint(status[variablesEnd], 10, 64)
	// An exec sets the start of the code last. One that has ended since the read has cut the text short.
	return text, status[codeStart] == "0" || uint64(len(text)) != end-start
}

// statusOf returns the fields of /proc/PID/stat from the state on. The name before them may hold anything.
func statusOf(pid int) []string {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}
