package guarded

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// This file restates a Policy for a kernel that judges by a path alone, and can't ask. A file that would be hidden
// only for some content is hidden whatever it holds, and so is a draft. But the server's own drafts can't be
// told from the user's, so a write grant guards only those whose names hint at a guarded file.
//
// No path is ever a part of a regular expression. Where it must, an expression skips a grant's own names by
// counting them.

// A Filter is a condition on a file. It has one of the types below.
type Filter interface{ isFilter() }

// The filters.
type (
	// Matches is a regular expression for the whole path, with only ^ $ [] () | ? + * and \..
	Matches string
	// Is holds for this path.
	Is string
	// Below holds for this path and all that is in it.
	Below string
	// Starts holds for a path that starts with this text.
	Starts string
	// Folder holds for any folder.
	Folder struct{}
	// All holds if it is empty.
	All []Filter
	// Any doesn't hold if it is empty.
	Any []Filter
	// Not is the opposite of its Filter.
	Not struct{ Filter }
)

func (Matches) isFilter() {}
func (Is) isFilter()      {}
func (Below) isFilter()   {}
func (Starts) isFilter()  {}
func (Folder) isFilter()  {}
func (All) isFilter()     {}
func (Any) isFilter()     {}

// Guards say what a server may not do in one grant. They mean nothing for a path outside it.
type Guards struct {
	Hidden Any // can't be read
	Locked Any // can't be changed, made or removed
	Kept   Any // can't be removed or renamed
	Barred Any // can't be made, not by renaming either
}

// gitFilters restates gitRule. start matches a path as far as the slash after git's folder.
func gitFilters(start string) (secret, logs Filter) {
	const anyDepth = "([^/]+/)*"
	names := oneOf(start+anyDepth+"[.#]*", []string{"config", "credentials"}, addition+"$")
	secret = Any{
		All{names, Not{Folder{}}, Not{Matches(start + "(refs|logs)/")}},
		Matches(start + spell("git-crypt") + addition + "(/|$)"),
	}
	return secret, All{Matches(start + anyDepth + spell("logs/")), Not{Folder{}}, Not{Matches(start + "refs/")}}
}

// grantAt returns what the policy knows of one of its grants.
func (p *Policy) grantAt(root string) *grant {
	return &p.grants[slices.IndexFunc(p.grants, func(g grant) bool { return g.Path == root })]
}

// ByName returns the guards that the table gives the grant at root, and the paths to which they don't apply.
// Most grants have the same guards.
func (p *Policy) ByName(root string) (guards Guards, exempt Any) {
	g := p.grantAt(root)
	if g.Programs || g.inPrograms || g.gitFolder != "" {
		return guards, nil
	}
	exempt = Any{Is(root)}
	if !g.Temporary { // from where a folder can be moved into a grant
		// A program's folder counts only below names that can't be guarded themselves.
		exempt = append(exempt, Matches(top(root)+`(([^/.~]+|\.venv|python3\.[0-9]+)/)*(`+
			strings.Join(programFolders, "|")+")/"))
	}
	inGit := g.below(root) + gitFolderName + "/"
	sample := Matches(`/\.(env|dev\.vars)(\.[a-z]+)?[-._](` + strings.Join(sampleWords, "|") + ")(" + saving + ")?$")
	guarded := func(rules Rule) Any {
		whole, file := g.tableFilters(rules)
		return Any{whole, All{file, Not{Matches(inGit)}, Not{sample}}}
	}
	if g.opened != 0 {
		guards.Locked = guarded(Runs)
	} else {
		secret, logs := gitFilters(inGit)
		guards.Hidden, guards.Locked = append(guarded(Hides), secret, logs), guarded(Runs|Hides)
	}
	if g.opened == 0 && !g.Temporary {
		drafts := g.drafts()
		guards.Hidden, guards.Locked = append(guards.Hidden, drafts), append(guards.Locked, drafts)
	}
	// A folder that was filled under another name would bring a guarded file with it.
	guards.Barred = oneOf("/", slices.Sorted(maps.Keys(names().inFolder)), "$")
	return guards, exempt
}

// ByPath returns the other guards of the grant at root: those of a git folder that it is, and of single paths in it.
func (p *Policy) ByPath(root string) (guards Guards) {
	g := p.grantAt(root)
	if g.Programs {
		return guards
	}
	if g.gitFolder != "" {
		guards = g.gitGuards()
	}
	var hiddenTwins, lockedTwins Any
	for _, name := range slices.Sorted(maps.Keys(p.paths)) {
		rule := p.paths[name] &^ g.opened &^ Sample
		if name == root || !Within(name, root) || rule == 0 {
			continue
		}
		var twins Any
		if byName := ruleOf("", fold(path.Base(name)), 0); rule&Repository == 0 && rule&^byName&^Pinned != 0 {
			twins = twinsOf(name)
		}
		guards.Locked, lockedTwins = append(guards.Locked, Below(name)), append(lockedTwins, twins...)
		if rule&Hides != 0 {
			guards.Hidden, hiddenTwins = append(guards.Hidden, Below(name)), append(hiddenTwins, twins...)
		}
		if rule&Repository != 0 {
			secret, logs := gitFilters(top(name))
			guards.Hidden = append(guards.Hidden, All{Below(name), Any{secret, logs}})
		}
		for dir := path.Dir(name); len(dir) > len(root); dir = path.Dir(dir) {
			guards.Barred = append(guards.Barred, Is(dir))
		}
	}
	isTwin := All{isCopy(), Not{Folder{}}}
	guards.Hidden = append(guards.Hidden, All{hiddenTwins, isTwin})
	guards.Locked = append(guards.Locked, All{lockedTwins, isTwin})
	return guards
}

// gitGuards is for a grant that is a git folder, or lies in one.
func (g *grant) gitGuards() (guards Guards) {
	start, other := top(g.gitFolder), Not{Is(g.Path)}
	secret, logs := gitFilters(start)
	hidden := Any{secret, aliases(inside(g.Path))}
	if g.Git != 0 && g.Git != NamedOwn {
		users := All{Not{oneOf(start, gitEntries, `(\.lock|\.new)?(/|$)`)}}
		if g.name == ".git" {
			users = append(users, Any{Folder{}, Matches(start + "[^/]+/")})
		}
		hidden = append(hidden, users)
	}
	guards.Hidden, guards.Kept = Any{All{other, Any{hidden, logs}}}, Any{logs}
	guards.Locked = Any{All{other, hidden}}
	if g.Git == ImpliedCommon {
		guards.Locked = Any{All{}}
	} else if g.gitFolder == g.folded {
		guards.Locked = append(guards.Locked, oneOf(start+"[.#]*", gitCommands, addition+"(/|$)"))
	}
	return guards
}
