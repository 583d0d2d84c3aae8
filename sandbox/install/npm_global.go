package install

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// plainGlobalConfig works out where npm has its machine-wide settings, by npm's own rules, which saves a start of Node.
// It returns "" unless the installation is a plain one. Behind a version manager's shim, only npm can tell.
func plainGlobalConfig() string {
	home, isPlain := strings.CutSuffix(realProgram("npm"), "/bin/npm-cli.js")
	if !isPlain || os.Getenv("PREFIX")+os.Getenv("DESTDIR") != "" {
		return ""
	}
	// Homebrew and Debian name their folders in the settings that come with npm.
	variables, user, builtin := npmVariables(os.Environ()), readNpmrc(Launch{}.userNpmrc()), readNpmrc(home+"/npmrc")
	setting := func(key string) string { return Launch{}.path(cmp.Or(variables[key], user[key], builtin[key])) }
	prefix := setting("prefix")
	if usual, _ := strings.CutSuffix(home, "/lib/node_modules/npm"); realProgram("node") == usual+"/bin/node" {
		prefix = cmp.Or(prefix, usual)
	}
	path := setting("globalconfig")
	if path == "" && prefix != "" {
		path = filepath.Join(prefix, "etc", "npmrc")
	}
	isLiteral := func(path string) bool { return filepath.IsAbs(path) && !strings.Contains(path, "$") }
	if !isLiteral(path) || !isLiteral(Launch{}.userNpmrc()) {
		return ""
	}
	return path
}

// realProgram returns the file that a name on the PATH leads to, or "".
func realProgram(name string) string {
	path, err := localfs.LookPath(name)
	if err != nil {
		return ""
	}
	path, _ = localfs.EvalSymlinks(path)
	return path
}
