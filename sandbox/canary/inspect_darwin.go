package canary

import (
	"strings"

	"golang.org/x/sys/unix"
)

func seesInto(pid int, secret string) bool {
	text, _ := unix.SysctlRaw("kern.procargs2", pid)
	return strings.Contains(string(text), secret)
}
