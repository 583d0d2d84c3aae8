package taint

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
)

// findClient passes over cmd.exe, through which a client may start each of its servers.
func findClient() Process {
	const maxWrappers = 8 // a number that was reused can make the parents a loop
	pid := os.Getppid()
	name, parent := lookUp(pid)
	for i := 0; i < maxWrappers && strings.EqualFold(name, "cmd.exe") && parent != 0; i++ {
		pid = parent
		name, parent = lookUp(pid)
	}
	started, _ := startOf(pid)
	return Process{PID: pid, Name: name, Started: started}
}

func lookUp(pid int) (name string, parent int) {
	all, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return "", 0
	}
	defer func() { _ = windows.CloseHandle(all) }()
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(all, &entry); err == nil; err = windows.Process32Next(all, &entry) {
		if int(entry.ProcessID) == pid {
			return windows.UTF16ToString(entry.ExeFile[:]), int(entry.ParentProcessID)
		}
	}
	return "", 0
}

func startOf(pid int) (string, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return "", err
	}
	defer func() { _ = windows.CloseHandle(process) }()
	var created, unused windows.Filetime
	if err := windows.GetProcessTimes(process, &created, &unused, &unused, &unused); err != nil {
		return "", err
	}
	return fmt.Sprint(created.Nanoseconds()), nil
}

func scope() string { return "" }

func (p Process) gone() bool {
	started, err := startOf(p.PID)
	isReused := started != "" && p.Started != "" && started != p.Started
	return p.PID > 0 && (errors.Is(err, windows.ERROR_INVALID_PARAMETER) || isReused)
}
