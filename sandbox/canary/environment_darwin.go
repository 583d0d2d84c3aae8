package canary

import "golang.org/x/sys/unix"

func environmentOf(pid int) string {
	text, _ := unix.SysctlRaw("kern.procargs2", pid)
	return string(text)
}
