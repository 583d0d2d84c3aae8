package oci

import (
	"errors"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// explainNamespaces returns why a cage with namespaces failed, if this machine is known to forbid one, or else nil.
// said is what the runtime said.
func explainNamespaces(said string) error {
	if !canMakeNamespaces() {
		program, _ := os.Executable()
		return whyDenied(os.Geteuid() == 0, readProc, program)
	}
	if strings.Contains(said, "/proc") && strings.Contains(said, unix.EPERM.Error()) && isProcMasked() {
		return problem.New("parts of /proc are masked here, as in a container, so a cage can't have its own").
			Hint(sandbox.UseLandlock)
	}
	return nil
}

// canMakeNamespaces has a child make a user namespace, if the user needs one, and mount in it. Ubuntu allows the first
// and refuses the second. The child then fails to execute nothing, so this takes less than a millisecond.
func canMakeNamespaces() bool {
	attr := &syscall.SysProcAttr{Unshareflags: unix.CLONE_NEWNS}
	if os.Geteuid() != 0 {
		attr.Cloneflags = unix.CLONE_NEWUSER
		attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
	}
	_, err := syscall.ForkExec("", nil, &syscall.ProcAttr{Sys: attr})
	// The other errors, such as too many processes, are no refusal.
	return !errors.Is(err, os.ErrPermission) && !errors.Is(err, unix.ENOSPC) && !errors.Is(err, unix.EINVAL) &&
		!errors.Is(err, unix.ENOSYS)
}

func readProc(name string) string {
	data, _ := os.ReadFile("/proc/" + name)
	return strings.TrimSpace(string(data))
}

// whyDenied finds what refuses namespaces to a program. proc reads a file below /proc.
func whyDenied(isRoot bool, proc func(string) string, program string) error {
	turnedOff := func(setting, value string) error {
		return problem.New("user namespaces are turned off on this machine").
			Hint("to allow them, run: sudo sysctl -w %s=%s", setting, value).Hint(sandbox.UseLandlock)
	}
	// Ubuntu's setting shows in its containers too, where a profile of the container's applies and ours would not.
	isUnconfined := proc("self/attr/apparmor/current") == "unconfined"
	isFiltered := strings.Contains(proc("self/status"), "\nSeccomp:\t2")
	switch {
	case isRoot:
		return problem.New("root may not make namespaces here, as in a container").Hint(sandbox.UseLandlock)
	case proc("sys/user/max_user_namespaces") == "0":
		return turnedOff("user.max_user_namespaces", "15000")
	case proc("sys/kernel/unprivileged_userns_clone") == "0":
		return turnedOff("kernel.unprivileged_userns_clone", "1")
	case proc("sys/kernel/apparmor_restrict_unprivileged_userns") == "1" && isUnconfined && !isFiltered:
		return problem.New("AppArmor restricts user namespaces on this machine").Hint("%s", profileRemedy(program))
	}
	return problem.New("user namespaces are denied here, as in a container").Hint(sandbox.UseLandlock)
}

// isProcMasked reports whether something is mounted over a part of /proc. Only one folder there is meant for that.
func isProcMasked() bool {
	for line := range strings.Lines(readProc("self/mountinfo")) {
		fields := strings.Fields(line)
		if len(fields) > 4 && strings.HasPrefix(fields[4], "/proc/") && fields[4] != "/proc/sys/fs/binfmt_misc" {
			return true
		}
	}
	return false
}
