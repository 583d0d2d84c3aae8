package clients

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

func isRelative(value string) bool { return hasPrefix(value+"/", "./", "../") }

// programOnOwnPath returns the program that the entry's PATH leads to, as that of a virtual environment does.
func (a *adoption) programOnOwnPath(words []string) string {
	list, _ := a.get("PATH")
	if _, isPackage, _ := install.Parse(words); isPackage || isDocker(words) || filepath.Base(words[0]) != words[0] {
		return words[0]
	}
	list, _ = a.guess(list)
	usual, _ := exec.LookPath(words[0])
	for _, dir := range filepath.SplitList(list) {
		if found, err := exec.LookPath(filepath.Join(a.pathOf(dir, a.Edit.Dir), words[0])); err == nil && found == usual {
			break
		} else if err == nil {
			return found
		}
	}
	return words[0]
}

// anchorVariables respells relative paths, since the server will run in its lock's folder.
func (a *adoption) anchorVariables() error {
	for i, v := range a.variables {
		switch {
		case !isRelative(v.value) || a.Edit.Dir == a.file.project || a.Edit.Dir == "" || isDocker(a.Edit.Command):
		case a.file.project != "":
			return host.Errorf("%s is a path from its cwd, and a caged server runs in the project's folder", v.name).Hint("write that path from the project's folder, and leave out cwd")
		default:
			a.variables[i].value = filepath.Join(a.Edit.Dir, v.value)
		}
	}
	return nil
}

// The reference memory server saves by replacing the file that this names, or else one in its own install folder.
const memoryFile = "MEMORY_FILE_PATH"

// grantPaths grants the paths in the variables, and with writable, lets it write those and the ones in its arguments. Lock grants the latter for reading.
func (a *adoption) grantPaths(writable bool) {
	if isDocker(a.Edit.Command) {
		return // the line has its own mounts
	}
	isMemory := slices.ContainsFunc(a.Edit.Command, func(word string) bool { return strings.HasPrefix(word+"@", "@modelcontextprotocol/server-memory@") })
	if _, named := a.get(memoryFile); isMemory && !named {
		a.cantSave = host.Errorf("it saves in its own install folder, which is read-only in a cage").Hint("set %s to a file in a folder of its own, and add --writable", memoryFile)
	}
	for _, entry := range a.Edit.Env {
		name, value, _ := strings.Cut(entry, "=")
		if !hasPrefix(value, "/", "./", "~/") || strings.Count(value, "/") == 1 && value[0] == '/' {
			continue
		}
		path := a.pathOf(value, a.Edit.Dir)
		switch folder := filepath.Dir(path); {
		case exists(path) && name != memoryFile && writable:
			a.Edit.Write = append(a.Edit.Write, path)
		case exists(path) && name != memoryFile:
			a.Edit.Read = append(a.Edit.Read, path)
		case path == "" || !exists(folder):
		case resolved(folder) == resolved(sandbox.Home()):
			a.cantSave = host.Errorf("to save the file in %s it would have to write your home folder", name).Hint("name a file in a folder of its own, and add --writable")
		case writable:
			a.Edit.Write = append(a.Edit.Write, folder)
		default:
			a.cantSave = host.Errorf("it couldn't save the file in %s", name).Hint("--writable lets it write %s", short(folder))
		}
	}
	a.Edit.Writable = writable
}
