package launcher

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// importedPackage finds the package in an import that is no path.
var importedPackage = lazyregexp.New(`(?:from|import|require)\s*\(?\s*["']((?:@[\w.-]+/)?\w[\w.-]*)["'/]`)

type manifest struct {
	Dependencies, DevDependencies, PeerDependencies, OptionalDependencies map[string]json.RawMessage
	Workspaces                                                            json.RawMessage
}

func readManifest(dir string) (m manifest) {
	data, _ := localfs.ReadFile(filepath.Join(dir, "package.json"))
	_ = json.Unmarshal(data, &m) // Node reports a file that is invalid
	return m
}

// workspacePackages returns the folders of the workspace's own packages that a Node script needs, directly or not.
// Package managers only link those into node_modules, so a grant of that folder doesn't show them.
//
// packageDir is the script's package, or "". A link that leads out of the workspace is never followed.
func workspacePackages(script, packageDir, home string) (folders []string) {
	top := workspaceOf(filepath.Dir(script), home)
	if top == "" || isInstalledPackage(script, top) {
		return nil
	}
	need := func(from string, names []string) {
		for _, name := range names {
			dir := findPackage(name, from, top)
			rel, inside := store.Below(dir, top)
			if inside && rel != "." && !isInstalledPackage(dir, top) && dir != packageDir && !slices.Contains(folders, dir) {
				folders = append(folders, dir)
			}
		}
	}
	// npm links every workspace at the top, so an import works though no package.json declares it.
	source, _ := localfs.ReadFile(script)
	for _, match := range importedPackage().FindAllSubmatch(source, -1) {
		need(filepath.Dir(script), []string{string(match[1])})
	}
	if packageDir != "" {
		need(packageDir, readManifest(packageDir).dependencies())
	}
	for i := 0; i < len(folders); i++ { //nolint:intrange // need adds to the list
		need(folders[i], readManifest(folders[i]).dependencies())
	}
	return folders
}

// dependencies has those for development too, since a workspace runs from its source.
func (m manifest) dependencies() (names []string) {
	for _, list := range []map[string]json.RawMessage{
		m.Dependencies, m.DevDependencies, m.PeerDependencies, m.OptionalDependencies,
	} {
		names = append(names, slices.Sorted(maps.Keys(list))...)
	}
	return names
}

// workspaceOf returns the top of the workspace that a folder lies in, or else of its checkout, or "".
func workspaceOf(dir, home string) string {
	for ; dir != filepath.Dir(dir) && dir != home; dir = filepath.Dir(dir) {
		if exists(filepath.Join(dir, "pnpm-workspace.yaml")) || readManifest(dir).Workspaces != nil ||
			exists(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return ""
}

func isInstalledPackage(path, top string) bool {
	rel, _ := store.Below(path, top)
	return slices.Contains(strings.Split(rel, "/"), "node_modules")
}

// findPackage returns the real folder that Node would import a name from, or "".
func findPackage(name, from, top string) string {
	for dir := from; filepath.IsLocal(name) && len(dir) >= len(top); dir = filepath.Dir(dir) {
		found, err := localfs.EvalSymlinks(filepath.Join(dir, "node_modules", name))
		if err == nil && exists(filepath.Join(found, "package.json")) {
			return found
		}
	}
	return ""
}
