package sandbox

import "golang.org/x/sys/unix"

// productVersion is the build of macOS, which an update can change without changing the kernel.
func productVersion() string {
	build, _ := unix.Sysctl("kern.osversion")
	return " " + build
}
