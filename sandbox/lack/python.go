package lack

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// sdkPrefix starts the only names that Python's MCP SDK takes from the .env which it reads at every start.
const sdkPrefix = "FASTMCP_"

var (
	pythonComment = lazyregexp.New(`(?m)^\s*#.*$`)
	// The groups are the module after "from", and what is imported.
	pythonImport = lazyregexp.New(`(?m)(?:^|[:;])[ \t]*(?:from[ \t]+([\w.]+)[ \t]+)?import\b[ \t]*` +
		`(\([^)]*\)|(?:\\\r?\n|[\w.,* \t])+)`)
	importedName = lazyregexp.New(`([\w.]+)(?:\s+as\s+\w+)?`)
	// The groups are the name of a script in pyproject.toml, and its module.
	pythonScript = lazyregexp.New(`(?m)^\s*"?([\w.-]+)"?\s*=\s*["']([\w.]+):[\w.]+["']`)
	// These load a file of variables, or load code in a way that can't be followed.
	mayLoadVariables = lazyregexp.Matcher(`dotenv|env[_-]file|["'/]\.env\b|\b(BaseSettings|decouple|environs|` +
		`dynaconf|read_env|starlette\.config|pipenv|litellm|crewai|` +
		`import_module|__import__|spec_from_file_location|runpy|sys\.path)\b`)
)

// inertModules are common ones that load no .env for the server: the standard library's, the SDK and its like.
const inertModules = `__future__ abc argparse ast asyncio atexit base64 bisect calendar collections concurrent
	configparser contextlib contextvars copy csv dataclasses datetime decimal difflib email enum fnmatch fractions
	functools getpass glob gzip hashlib heapq hmac html http inspect io ipaddress itertools json logging math mimetypes
	operator os pathlib pickle platform pprint queue random re secrets shlex shutil signal socket sqlite3 ssl stat
	statistics string struct subprocess sys tarfile tempfile textwrap threading time tomllib traceback types typing
	unicodedata urllib uuid warnings xml zipfile zoneinfo
	mcp fastmcp anyio click httpx jsonschema pydantic starlette typing_extensions uvicorn requests yaml`

// pythonCode is the project's code that a Python server runs, found by following the imports from its command.
type pythonCode struct {
	project   string
	roots     []string // where imports are looked for
	workspace []string // where they are looked for next
	seen      map[string]bool
	text      strings.Builder
	libraries []string // the other imports, except the inert ones
	isPartial bool
}

// readSDKServer returns the code of a server that is built on Python's SDK, and that loads no .env itself.
// It returns nil for any other server, and in any doubt.
func (j *Judge) readSDKServer() *pythonCode {
	line := strings.Join(j.cage.Command, " ")
	if j.code != Local || mayLoadVariables(line) {
		return nil
	}
	code := &pythonCode{project: j.project, roots: []string{j.working}, seen: map[string]bool{}}
	words := slices.Concat(j.cage.Command, strings.Fields(line)) // as after sh -c
	for i, word := range words {
		if i > 0 && words[i-1] == "-m" {
			code.follow(word + ".__main__")
		} else {
			code.start(word)
		}
	}
	text := code.text.String()
	if code.isPartial || !strings.Contains(text, "FastMCP") || mayLoadVariables(text) {
		return nil
	}
	return code
}

func (c *pythonCode) addRoot(folder string) {
	for ; grant.Within(folder, c.project) && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if !slices.Contains(c.roots, folder) {
			c.roots = append(c.roots, folder)
		}
	}
}

// start reads what a word of the command runs: a file, or a script of pyproject.toml.
func (c *pythonCode) start(word string) {
	if file, _, hasObject := strings.Cut(word, ".py:"); hasObject {
		word = file + ".py"
	}
	for _, root := range c.roots {
		switch path := grant.Absolute(word, root); {
		case !grant.Within(path, c.project) || !exists(path):
		case isFolder(path):
			c.addRoot(path) // as after uv's --directory
		case filepath.Ext(path) == ".py":
			c.addRoot(filepath.Dir(path))
			c.read(path)
		case filepath.Ext(path) == ".sh", filepath.Base(path) == ".env":
			c.isPartial = true
		}
		manifest, _ := readSmall(filepath.Join(root, "pyproject.toml"))
		for _, script := range pythonScript().FindAllStringSubmatch(manifest, -1) {
			if script[1] == filepath.Base(word) {
				c.follow(script[2])
			}
		}
	}
}

func (c *pythonCode) read(path string) {
	const maxFiles, maxText = 500, 4 << 20
	if c.seen[path] || c.isPartial {
		return
	}
	c.seen[path] = true
	text, ok := readSmall(path)
	if !ok || len(c.seen) > maxFiles || c.text.Len() > maxText {
		c.isPartial = true
		return
	}
	text = pythonComment().ReplaceAllString(text, "")
	c.text.WriteString(text + "\n")
	for _, found := range pythonImport().FindAllStringSubmatch(text, -1) {
		from := found[1]
		module := strings.TrimLeft(from, ".")
		names := append(importedName().FindAllStringSubmatch(found[2], -1), []string{"", ""}) // the last is for "*"
		for _, name := range names {
			if dots := len(from) - len(module); dots > 0 {
				c.readModule(filepath.Join(path, strings.Repeat("../", dots)), module+"."+name[1])
			} else {
				c.follow(strings.TrimPrefix(from+"."+name[1], "."))
			}
		}
	}
}

// readModule reads a module below a folder, and the packages that it is in. It reports whether there is any.
func (c *pythonCode) readModule(path, module string) (found bool) {
	for part := range strings.SplitSeq(module, ".") {
		if path = filepath.Join(path, part); grant.Within(path, c.project) && path != c.project {
			for _, file := range []string{filepath.Join(path, "__init__.py"), path + ".py"} {
				if exists(file) {
					c.read(file)
					found = true
				}
			}
		}
	}
	return found
}

// follow reads an absolute import if it is the project's, and otherwise notes the library.
func (c *pythonCode) follow(module string) {
	const maxLibraries = 30
	top, _, _ := strings.Cut(module, ".")
	if top == "" || c.isPartial {
		return
	}
	isIn := func(folders []string) (found bool) {
		for _, folder := range folders {
			for _, root := range []string{folder, filepath.Join(folder, "src")} {
				if path := filepath.Join(root, top); exists(path+".py") || isFolder(path) {
					found = c.readModule(root, module) || found
				}
			}
		}
		return found
	}
	isKnown := slices.Contains(c.libraries, top) || slices.Contains(strings.Fields(inertModules), top)
	if !isIn(c.roots) && !isKnown && !isIn(c.workspaceFolders()) {
		c.libraries = append(c.libraries, top)
		c.isPartial = c.isPartial || len(c.libraries) > maxLibraries
	}
}

// workspaceFolders returns the two levels below the project folder, where its other packages may be.
func (c *pythonCode) workspaceFolders() []string {
	below := func(parent string) (folders []string) {
		entries, _ := localfs.ReadDir(parent)
		for _, entry := range entries {
			if entry.IsDir() && !matches([]string{".*", "node_modules", "*venv"}, entry.Name()) {
				folders = append(folders, filepath.Join(parent, entry.Name()))
			}
		}
		return folders
	}
	if c.workspace == nil {
		const maxFolders = 1000
		c.workspace = below(c.project)
		for _, folder := range c.workspace {
			c.workspace = append(c.workspace, below(folder)...)
		}
		if len(c.workspace) > maxFolders {
			c.workspace, c.isPartial = nil, true
		}
	}
	return c.workspace
}

// mayUse reports whether a variable is the SDK's, is named in the code, or starts with the name of a library.
func (c *pythonCode) mayUse(name string) bool {
	text := c.text.String()
	first, _, _ := strings.Cut(strings.ToLower(name), "_")
	return strings.HasPrefix(strings.ToUpper(name), sdkPrefix) || slices.Contains(c.libraries, first) ||
		strings.Contains(text, `"`+name+`"`) || strings.Contains(text, "'"+name+"'")
}

// unusedByPython reports whether a .env file seems to hold nothing that a server on Python's SDK lacks and would use.
// isSure says that the server has no library either that might have loaded the file.
func (j *Judge) unusedByPython(l Lack) (seems, isSure bool) {
	if !l.IsEnvFile() || filepath.Base(l.Path) != ".env" {
		return false, false
	}
	code := j.sdkServer()
	if code == nil {
		return false, false
	}
	seems = !slices.ContainsFunc(j.variablesIn(l), func(name string) bool {
		return !j.hasVariable(name) && code.mayUse(name)
	})
	return seems, seems && len(code.libraries) == 0
}
