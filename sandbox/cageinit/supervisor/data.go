package supervisor

import (
	"path"
	"slices"
	"strings"
)

// A runtime or a shell finds these without being told their whole names.
var (
	codeEndings = strings.Fields(`.js .mjs .cjs .jsx .ts .mts .cts .tsx .node .wasm .py .pyc .pyd .pyw .pth .so .sh
		.dist-info .egg-info .egg-link`)
	codeNames = strings.Fields("package.json tsconfig.json node_modules __pycache__ pyvenv.cfg .git .npmrc")
)

// MayBeCode reports whether a runtime might load a new file or folder among a package's files, or go by it in loading
// those. name starts in a folder whose pinned entries are given.
func MayBeCode(name string, isFolder bool, pinned []string) bool {
	name = strings.ToLower(name)
	for part := range strings.SplitSeq(name, "/") {
		hasCodeEnding := slices.Contains(codeEndings, path.Ext(part)) || strings.Contains(part, ".so.")
		if hasCodeEnding || slices.Contains(codeNames, part) {
			return true
		}
	}
	// For require("./a"), Node tries a, a.js, a.json, a.node and then the folder a.
	return !isFolder && slices.ContainsFunc(pinned, func(own string) bool {
		own = strings.ToLower(own)
		ending := path.Ext(own)
		isModule := ending == ".json" || slices.Contains(codeEndings, ending)
		return isModule && name+ending == own || name == strings.TrimSuffix(own, ".node")+".json"
	})
}
