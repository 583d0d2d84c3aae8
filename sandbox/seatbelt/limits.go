package seatbelt

import (
	"slices"
	"unicode/utf8"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// The limits of macOS, as other projects have measured them. The profile's text has none, since it is in a file.
const (
	maxPath = 1023
	// Seatbelt merges an operation's paths into a tree of at most 65,535 bytes, whichever rules they are in. Regular
	// expressions may join that tree, so this leaves room for them.
	maxPathTree = 40 << 10
	branchSize  = 12
	// The paths are arguments of sandbox-exec, and share 1 MiB with the program's own arguments and variables.
	maxArguments = 512 << 10
)

// checkLimits says why macOS would refuse the profile, which its own message doesn't.
func (p *profile) checkLimits() error {
	tree, arguments, previous := 0, 0, ""
	for _, path := range slices.Sorted(slices.Values(p.paths)) {
		if !utf8.ValidString(path) {
			return problem.New("Seatbelt can't be given the path %q, which is not UTF-8", path).Hint("rename the file")
		}
		if len(path) > maxPath {
			return problem.New("Seatbelt can't be given a path of more than %d bytes: %.80q...", maxPath, path).
				Hint("move the file to a shorter path")
		}
		shared := 0
		for shared < min(len(path), len(previous)) && path[shared] == previous[shared] {
			shared++
		}
		tree, arguments, previous = tree+branchSize+len(path)-shared, arguments+len(path), path
	}
	if p.longest > guarded.MaxExpression {
		return problem.New("a granted path has too many folders in it for Seatbelt").
			Hint("grant a folder nearer the top of the disk")
	}
	if tree > maxPathTree || arguments > maxArguments {
		return problem.New("the grants have too many repositories and links to guarded files for Seatbelt: "+
			"%d paths don't fit in a profile", len(p.paths)).Hint("grant fewer or smaller folders, or use Docker Desktop")
	}
	return nil
}
