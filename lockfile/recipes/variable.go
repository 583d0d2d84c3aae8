package recipes

import (
	"bytes"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

var (
	pathVariable = lazyregexp.New(`process\.env(?:\.|\[["'])([A-Z][A-Z0-9_]{0,60}_(?:PATH|FILE|DIR|DIRECTORY|FOLDER))\b`)
	// This leaves out the ending of a draft, as in memory.jsonl.1f.tmp.
	dataName = lazyregexp.New(`^\.?\w[\w-]{0,60}(\.[a-z0-9]{1,8})?`)
)

// DataVariable returns the entry of env that has an npm package keep in its home what it tried to write to a file among
// its code, or "". installed holds its node_modules. The package's author chose the variable, so only a person may be
// offered it.
func DataVariable(keys lockfile.Server, file, installed string) string {
	r, isPackage, _ := launcher.Parse(keys.Command)
	name := dataName().FindString(path.Base(file))
	if !isPackage || installed == "" || name == "" || !keys.KeepsHome() {
		return ""
	}
	var found []setting
	readCode(filepath.Join(installed, "node_modules", r.Name), func(code []byte) {
		if !bytes.Contains(code, []byte(name)) {
			return
		}
		for _, match := range pathVariable().FindAllSubmatch(code, -1) {
			s := setting{name: string(match[1])}
			isOld := func(old setting) bool { return old.name == s.name }
			if s.isForSaving() && !s.mentions("node ld") && !slices.ContainsFunc(found, isOld) {
				found = append(found, s)
			}
		}
	})
	if len(found) > 1 {
		own := strings.Join(setting{name: strings.ReplaceAll(name, ".", "_")}.words(), " ")
		found = slices.DeleteFunc(found, func(s setting) bool { return !s.mentions(own) })
	}
	switch {
	case len(found) != 1:
		return ""
	case found[0].endsIn(folderWords):
		return found[0].name + "=/mcpcage/home"
	}
	return found[0].name + "=/mcpcage/home/" + name
}
