//go:build !darwin

package canary

import (
	"fmt"
	"os"
)

func environmentOf(pid int) string {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return string(text)
}
