package recipes

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A Subject is a server that is about to be locked, with what [Propose] must know of this machine.
type Subject struct {
	Keys lockfile.Server
	// Values are the server's variables as it will get them. They may be secrets.
	Values map[string]string
	// FromFile names the variables that come from a file such as .env, which may be meant for other programs too.
	FromFile []string
	// Root is the lockfile's folder. InProject is false if that is no project, as for the personal lock.
	Root      string
	InProject bool
	// AboveProject says that Root may hold many projects. Paths in it may be proposed, but not Root itself.
	AboveProject bool
	// Writable says that the person wants the paths in the variables writable.
	Writable bool
	// HasBrowser says that this machine has a Chromium that a cage can run.
	HasBrowser bool

	// Expand fills in ~ and ${root}.
	Expand func(text string) string
	// GrantCommand, if not nil, spells the command that lets the server write a folder.
	GrantCommand func(folder string) string
	// MayGrant is false for an absolute path that is sensitive or can't be granted.
	MayGrant func(path string, write bool) bool
	// IsHidden reports whether a grant of a path's folder leaves the path out.
	IsHidden func(path string) bool
	// MayReach is false for a host that is never proposed, such as a cloud's metadata service.
	MayReach func(lockfile.Host) bool
	// WasWritable, if not nil, reports whether a caged server of any lockfile may have changed a file.
	WasWritable func(path string) bool
}

// An Item is one proposed entry of a key. A path is absolute, and an item of command has the flags to append.
type Item struct {
	Key, Value string
	Why        string // quotes nothing of the server's settings but a name
	File       string // the data file that a written folder is for
	IsProject  bool   // it gives the project folder, which no setting names
	// ExposesProject marks a host off this machine for a server that has the project, although no setting names that.
	ExposesProject bool
}

// MakesWritable reports whether the item takes the place of a read of this path, which would keep the path read-only.
func (item Item) MakesWritable(path string) bool {
	return item.Key == "write" && (path == item.Value || path == item.File)
}

// A Proposal is what a server seems to need beyond its keys.
type Proposal struct {
	Items []Item
	// Named has a read of each existing path in the settings, for a caller that has nobody to ask about Items.
	Named []Item
	// Bindings are the recipe's entries of secrets, if its hosts apply.
	Bindings []string
	// Notes say what the server may need that is not proposed.
	Notes []string
	// SignIn is what the server lacks to use an earlier sign-in. It takes a person's yes of its own.
	SignIn lockfile.Grants
	// CantSave says why the server's data would be lost, even with Items.
	CantSave error
	// HasRecipe says that a recipe has the last word on whether the server needs a network.
	HasRecipe bool
}

const fromRecipe = "from the server's recipe"

type proposer struct {
	Subject
	Proposal
	recipe   Recipe
	settings []setting
	hosts    []lockfile.Host // that the server has or needs
}

// Propose works out a server's grants from its own arguments and variables, and from its recipe. A server that gets no
// network is also offered the project, read-only. Propose starts nothing, resolves no name and changes no file.
//
// No proposal has both the project folder and a host off this machine, unless a setting names that folder. If the keys
// have the project already, such a host is marked.
func Propose(s Subject) Proposal {
	if s.Keys.URL != "" || s.Keys.Uncaged {
		return Proposal{}
	}
	recipe, hasRecipe := For(s.Keys)
	p := &proposer{Subject: s, recipe: recipe, settings: unpacked(settingsOf(s)), hosts: s.Keys.HostRules().Allow}
	p.HasRecipe = hasRecipe
	p.noteAWSLogin()
	p.fillRegion()
	// At another instance, the broker might not be able to check the certificate, so a token stays a variable.
	if isElsewhere := p.addOwnHosts(); !isElsewhere && !s.Keys.AllowNet {
		hasProject := p.mayGetProject() || p.isGranted(s.Root, false)
		p.addRecipeHosts(recipe.Project == "read" && hasProject && !p.namesProject())
	}
	p.addPaths()
	p.addBrowser()
	p.addRecipeKeys()

	isProject := func(item Item) bool { return item.Value == s.Root }
	hasProject := p.isGranted(s.Root, false) || slices.ContainsFunc(p.Items, isProject)
	p.addServiceHosts(hasProject)
	if p.wantsProject() && !hasProject && p.mayGetProject() {
		p.add(Item{Key: "read", Value: s.Root, Why: "the project, without its secret files", IsProject: true})
	}
	return p.Proposal
}

func (p *proposer) wantsProject() bool {
	return p.recipe.Project == "read" || p.recipe.Project == "" && len(p.hosts) == 0
}

// mayGetProject reports whether the project may be proposed beside the hosts so far. Uncaged, an image sees only its
// mounts, so it has no use for the project.
func (p *proposer) mayGetProject() bool {
	reachesOut := p.Keys.AllowNet || slices.ContainsFunc(p.hosts, func(h lockfile.Host) bool { return !h.IsLoopback() })
	return !reachesOut && p.InProject && !p.AboveProject && p.Keys.Image == "" && p.MayGrant(p.Root, false)
}

// namesProject reports whether one of the server's own settings is the project folder.
func (p *proposer) namesProject() bool {
	return slices.ContainsFunc(p.settings, func(s setting) bool { return slices.Contains(p.pathsIn(s), p.Root) })
}

// hasUnnamedProject reports whether the server has the project although no setting names it, as a script can.
func (p *proposer) hasUnnamedProject() bool {
	return p.InProject && p.Keys.Image == "" && p.isGranted(p.Root, false) && !p.namesProject()
}

func (p *proposer) addRecipeKeys() {
	r := p.recipe
	for _, entry := range r.Env {
		name := lockfile.VariableName(entry)
		if p.declares(name) {
			continue
		}
		why := "to turn off its telemetry"
		if slices.Contains(r.Data, name) {
			why = "so that it keeps its data in its own home; data that it saved uncaged is not copied there"
		}
		p.add(Item{Key: "env", Value: entry, Why: why})
	}
	port := r.Listen
	movesPort := func(s setting) bool {
		return slices.Contains(r.ListenSettings, s.name) || r.ListenSettings == nil && s.name == "--port"
	}
	if i := slices.IndexFunc(p.settings, movesPort); i >= 0 {
		port = p.settings[i].value
	}
	_, err := strconv.ParseUint(port, 10, 16)
	if r.Listen != "" && err == nil && !p.Keys.AllowNet && !slices.Contains(p.Keys.Listen, port) {
		p.add(Item{Key: "listen", Value: port, Why: fromRecipe})
	}
	for _, name := range r.InstallScripts {
		if !slices.Contains(p.Keys.InstallScripts, name) && p.Keys.Image == "" {
			p.add(Item{Key: "install_scripts", Value: name, Why: fromRecipe})
		}
	}
	for _, argument := range r.Open {
		if !slices.Contains(p.Keys.Open, argument) {
			p.add(Item{Key: "open", Value: argument, Why: "its schema leaves that argument out"})
		}
	}
	if r.Resources != "" && p.Keys.Resources != r.Resources && p.Keys.Resources != lockfile.ResourcesOff {
		p.add(Item{Key: "resources", Value: string(r.Resources), Why: "its resources are data"})
	}
	p.SignIn = SignInFor(p.Subject)
	if p.SignIn.IsZero() && r.Note != "" && !p.Keys.AllowNet && !p.Keys.AllowSensitiveMount {
		p.note("%s", r.Note)
	}
}

// declares reports whether the server's keys give it a variable.
func (p *proposer) declares(name string) bool {
	isIt := func(entry string) bool { return lockfile.VariableName(entry) == name }
	return slices.ContainsFunc(slices.Concat(p.Keys.Env, p.Keys.Secrets), isIt)
}

func (p *proposer) add(item Item) {
	isSame := func(other Item) bool { return other.Key == item.Key && other.Value == item.Value }
	if !slices.ContainsFunc(p.Items, isSame) {
		p.Items = append(p.Items, item)
	}
}

func (p *proposer) note(format string, args ...any) {
	p.Notes = lockfile.AddOnce(p.Notes, fmt.Sprintf(format, args...))
}

// Apply returns the keys with an item added. A path must be spelled as mcp.lock has it by now.
func (item Item) Apply(keys lockfile.Server) lockfile.Server {
	var patch lockfile.Patch
	switch item.Key {
	case "command":
		keys.Command = slices.Concat(keys.Command, strings.Fields(item.Value))
		return keys
	case "resources":
		keys.Resources = lockfile.ResourceMode(item.Value)
		return keys
	case "secrets": // the variable would hand over what is brokered
		isPlain := func(entry string) bool { return entry == lockfile.VariableName(item.Value) }
		keys.Env = slices.DeleteFunc(slices.Clone(keys.Env), isPlain)
	}
	patch.Set(item.Key, []string{item.Value})
	patch.Apply(&keys)
	return keys
}
