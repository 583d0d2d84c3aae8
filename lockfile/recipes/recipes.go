// Package recipes knows what popular servers need in a cage, and proposes grants for any server.
//
// [Propose] reads a server's own arguments and variables, and adds what its recipe says.
//
// A [Recipe] grants nothing by itself. It is shown to a person as a proposal, and what they accept becomes plain keys
// in mcp.lock. The recipes are in recipes.toml, which is parsed when the first one is asked for.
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

	// Hosts are entries of egress.
	Hosts []string
	// SelfHosted names the variables and flags that point the server at another instance, in place of Hosts.
	SelfHosted []string `toml:"self_hosted"`
	// Secrets are entries of secrets, each with its host.
	Secrets []string
	// Listen is the port on which the server waits for a browser, unless its --port names another.
	Listen string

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

type book struct {
	Telemetry []string
	Ordinary  []string
	Models    []string
	Services  map[string][]string
	Recipes   []Recipe `toml:"recipe"`
}

var load = sync.OnceValue(func() (b book) {
	if _, err := toml.Decode(source, &b); err != nil {
		panic(err) // the file is a part of the program
	}
	return b
})

// For returns the recipe for the code that a server runs. Code that only has the name of a published server has none:
// an alias, a folder, a git source, a pulled artifact, or a line that adds other packages or runs another program.
func For(s lockfile.Server) (Recipe, bool) {
	code, program := codeOf(s)
	if code == "" {
		return Recipe{}, false
	}
	for _, r := range load().Recipes {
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
		return "pypi:" + strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(r.Name)), program
	}
	return "npm:" + r.Name, program
}

// IsTelemetry reports whether a host only collects usage data or offers updates, so that no server needs it to work.
func IsTelemetry(name string) bool {
	h := lockfile.Host{Name: strings.TrimSuffix(strings.ToLower(name), ".")}
	return slices.ContainsFunc(load().Telemetry, func(known string) bool { return lockfile.Host{Name: known}.Covers(h) })
}
