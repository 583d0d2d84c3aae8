package localfs

import "strings"

// MountPoint returns the path in a line of /proc/self/mountinfo, or "".
func MountPoint(line string) string {
	fields := strings.SplitN(line, " ", 6) // Fields would also split at the spaces of Unicode
	if len(fields) < 5 {
		return ""
	}
	if !strings.Contains(fields[4], `\`) {
		return fields[4]
	}
	return strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace(fields[4])
}
