package install

import (
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A member is a Python project that is built from the commit: the server's, or one of its uv workspace.
type member struct {
	repository // with the project's folder
	pyproject
}

// readMembers returns the server's project, and then those of the checkout top that it depends on, directly or not.
// The commit pins them all, so mcp.lock lists only the first.
func readMembers(g repository, top string) ([]member, error) {
	read := func(folder string) (m member, err error) {
		m.repository = g
		m.Folder = folder
		m.pyproject, err = readPyproject(path.Join(top, folder))
		m.inheritSources(top, folder)
		return m, err
	}
	first, err := read(g.Folder)
	if err != nil {
		return nil, err
	}
	members, folders := []member{first}, workspaceFolders(top, g.Folder)
	for i := 0; i < len(members); i++ {
		for _, line := range members[i].Project.Dependencies {
			name := normalName(line[:strings.IndexAny(line+" ", " [(<>=!~;@")])
			isIt := func(m member) bool { return normalName(m.Project.Name) == name }
			if folders[name] == "" || !members[i].takesFromWorkspace(name) || slices.ContainsFunc(members, isIt) {
				continue // checkSources refuses any other source
			}
			m, err := read(folders[name])
			if err != nil {
				return nil, err
			}
			members = append(members, m)
		}
	}
	return members, nil
}

func (p pyproject) takesFromWorkspace(name string) bool {
	for key, source := range p.Tool.Uv.Sources {
		if table, _ := source.(map[string]any); normalName(key) == name {
			return table["workspace"] == true
		}
	}
	return false
}

// workspaceFolders returns the folder of each project in the workspace that holds a folder, by the project's name.
func workspaceFolders(top, folder string) map[string]string {
	root, err := localfs.OpenRoot(top) // no pattern and no link leads out of it
	if err != nil {
		return nil
	}
	defer func() { _ = root.Close() }()
	read := func(folder string) (p pyproject) {
		data, _ := readInside(top, path.Join(folder, "pyproject.toml"))
		_ = toml.Unmarshal(data, &p) // it is then no member
		return p
	}
	folder = path.Clean(folder)
	for read(folder).Tool.Uv.Workspace.Members == nil && folder != "." {
		folder = path.Dir(folder)
	}
	workspace := read(folder).Tool.Uv.Workspace
	folders := map[string]string{}
	for _, pattern := range append(workspace.Members, ".") {
		found, _ := fs.Glob(root.FS(), path.Join(folder, pattern))
		for _, dir := range found {
			isExcluded := slices.ContainsFunc(workspace.Exclude, func(pattern string) bool {
				matched, _ := path.Match(path.Join(folder, pattern), dir)
				return matched
			})
			if name := read(dir).Project.Name; name != "" && !isExcluded {
				folders[normalName(name)] = dir
			}
		}
	}
	return folders
}
