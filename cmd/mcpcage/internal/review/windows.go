package review

import (
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
)

// forLinuxCage restates a command that was typed on Windows. The image's Node or Python takes the place of the
// machine's, and no other program of Windows can run there.
func (ed *editor) forLinuxCage(typed []string) ([]string, error) {
	if runtime.GOOS != "windows" || ed.keys.Uncaged {
		return typed, nil
	}
	plain := launcher.Plain(typed)
	// A virtual environment has packages that the image lacks.
	inEnvironment := slices.ContainsFunc(typed, func(word string) bool {
		return strings.Contains(strings.ToLower(filepath.ToSlash(word)), "scripts/python")
	})
	isProgram := slices.Contains([]string{".exe", ".cmd", ".bat"}, strings.ToLower(filepath.Ext(typed[0])))
	switch {
	case len(plain) > 0 && slices.Contains([]string{"node", "python", "python3"}, plain[0]) && !inEnvironment:
		return plain, nil
	case isProgram || strings.EqualFold(typed[0], "cmd"):
		return nil, problem.New("%q is a Windows program, and a cage is Linux", typed[0]).
			Hint("use the server's npm or Python package, or its image").
			Hint("or add --no-sandbox, to keep the checks on definitions and calls without a cage")
	}
	return typed, nil
}

// RefuseShares keeps the arguments and variables that came with a project from every step that looks for paths in them.
// Windows signs the user in to the host of any network path that is examined.
func RefuseShares(project string, texts ...[]string) error {
	namesShare := func(text string) bool { return cagepath.NamesShare(text, project) }
	if !cagepath.Differs || !slices.ContainsFunc(slices.Concat(texts...), namesShare) {
		return nil
	}
	return problem.New(`an argument or a variable has a network path, such as \\host\share, ` +
		"and looking at it would sign you in to that host").
		Hint("if you trust that host, copy the files to this machine or map a drive, and write that path in its place")
}
