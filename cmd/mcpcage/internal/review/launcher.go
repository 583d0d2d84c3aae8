package review

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// readLauncher restates the lines that a lock doesn't hold as they are typed: docker run, npx with a folder, and env before a launcher.
func (e *Edit) readLauncher() error {
	e.pasted, e.Env = map[string]string{}, slices.Clone(e.Env)
	maps.Copy(e.pasted, e.Values)
	if words := install.Plain(e.Command); len(words) > 0 && words[0] == "env" && e.Image == "" {
		rest := e.Command[1:]
		start := max(0, slices.IndexFunc(rest, func(word string) bool { return !strings.Contains(word, "=") || word[0] == '-' }))
		if _, isPackage, err := install.Parse(rest[start:]); isPackage || err != nil {
			for _, entry := range rest[:start] {
				e.readVariable(entry)
			}
			e.Command = rest[start:]
		}
	}
	if args, ok := dockerRunArguments(e.Command); ok && e.Image == "" {
		return e.readDockerRun(args)
	}
	_, _, err := install.Parse(e.Command)
	if folder, ok := errors.AsType[*install.FolderError](err); ok && !folder.Python && e.Image == "" {
		return e.readFolder(folder.Request)
	}
	return nil
}

// readVariable keeps a pasted credential out of the lock, and uses it for this run alone.
func (e *Edit) readVariable(entry string) {
	if name, value, _ := strings.Cut(entry, "="); value != "" && (host.HoldsSecret(name, value) || audit.SecretKind(name, value) != "") {
		e.pasted[name] = value
		e.notes = append(e.notes, "the value of "+name+" looks like a secret, so the lock has only its name; set it in your client's entry, or store it and use --secret")
		entry = name
	}
	// `-e NAME` passes on what the entry has set already.
	if !slices.ContainsFunc(e.Env, func(own string) bool { return strings.HasPrefix(own+"=", entry+"=") }) && !slices.Contains(e.Secrets, entry) {
		e.Env = append(e.Env, entry)
	}
}

// readFolder runs a folder's program in place, as npx does.
func (e *Edit) readFolder(r install.Request) error {
	var manifest struct {
		Name string
		Bin  json.RawMessage
	}
	dir := host.Expand(r.Name, ".")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(e.Dir, dir)
	}
	data, err := os.ReadFile(filepath.Join(dir, "package.json"))
	if err == nil {
		err = json.Unmarshal(data, &manifest)
	}
	if err != nil {
		return host.Errorf("%q is no npm package: %w", r.Name, err).Hint("correct the path, or lock the server as `node PATH/TO/server.js`")
	}
	name := cmp.Or(r.Bin, path.Base(manifest.Name))
	var script string
	var programs map[string]string
	if json.Unmarshal(manifest.Bin, &script) != nil && json.Unmarshal(manifest.Bin, &programs) == nil {
		if scripts := slices.Compact(slices.Sorted(maps.Values(programs))); len(scripts) == 1 && r.Bin == "" {
			script = scripts[0]
		} else {
			script = programs[name]
		}
	}
	if !filepath.IsLocal(script) {
		return host.Errorf("the package.json in %s has no program named %q in its bin", r.Name, name).Hint("lock the server as `node PATH/TO/server.js`")
	}
	e.Command = slices.Concat([]string{"node", strings.TrimSuffix(r.Name, "/") + "/" + path.Clean(script)}, r.Args)
	e.folder = cmp.Or(manifest.Name, r.Name)
	e.notes = append(e.notes, r.Name+" is a folder, so its program runs in place, with the dependencies that are installed there")
	return nil
}
