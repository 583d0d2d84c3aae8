package install

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

const publicIndex = "https://pypi.org/simple"

// An index is a place that a setting names for Python packages.
type index struct {
	source        string // the file or variable
	name, address string
	kind          indexKind
}

type indexKind int

const (
	extraIndex    indexKind = iota // is asked before the default one
	defaultIndex                   // takes the place of the public one
	linksIndex                     // is one folder or page with the files of all its packages
	explicitIndex                  // serves only the packages that a project assigns to it
)

// uvIndexes lists those in files of uv's settings and in variables, the one that wins last.
func uvIndexes(files []string, getenv func(string) string) (all []index) {
	add := func(source string, kind indexKind, addresses ...string) {
		for _, address := range slices.Backward(addresses) {
			name, rest, isNamed := strings.Cut(address, "=")
			if !isNamed || strings.Contains(name, ":") {
				name, rest = "", address
			}
			all = append(all, index{source, name, rest, kind})
		}
	}
	for _, file := range files {
		settings := readUvSources(file)
		for _, part := range []uvAddresses{settings.uvAddresses, settings.Pip} {
			add(file, linksIndex, part.Links...)
			add(file, extraIndex, part.Extra...)
			add(file, defaultIndex, part.Main)
		}
		for _, named := range slices.Backward(settings.Index) {
			kind := extraIndex
			switch {
			case named.Explicit:
				kind = explicitIndex
			case named.Default:
				kind = defaultIndex
			case named.Format == "flat":
				kind = linksIndex
			}
			all = append(all, index{file, named.Name, named.URL, kind})
		}
	}
	fromVariable := func(name string, kind indexKind) { add("the variable "+name, kind, strings.Fields(getenv(name))...) }
	fromVariable("UV_FIND_LINKS", linksIndex)
	fromVariable("UV_EXTRA_INDEX_URL", extraIndex)
	fromVariable("UV_INDEX_URL", defaultIndex)
	fromVariable("UV_INDEX", extraIndex)
	fromVariable("UV_DEFAULT_INDEX", defaultIndex)
	return slices.DeleteFunc(all, func(i index) bool { return i.address == "" })
}

// uvSources is what a file of uv's settings says about where packages come from.
type uvSources struct {
	uvAddresses
	Pip   uvAddresses
	Index []struct {
		Name, URL, Format string
		Default, Explicit bool
	}
}

type uvAddresses struct {
	Main    string   `toml:"index-url"`
	Extra   []string `toml:"extra-index-url"`
	Links   []string `toml:"find-links"`
	NoIndex bool     `toml:"no-index"`

	// These take any type, since an error would keep the file's indexes from being read.
	Before any `toml:"exclude-newer"`
	Exempt any `toml:"exclude-newer-package"`
}

func readUvSources(file string) (settings uvSources) {
	_ = toml.Unmarshal(readSettings(file), &settings) // uv reports a file that doesn't parse
	return settings
}

// pipIndexes lists those in pip's settings, which pipx goes by.
func (l Launch) pipIndexes() (all []index) {
	keys := []string{"index-url", "extra-index-url", "find-links"}
	add := func(source, list string) {
		for address := range strings.FieldsSeq(list) {
			all = append(all, index{source: source, address: address})
		}
	}
	for _, key := range keys {
		variable := "PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		add("the variable "+variable, l.getenv(variable))
	}
	files := []string{
		l.path(l.getenv("PIP_CONFIG_FILE")), l.baseFolder("XDG_CONFIG_HOME", ".config") + "/pip/pip.conf",
		l.home() + "/.pip/pip.conf", l.home() + "/Library/Application Support/pip/pip.conf",
		"/etc/pip.conf", "/etc/xdg/pip/pip.conf",
	}
	if files[0] == os.DevNull { // pip then reads none
		return all
	}
	for _, file := range files {
		eachINISetting(readSettings(file), "=:", func(key, value string) {
			if slices.Contains(keys, strings.ReplaceAll(key, "_", "-")) {
				add(file, value)
			}
		})
	}
	return all
}

// checkPythonOrigin leaves a project's uv.toml and pyproject.toml alone, since uvx doesn't read them either.
func (l Launch) checkPythonOrigin(r launcher.Request) error {
	files := []string{l.path(l.own("UV_CONFIG_FILE")), l.baseFolder("XDG_CONFIG_HOME", ".config") + "/uv/uv.toml"}
	if l.own("HOME")+l.own("XDG_CONFIG_HOME") == "" {
		files = files[:1]
	}
	wanted := uvIndexes(files, l.own)
	if l.launcher() == "pipx" {
		wanted = append(wanted, l.pipIndexes()...)
	}
	own := append(uvIndexes(uvSettingsFiles(), os.Getenv), index{address: publicIndex})
	for _, other := range wanted {
		if !slices.ContainsFunc(own, func(i index) bool { return sameAddress(i.address, other.address) }) {
			return problem.New("%s names an index that your own uv settings don't, "+
				"so %s may be someone else's package there", other.source, r.Name).
				Hint("if you trust that index, add it as an [[index]] to ~/.config/uv/uv.toml, and try again")
		}
	}
	return l.checkInstalledTool(r)
}

// checkInstalledTool fails if uvx would run a tool that `uv tool install` took from a folder, git or an address.
func (l Launch) checkInstalledTool(r launcher.Request) error {
	if r.IsGit() {
		return nil
	}
	if l.launcher() == "pipx" || l.asksForLatest(r, r.Name) || slices.Contains(l.launcherWords(r), "--isolated") {
		return nil
	}
	tools := cmp.Or(l.getenv("UV_TOOL_DIR"), l.baseFolder("XDG_DATA_HOME", ".local/share")+"/uv/tools")
	dir := filepath.Join(tools, normalName(r.Name))
	var receipt struct {
		Tool struct {
			Requirements []struct{ Name, Directory, Editable, Path, Git, URL string }
		}
	}
	_ = toml.Unmarshal(readSettings(filepath.Join(dir, "uv-receipt.toml")), &receipt) // or it isn't installed
	for _, from := range receipt.Tool.Requirements {
		if from.Directory+from.Editable+from.Path+from.Git+from.URL != "" {
			return problem.New("uvx runs the %s that is installed in %s, where %s is not from an index",
				r.Name, dir, from.Name).
				Hint("lock the program in that folder's bin; for the index's package, write `uvx --isolated`")
		}
	}
	return nil
}

// HasPackage reports whether a virtual environment has some version of the package that a requirement names.
func HasPackage(environment, requirement string) bool {
	wanted := normalName(requirement[:strings.IndexAny(requirement+"[", "[=<>!~")])
	installed, _ := localfs.Glob(filepath.Join(environment, "lib", "*", "site-packages", "*.dist-info"))
	return slices.ContainsFunc(installed, func(dir string) bool {
		name, _, _ := strings.Cut(filepath.Base(dir), "-")
		return normalName(name) == wanted
	})
}
