// Package recipes knows what popular servers need in a cage, and proposes grants for any server.
//
// [Propose] reads a server's own arguments and variables, and adds what its recipe says.
//
// A [Recipe] grants nothing by itself. It is shown to a person as a proposal, and what they accept becomes plain keys
// in mcp.lock. The recipes are in recipes.toml, of which only the part that is asked for gets parsed.
package recipes

import (
	_ "embed" // for recipes.toml
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// A Recipe says what one published server needs.
type Recipe struct {
	// Code names the server as npm:PACKAGE, pypi:PACKAGE or image:REPOSITORY.
	Code []string
	// Programs are those that a line may name apart from the package, besides the one with the package's name.
	Programs []string

	// Hosts are entries of egress. {region} stands for the value of AWS_REGION.
	Hosts []string
	// SelfHosted names the variables and flags that point the server at another instance, in place of Hosts.
	SelfHosted []string `toml:"self_hosted"`
	// Secrets are entries of secrets, each with its host.
	Secrets []string
	// Listen is the port on which the server waits for a browser, unless one of the variables and flags in
	// ListenSettings names another. Those default to --port.
	Listen         string
	ListenSettings []string `toml:"listen_settings"`

	// Project is "read" for a server whose main job is the project. It gets that in place of its hosts off this machine.
	// "none" is for a server that has no use for the project.
	Project string
	// Writes says that the server's job is to change the paths in its arguments.
	Writes bool
	// Data names the variables and flags that hold the file or folder in which the server keeps its data.
	Data []string
	// SignIn is for a server that uses a login which the user made earlier, often with another tool.
	SignIn SignIn `toml:"sign_in"`
	// Env has the variables that make the server keep its data in its home, or stop its telemetry.
	Env []string

	// Browser has the flags for a browser in a cage. The last one takes another browser's path, and is not proposed.
	Browser        []string
	InstallScripts []string `toml:"install_scripts"`
	Resources      lockfile.ResourceMode
	// Open has entries of open, for the arguments that a tool reads although its schema leaves them out.
	Open []string
	// Note tells a person what no proposal covers.
	Note string
}

//go:embed recipes.toml
var source string

// A book is what recipes.toml has before its first recipe.
type book struct {
	Telemetry []string
	Ordinary  []string
	Models    []string
	Services  map[string][]string
	Prefixes  map[string]string
}

const recipeHeader = "[[recipe]]"

var load = sync.OnceValue(func() book {
	head, _, _ := strings.Cut(source, recipeHeader)
	return decode[book](head)
})

func decode[T any](text string) (value T) {
	if _, err := toml.Decode(text, &value); err != nil {
		panic(err) // the file is a part of the program
	}
	return value
}

// recipesWith parses only the recipes that contain a text. A proxy may look up its recipe while its server starts, and
// that must not get slower as the file grows.
func recipesWith(text string) (found []Recipe) {
	for _, table := range strings.Split(source, recipeHeader)[1:] {
		if strings.Contains(table, text) {
			found = append(found, decode[Recipe](table))
		}
	}
	return found
}

// For returns the recipe for the code that a server runs. Code that only has the name of a published server has none:
// an alias, a folder, a git source, a pulled artifact, or a line that adds other packages or runs another program.
func For(s lockfile.Server) (Recipe, bool) {
	code, program := codeOf(s)
	if code == "" {
		return Recipe{}, false
	}
	for _, r := range recipesWith(`"` + code + `"`) {
		if slices.Contains(r.Code, code) && (program == "" || slices.Contains(r.Programs, program)) {
			return r, true
		}
	}
	return Recipe{}, false
}

// codeOf spells a server's code as [Recipe.Code] does. program is "" unless it differs from the package's name.
func codeOf(s lockfile.Server) (code, program string) {
	if s.URL != "" || s.From != "" || len(s.Entrypoint) > 0 {
		return "", ""
	}
	if s.Image != "" {
		return "image:" + strings.TrimPrefix(launcher.Repository(s.Image), "docker.io/"), ""
	}
	r, isPackage, _ := launcher.Parse(s.Command)
	// Listing the harmless fields leaves out whatever else a request may say about the source of its code.
	published := launcher.Request{
		Name: r.Name, Spec: r.Spec, Python: r.Python, Extras: r.Extras, Interpreter: r.Interpreter, Prerelease: r.Prerelease,
	}
	if !isPackage || !r.SameCode(published) || strings.ContainsAny(r.Spec, ":/") {
		return "", ""
	}
	if r.Bin != path.Base(r.Name) {
		program = r.Bin
	}
	if r.Python {
		normalize := strings.NewReplacer("_", "-", ".", "-").Replace
		name := normalize(strings.ToLower(r.Name))
		if normalize(program) == name {
			program = ""
		}
		return "pypi:" + name, program
	}
	return "npm:" + r.Name, program
}

// IsTelemetry reports whether a host only collects usage data or offers updates, so that no server needs it to work.
func IsTelemetry(name string) bool {
	h := lockfile.Host{Name: strings.TrimSuffix(strings.ToLower(name), ".")}
	return slices.ContainsFunc(load().Telemetry, func(known string) bool { return lockfile.Host{Name: known}.Covers(h) })
}
