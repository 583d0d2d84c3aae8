//go:build unix

package sandbox

import "golang.org/x/sys/unix"

// systemVersion has the date of the kernel's build in it, so it changes with each update of the kernel.
func systemVersion() string {
	var name unix.Utsname
	_ = unix.Uname(&name)
	return unix.ByteSliceToString(name.Release[:]) + " " + unix.ByteSliceToString(name.Version[:]) + productVersion()
}
