package cageinit

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// OwnSession keeps a child from getting its parent's Ctrl-C, and from opening a window.
func OwnSession() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW}
}

// job holds init and all that it starts. Only init has the handle, so Windows ends them all when init ends.
var job windows.Handle

func holdDescendants() (err error) {
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	job, err = windows.CreateJobObject(nil, nil)
	if err == nil {
		_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
			uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	}
	if err == nil {
		err = windows.AssignProcessToJobObject(job, windows.CurrentProcess())
	}
	return os.NewSyscallError("making a job for the program", err)
}

// startProcess quotes a batch file's arguments for cmd.exe, which would otherwise run what follows an & in one.
func startProcess(path string, args []string, attr *os.ProcAttr) (*os.Process, error) {
	extension := filepath.Ext(strings.TrimRight(path, ". ")) // Windows ignores those at the end
	if !slices.Contains([]string{".cmd", ".bat"}, strings.ToLower(extension)) {
		return os.StartProcess(path, args, attr)
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return nil, err
	}
	var words []string
	for i, word := range slices.Concat([]string{path}, args[1:]) {
		if strings.ContainsAny(word, "\"%\r\n") {
			return nil, fmt.Errorf("a batch file can't be given argument %d, which has a quote, a %% or a line break", i)
		}
		if word == "" || strings.ContainsAny(word, " \t&|<>^(),;=") {
			word = `"` + word + word[len(strings.TrimRight(word, `\`)):] + `"`
		}
		words = append(words, word)
	}
	attr.Sys.CmdLine = `cmd.exe /d /v:off /s /c "` + strings.Join(words, " ") + `"`
	return os.StartProcess(filepath.Join(system, "cmd.exe"), nil, attr)
}

func inherited(fd int) *os.File { return os.NewFile(uintptr(fd), "descriptor") }

func wait(program *os.Process) Report {
	switch state, err := program.Wait(); {
	case err != nil:
		return Report{Failure: err.Error(), Code: 1}
	case !state.Success():
		return Report{Failure: state.String(), Code: state.ExitCode()}
	}
	return Report{}
}

func terminate(program *os.Process) { _ = program.Kill() }

// killAll ends the job's other processes now, since one of them may hold the program's output open.
func killAll(*os.Process) {
	for deadline := time.Now().Add(Grace); time.Now().Before(deadline); {
		var list struct {
			assigned, listed uint32
			pids             [1024]uintptr
		}
		_ = windows.QueryInformationJobObject(job, windows.JobObjectBasicProcessIdList,
			uintptr(unsafe.Pointer(&list)), uint32(unsafe.Sizeof(list)), nil) // a list that is cut short will do
		if list.listed <= 1 {
			return
		}
		for _, pid := range list.pids[:list.listed] {
			if int(pid) != os.Getpid() {
				kill(uint32(pid))
			}
		}
	}
}

func kill(pid uint32) {
	process, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.SYNCHRONIZE, false, pid)
	if err != nil {
		return
	}
	if windows.TerminateProcess(process, 1) == nil {
		_, _ = windows.WaitForSingleObject(process, uint32(Grace.Milliseconds()))
	}
	_ = windows.CloseHandle(process)
}

// Identify fails, since no cage runs on this kernel.
func Identify(string) (Identity, error) { return Identity{}, errors.ErrUnsupported }
