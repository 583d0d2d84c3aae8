package recipes

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

const (
	pathWords   = "path paths file dir dirs directory directories folder root home cwd config"
	folderWords = "dir directory folder"
	outputWords = "out output outputs log logs cache download downloads storage"
	// Under these words, a server keeps its own data, unless the place holds other things.
	stateWords = "data db database state store persist memory"
	// Under these, as in STORAGE_PATH, a path with no extension is a folder. DB_PATH may be a file.
	storeWords     = "data local storage store persist cache download downloads output"
	dataExtensions = ".db .db3 .sqlite .sqlite3 .duckdb .jsonl"
	// Every cage has these top folders, or can't be given them.
	systemFolders = "usr bin sbin lib lib64 dev proc sys mcpcage"
)

// IsMachineVariable reports whether a variable describes this machine, and so would be wrong on another.
func IsMachineVariable(name string) bool {
	return isOneOf("PATH HOME TMPDIR SHELL PWD LD_PRELOAD LD_LIBRARY_PATH DOCKER_HOST", name) ||
		strings.HasPrefix(name, "MCPCAGE_")
}

// addPaths proposes the paths in the server's settings. An image's paths are its own.
func (p *proposer) addPaths() {
	for _, s := range p.settings {
		if p.Keys.Image != "" || IsMachineVariable(s.name) {
			continue
		}
		isData := slices.Contains(p.recipe.Data, s.name)
		if isData && !s.isArgument && (!s.inLock || !filepath.IsAbs(s.value)) {
			p.CantSave = problem.New("mcp.lock can't grant the file in %s", s.place).
				Hint("write that as an absolute path, or from ${workspaceFolder}")
			continue
		}
		for _, path := range p.pathsIn(s) {
			_, inProject := store.Below(path, p.Root)
			switch {
			case s.inLock, p.InProject && inProject && store.Exists(path): // whose name gives nothing away
				p.addPath(s, path, isData)
			case store.Exists(path) && !s.isArgument && filepath.IsAbs(s.value):
				p.note("%s is a path that mcp.lock doesn't hold, so it can't grant it; grant it with `mcpcage grant`", s.place)
			}
		}
	}
}

// splitPaths reads a value as a file's URL, a list of paths, or else one path.
func (p *proposer) splitPaths(value string) []string {
	isInProject := func(path string) bool { return store.Exists(filepath.Join(p.Root, path)) }
	if path, isURL := sensitive.FileOfURL(value, store.Exists, isInProject); isURL {
		value, _, _ = strings.Cut(path, "?")
	}
	parts := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || r == filepath.ListSeparator })
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
		if label, path, _ := strings.Cut(parts[i], "="); isSpelledAsPath(path) && !strings.ContainsAny(label, "/ ") {
			parts[i] = path // as in --vault notes=./notes
		}
	}
	if store.Exists(value) || slices.ContainsFunc(parts, func(part string) bool { return !isSpelledAsPath(part) }) {
		return []string{value}
	}
	return parts
}

// pathsIn returns the absolute paths that a setting seems to name, whether or not they exist.
func (p *proposer) pathsIn(s setting) (paths []string) {
	for _, part := range p.splitPaths(s.value) {
		path := filepath.Clean(p.Expand(part))
		top, below, _ := strings.Cut(strings.TrimPrefix(filepath.ToSlash(path), "/"), "/")
		_, inProject := store.Below(path, p.Root)
		mayBeRoute := below == "" && (!s.isArgument || !p.recipe.Writes) // as in --endpoint /run
		switch {
		case strings.Contains(part, "://") || strings.HasPrefix(part, "-") || part == "":
		case filepath.IsAbs(path) && (inProject || !mayBeRoute && !isOneOf(systemFolders, top)):
			paths = append(paths, path)
		case filepath.IsAbs(path) || !p.InProject:
		case isSpelledAsPath(part) || s.endsIn(pathWords) || hasDataExtension(path) || s.isArgument && p.recipe.Writes:
			paths = append(paths, filepath.Join(p.Root, path))
		case strings.ContainsAny(part, "./") && store.Exists(filepath.Join(p.Root, path)):
			paths = append(paths, filepath.Join(p.Root, path))
		}
	}
	return paths
}

func isSpelledAsPath(text string) bool {
	first, _, hasSlash := strings.Cut(text, "/")
	return filepath.IsAbs(text) || hasSlash && isOneOf(". .. ~", first) || text == "."
}

func hasDataExtension(path string) bool { return isOneOf(dataExtensions, filepath.Ext(path)) }

// isStore reports whether the setting's name says that its path is where the server keeps things.
func (s setting) isStore() bool { return s.endsIn("path") && s.mentions(storeWords) }

// allowsWriting reports whether a name, such as ALLOWED_WRITE_DIRS, says that the server may write in its folder.
func (s setting) allowsWriting() bool {
	return s.mentions("write writable writeable") &&
		!s.mentions("no non not never deny denied block blocked disable disallow disallowed exclude forbid forbidden "+
			"protect protected restrict restricted")
}

func (s setting) isForSaving() bool { return s.isStore() || s.mentions(stateWords+" "+outputWords) }

// meansFolder reports whether a path is a folder. For a missing path, that goes by the setting's name.
func (s setting) meansFolder(path string, isData bool) bool {
	if info, err := localfs.Stat(path); err == nil {
		return info.IsDir()
	}
	return s.endsIn(folderWords) || (isData || s.isStore()) && filepath.Ext(path) == ""
}

func (p *proposer) isWritten(s setting, path string, isFolder bool) bool {
	return s.isArgument && p.recipe.Writes || !s.isArgument && p.Writable ||
		isFolder && !p.holdsCode(path) &&
			(s.mentions(outputWords) || s.allowsWriting() ||
				s.isForSaving() && (holdsOnlyData(path, "") || p.savesIn(path)))
}

// holdsCode reports whether a folder is the project, is above it, or is a part of it that other tools read.
func (p *proposer) holdsCode(folder string) bool {
	resolved, _ := localfs.EvalSymlinks(folder)
	return slices.ContainsFunc([]string{folder, cmp.Or(resolved, folder)}, func(path string) bool {
		_, holdsProject := store.Below(p.Root, path)
		below, inProject := store.Below(path, p.Root)
		return holdsProject || inProject && slices.ContainsFunc(strings.Split(filepath.ToSlash(below), "/"), isForTools)
	})
}

// seemsData reports whether a file is one that the server saves. In any format, that is true of a new file in a
// folder of the project that holds nothing else.
func (p *proposer) seemsData(s setting, path string) bool {
	below, inProject := store.Below(filepath.Dir(path), p.Root)
	isNew := s.isForSaving() && s.endsIn("path file") && !store.Exists(path)
	return hasDataExtension(path) || s.name == "MEMORY_FILE_PATH" ||
		s.isForSaving() && s.endsIn("path file") && filepath.Ext(path) == ".json" && !s.mentions("config settings") &&
			!p.IsHidden(path) && p.savesIn(filepath.Dir(path)) ||
		isNew && inProject && below != "." && holdsOnlyData(filepath.Dir(path), path)
}

func (p *proposer) addPath(s setting, path string, isData bool) {
	_, err := localfs.Stat(path)
	exists, why := err == nil, "named by "+s.place
	isFolder := s.meansFolder(path, isData)
	wantsWrite := isData || p.isWritten(s, path, isFolder)
	if exists && !p.isGranted(path, false) && p.MayGrant(path, false) {
		p.Named = append(p.Named, Item{Key: "read", Value: path, Why: why})
	}
	switch {
	case !isFolder && (isData || p.seemsData(s, path)):
		p.addDataFile(s, path, isData)
	case wantsWrite && (exists || isFolder) && p.addGrant("write", path, why):
	case exists && !p.addGrant("read", path, why) && !s.isArgument: // a command's own grant is refused with its reason
		p.note("%s names a sensitive path, so that is not proposed; if the server needs it, grant it with --read", s.place)
	case !exists:
		p.noteMissing(s, path)
	}
}

func (p *proposer) noteMissing(s setting, path string) {
	if !s.isArgument && isSpelledAsPath(s.value) && store.Exists(filepath.Dir(path)) {
		p.note("%s names a path that doesn't exist, so what the server writes there is refused or lost; "+
			"to keep that, grant a folder with `mcpcage lock --write`", s.place)
	}
}

// addDataFile proposes a file's folder, since a server saves such a file by replacing it, or with a journal beside it.
// Unless the person says so, that is never the project or a folder above it. Nor may it hold anything but data, unless
// it is a part of the project that is meant for data, or the recipe says that the server writes the file.
func (p *proposer) addDataFile(s setting, path string, isKnown bool) {
	folder, why := filepath.Dir(path), "named by "+s.place
	isSaved := isKnown || s.name == "MEMORY_FILE_PATH" || !store.Exists(path)
	resolved, _ := localfs.EvalSymlinks(folder)
	_, holdsProject := store.Below(p.Root, cmp.Or(resolved, folder))
	_, inProject := store.Below(folder, p.Root)
	mayWrite := p.Writable || isKnown && inProject || holdsOnlyData(folder, path) || p.savesIn(folder)
	needsJournal := p.needsJournal(path)
	if holdsProject { // any other file that is there may do without its folder
		mayWrite = p.Writable && (isSaved || needsJournal && inProject)
	}
	mayWrite = mayWrite && strings.Count(filepath.ToSlash(folder), "/") >= 2
	switch {
	case p.isGranted(folder, true):
	case mayWrite && p.MayGrant(folder, true):
		p.add(Item{Key: "write", Value: folder, Why: "to save the file in " + s.place, File: path})
	case !needsJournal && p.isGranted(path, true), p.Keys.State && (isSaved || !needsJournal):
	case !isSaved:
		if !p.Writable || !p.addGrant("write", path, why) {
			p.addGrant("read", path, why)
		}
		p.noteUnsaved(s, folder, inProject || !holdsProject)
	case !s.isArgument || isKnown:
		p.CantSave = problem.New("the file in %s has no folder of its own to be saved in", s.place).
			Hint("move the file to a new folder, such as data/, and change %s to match", s.place)
	}
}

// needsJournal reports whether a file is a database, which can't be changed without making files beside it.
func (p *proposer) needsJournal(path string) bool {
	return hasDataExtension(path) && filepath.Ext(path) != ".jsonl" && !isReadOnly(p.settings)
}

// noteUnsaved gives the command that lets a server save a file where it is, if its folder can be granted.
func (p *proposer) noteUnsaved(s setting, folder string, mayOffer bool) {
	const cantSave = "the server CAN'T SAVE the file in %s, whose folder holds more than data; if it should, "
	switch {
	case isReadOnly(p.settings):
	case mayOffer && p.GrantCommand != nil && p.MayGrant(folder, true):
		p.note(cantSave+"run %s, which lets it change the rest of that folder too", s.place, p.GrantCommand(folder))
	default:
		p.note(cantSave+"move the file to a folder of its own, such as data/, and grant that with --write", s.place)
	}
}

func holdsOnlyData(folder, file string) bool {
	entries, _ := localfs.ReadDir(folder)
	return !slices.ContainsFunc(entries, func(e os.DirEntry) bool {
		extension, _, _ := strings.Cut(filepath.Ext(e.Name()), "-") // as in a.db-wal
		isPart := file != "" && strings.HasPrefix(e.Name(), filepath.Base(file)) || hasDataExtension(extension)
		return e.IsDir() || !isPart && !isOneOf(".keep .gitkeep .gitignore .DS_Store", e.Name())
	})
}

// isGranted reports whether the server's keys cover a path already.
func (p *proposer) isGranted(path string, write bool) bool {
	grants := p.Keys.Write
	if !write {
		grants = slices.Concat(grants, p.Keys.Read)
	}
	return slices.ContainsFunc(grants, func(grant string) bool {
		grant = p.Expand(grant)
		if !filepath.IsAbs(grant) {
			grant = filepath.Join(p.Root, grant)
		}
		rel, inside := store.Below(path, grant)
		return inside && (rel == "." || !p.IsHidden(path))
	})
}

// addGrant reports whether the server has the path, or will have it.
func (p *proposer) addGrant(key, path, why string) bool {
	if p.isGranted(path, key == "write") {
		return true
	}
	if !p.MayGrant(path, key == "write") {
		return false
	}
	p.add(Item{Key: key, Value: path, Why: why})
	return true
}
