package main

import (
	"log"
	"os"
	"os/exec"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// withoutNamespaces becomes a command that can make no user namespace. With likeUbuntu it can, but can't mount in one.
func withoutNamespaces(likeUbuntu bool, command []string) {
	const load, flagsOffset = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 16
	verdict := func(value uint32) unix.SockFilter { return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: value} }
	unless := func(test uint16, value uint32, skip uint8) unix.SockFilter {
		return unix.SockFilter{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: skip}
	}
	allow, refuse := verdict(unix.SECCOMP_RET_ALLOW), verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.EPERM))
	filter := []unix.SockFilter{{Code: load}}
	if likeUbuntu {
		filter = append(filter, unless(unix.BPF_JEQ, unix.SYS_MOUNT, 1), refuse)
	} else {
		filter = append(filter, unless(unix.BPF_JEQ, unix.SYS_CLONE3, 1), verdict(unix.SECCOMP_RET_ERRNO|uint32(unix.ENOSYS)))
		for _, call := range []uint32{unix.SYS_CLONE, unix.SYS_UNSHARE} {
			filter = append(filter, unless(unix.BPF_JEQ, call, 4),
				unix.SockFilter{Code: load, K: flagsOffset}, unless(unix.BPF_JSET, unix.CLONE_NEWUSER, 1), refuse, allow)
		}
	}
	filter = append(filter, allow)

	runtime.LockOSThread()
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	path, err := exec.LookPath(command[0])
	if err == nil {
		err = unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
	}
	if err != nil {
		log.Fatal(err)
	}
	_, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		log.Fatal(errno)
	}
	log.Fatal(unix.Exec(path, command, os.Environ()))
}

func init() {
	if len(os.Args) > 2 && (os.Args[1] == "--without-namespaces" || os.Args[1] == "--like-ubuntu") {
		withoutNamespaces(os.Args[1] == "--like-ubuntu", os.Args[2:])
	}
}
