package program

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// On Windows, npm writes a batch file where it would make a link. cmd.exe can't pass every argument on, and a cage has
// none, so mcpcage runs what such a file stands for.

var batchTarget = lazyregexp.New(`%~?dp0%?\\([^"%]+)"`)

// BehindBatchFile returns what one of npm's batch files runs, as a path from its folder, or "" for any other file.
func BehindBatchFile(path string) string {
	if runtime.GOOS != "windows" || !strings.EqualFold(filepath.Ext(path), ".cmd") {
		return ""
	}
	const maxSize = 8 << 10
	text := string(grant.ReadSmall(path, maxSize))
	found := batchTarget().FindAllStringSubmatch(text, -1)
	if found == nil || !strings.Contains(text, ":find_dp0") && !strings.HasPrefix(text, ":: Created by npm") {
		return ""
	}
	return filepath.ToSlash(found[len(found)-1][1])
}

// WithoutBatchFile returns a command that has Node run the script behind its program, if there is one.
func WithoutBatchFile(command []string) []string {
	target, dir := BehindBatchFile(command[0]), filepath.Dir(command[0])
	if target == "" || Interpreter(filepath.Join(dir, target)) != "node" {
		return command
	}
	node, found := findIn([]string{dir}, "node")
	if !found {
		node, found = Find("node")
	}
	if !found {
		return command
	}
	return slices.Concat([]string{node, filepath.Join(dir, target)}, command[1:])
}

// windowsPlaces are the usual places there.
func windowsPlaces() []string {
	if runtime.GOOS != "windows" {
		return nil
	}
	programs := os.Getenv("ProgramFiles")
	return []string{
		programs + `\nodejs`, programs + `\Docker\Docker\resources\bin`, programs + `\Git\cmd`,
		grant.Absolute("~/.local/bin", "/"), grant.Absolute("~/scoop/shims", "/"),
	}
}
