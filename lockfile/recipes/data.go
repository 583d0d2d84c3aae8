package recipes

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

const (
	dataFolderWords = stateWords + " " + outputWords + " dbs databases sqlite var tmp instance task tasks"
	// What has one of these words in its name is for other tools, which run it or take their settings from it.
	toolWords = `src lib migrations migrate fixtures seeds config configs conf settings hooks workflows github gitlab
		circleci buildkite package composer deno tsconfig jsconfig`
	// Any other kind of file may be code or settings, as SQL and YAML often are.
	documentExtensions = dataExtensions + ` .json .ndjson .csv .tsv .xls .xlsx .parquet .txt .md .log .bak .wal .lock
		.pdf .docx .png .jpg .jpeg .gif .webp .gz .zip`
)

func (p *proposer) savesIn(folder string) bool {
	return !isReadOnly(p.settings) && p.isDataFolder(folder)
}

// isDataFolder reports whether a folder is a part of the project that is set aside for data. It then has a name such
// as data, or is the server's own hidden folder, and has at no depth a file that may be code or settings.
func (p *proposer) isDataFolder(folder string) bool {
	resolved, err := localfs.EvalSymlinks(folder)
	root, _ := localfs.EvalSymlinks(p.Root)
	below, inside := store.Below(resolved, root)
	if err != nil || !p.InProject || !inside || below == "." {
		return false
	}
	name := filepath.Base(resolved)
	owner, isHidden := strings.CutPrefix(strings.ToLower(name), ".")
	isNamed := (setting{name: name}).mentions(dataFolderWords) || isHidden && len(owner) > 3 && p.isNamedAfter(owner)
	if !isNamed || slices.ContainsFunc(strings.Split(filepath.ToSlash(below), "/"), isForTools) {
		return false
	}
	const maxFiles = 10_000
	seen, isData := 0, true
	_ = localfs.WalkDir(resolved, func(_ string, e fs.DirEntry, err error) error { // which returns no error
		seen++
		if err != nil || seen > maxFiles || isForTools(e.Name()) || !e.IsDir() && !isDocument(e) {
			isData = false
			return fs.SkipAll
		}
		return nil
	})
	return isData
}

func isForTools(name string) bool { return (setting{name: name}).mentions(toolWords) }

func isDocument(e fs.DirEntry) bool {
	extension, _, _ := strings.Cut(strings.ToLower(filepath.Ext(e.Name())), "-") // as in a.db-wal
	isListed := isOneOf(documentExtensions, extension) || isOneOf(".keep .gitkeep .gitignore .DS_Store", e.Name())
	return e.Type().IsRegular() && isListed
}

// isReadOnly reports whether a setting such as --read-only or ALLOW_WRITE=no tells the server to change nothing.
func isReadOnly(settings []setting) bool {
	return slices.ContainsFunc(settings, func(s setting) bool {
		value := strings.ToLower(s.value)
		if isOneOf("false 0 no off", value) {
			return s.endsIn("write writes writable")
		}
		return strings.HasSuffix(s.squeezed(), "readonly") || strings.Contains(value, "mode=ro") ||
			isOneOf("readonly read-only read_only", strings.TrimPrefix(value, "--"))
	})
}

// IsOwnData reports whether a path is a database, or the place that a variable such as DATA_DIR names. A read of such
// a path is there to show it, and not to keep it from being changed, unless the server is told to change nothing.
// resolve turns a value into a path like that one.
func IsOwnData(keys lockfile.Server, path string, resolve func(value string) string) bool {
	s := Subject{Keys: keys, Values: map[string]string{}, Expand: func(text string) string { return text }}
	isNamed := false
	for _, entry := range keys.Env {
		if name, value, _ := strings.Cut(entry, "="); value != "" {
			s.Values[name] = value
			isNamed = isNamed || (setting{name: name}).isForSaving() && !sensitive.IsSecretName(name) && resolve(value) == path
		}
	}
	return (isNamed || hasDataExtension(path)) && !isReadOnly(settingsOf(s))
}
