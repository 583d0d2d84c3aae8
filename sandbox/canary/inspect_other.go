//go:build !darwin

package canary

import (
	"fmt"
	"os"
	"strings"
)

// seesInto reads the bystander's environment and its arguments. The kernel guards the first more than the second.
func seesInto(pid int, secret string) bool {
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return strings.Contains(string(environment), secret) ||
		strings.Contains(string(arguments), "\x00"+roleBystander+"\x00")
}
