package guarded

import "strings"

// Spelling returns what a path has in common with all the others that some file system takes for the same, but for
// the short names of Windows.
func Spelling(name string) string {
	parts := strings.Split(fold(name), "/")
	for i, part := range parts {
		parts[i] = trimName(part)
	}
	return strings.Join(parts, "/")
}
