package sandbox

import (
	"fmt"

	"golang.org/x/sys/windows"
)

// systemVersion leaves out the monthly updates. What matters of those, the kernel of Docker's virtual machine, is in
// the runtime's version.
func systemVersion() string {
	v := windows.RtlGetVersion()
	return fmt.Sprintf("%d.%d.%d", v.MajorVersion, v.MinorVersion, v.BuildNumber)
}
