package lockfile

import (
	"cmp"
	"strings"
)

// PackageLine returns the line that pins a version of a package for a server, or the nearest that the lockfile has.
func (f *File) PackageLine(server, name, version string) int {
	start := cmp.Or(f.nearest("locked", server, "packages"), f.KeyLine(server, ""))
	number := 0
	for line := range strings.Lines(f.Text()) {
		if number++; number <= start {
			continue
		}
		if !strings.HasPrefix(strings.TrimSpace(line), "{") {
			break
		}
		names, _, isVersion := strings.Cut(line, `version = "`+version+`"`)
		if isVersion && (strings.Contains(names, `"`+name+`"`) || strings.Contains(names, "node_modules/"+name+`"`)) {
			return number
		}
	}
	return start
}
