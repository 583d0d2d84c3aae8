package guarded

import (
	"maps"
	"path"
	"slices"
	"strings"
)

// This file restates a Policy for a kernel that judges by a path alone, and can't ask. A file that would be hidden
// only for some content is hidden whatever it holds, and so is a draft. But the server's own drafts can't be
// told from the user's, so a write grant guards only some.
//
// No path is ever a part of a regular expression. An expression skips a grant's own names by counting them.

// A Filter is a condition on a file. It has one of the types below.
type Filter interface{ isFilter() }

// The filters.
type (
	// Matches is a regular expression for the whole path, with only ^ $ [] () | ? + and *.
	Matches string
	// Is holds for this path.
	Is string
	// Below holds for this path and all that is in it.
	Below string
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

const (
	anyName = "[^/]*"
	// addition is what may follow a name in that of its copy.
	addition = "([^/a-zA-Z][^/]*)?"
	// maxNames bounds the part of an expression that holds names, since Seatbelt reads no long string.
	maxNames = 560

	// Characters that a file system takes for ASCII letters, or ignores. A name that differs from ASCII only by
	// these is guarded. ß is too common for that, so spell looks for it.
	lookAlikes = "\u017f|\u212a|\ufb00|\ufb01|\ufb02|\ufb03|\ufb04|\ufb05|\ufb06|\u200c|\u200d|\u200e|\u200f|" +
		"\u202a|\u202b|\u202c|\u202d|\u202e|\u206a|\u206b|\u206c|\u206d|\u206e|\u206f|\ufeff"
	printable      = "[ -.0-~]"
	disguisedName  = printable + "*(" + lookAlikes + ")(" + printable + "|\u00df|\u1e9e|" + lookAlikes + ")*"
	shortName      = "[^/.][^/.]?[^/.]?[^/.]?[^/.]?[^/.]?~[0-9]+([.][^/]?[^/]?[^/]?)?"
	hexDigit       = "[0-9a-fA-F-]"
	anonymousNames = "[.](goutputstream-|nfs[0-9a-f][0-9a-f]|fuse_hidden[0-9a-f])[^/.]+"
	gitFolderName  = anyName + "[.][gG][iI][tT]"
)

// top matches the start of a path that lies directly in a folder as deep as this one.
func top(folder string) string {
	return "^" + strings.Repeat("/[^/]+", strings.Count(strings.TrimSuffix(folder, "/"), "/")) + "/"
}

// inside matches the folders of a path at any depth below one as deep as this.
func inside(folder string) string { return top(folder) + "([^/]+/)*" }

// spell returns the expression for a name of the table, in any letter case.
func spell(name string) string {
	var b strings.Builder
	for i := 0; i < len(name); i++ {
		switch c := name[i]; {
		case strings.HasPrefix(name[i:], "ss"):
			b.WriteString("([sS][sS]|\u00df|\u1e9e)")
			i++
		case 'a' <= c && c <= 'z':
			b.Write([]byte{'[', c, c - 'a' + 'A', ']'})
		case c == '*':
			b.WriteString(anyName)
		case c == '.':
			b.WriteString("[.]")
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

func spellAll(names []string) (spelled []string) {
	for _, name := range names {
		spelled = append(spelled, spell(name))
	}
	return spelled
}

// oneOf matches any of the names between before and after.
func oneOf(before string, names []string, after string) (filters Any) {
	for len(names) > 0 {
		n, size := 1, len(names[0])
		for ; n < len(names) && size+len(names[n]) < maxNames; n++ {
			size += len(names[n]) + 1
		}
		filters = append(filters, Matches(before+"("+strings.Join(names[:n], "|")+")"+after))
		names = names[n:]
	}
	return filters
}

// looksLikeCopy holds for a name that has any of the marks which originalOf and withoutInnerMark cut off.
func looksLikeCopy() Filter {
	const trailer = "[ -.0-9_]*([.][^/.]*)?$"
	endings := append(spellAll(copySuffixes), "[.][sS][wW][^/]", "[.][0-9~_-]+", "[.]"+strings.Repeat(hexDigit, 8)+"+")
	return Any{oneOf("", endings, "$"), oneOf("[._ -]", spellAll(copyMarks), trailer), Matches(" [(]" + trailer)}
}

// tableFilters returns the names below root that have one of the rules: those that guard all that is in a folder,
// and those that guard only a file.
func tableFilters(root string, rules Rule, skip scope) (whole Any, file Filter) {
	var exact, copies Any
	// The folder of a name such as .docker/config.json may be the grant itself.
	for _, nested := range []bool{false, true} {
		var wholeNames, fileNames, copyNames []string
		for _, r := range table {
			for _, name := range r.names {
				folder, last := path.Split(name)
				if r.rule&rules == 0 || r.only&skip != 0 || (folder != "") != nested {
					continue
				}
				if r.only&files == 0 {
					wholeNames = append(wholeNames, spell(name))
				} else {
					fileNames = append(fileNames, spell(name))
				}
				if r.only&originals == 0 {
					copyNames = append(copyNames, spell(folder)+copyOf(last))
				}
			}
		}
		start := inside(root)
		if nested {
			start = inside(path.Dir(root))
		}
		whole = append(whole, oneOf(start, wholeNames, "(/|$)")...)
		exact = append(exact, oneOf(start, fileNames, "$")...)
		copies = append(copies, oneOf(start, copyNames, "$")...)
	}
	whole = append(whole, Matches(inside(root)+"("+shortName+"|"+disguisedName+")(/|$)"))
	exact = append(exact, Matches(inside(root)+anonymousNames+"$"))
	isCopy := Any{looksLikeCopy(), Matches("/[.]?#[^/]*$")}
	return whole, All{Not{Folder{}}, Any{exact, All{isCopy, copies}}}
}

// copyOf matches a name with anything added where a copy's name may have it.
func copyOf(name string) string {
	start := "[.#]*"
	if name[0] == '*' {
		start = ""
	}
	if dot := strings.LastIndexByte(name, '.'); dot > 0 && name[dot-1] != '*' {
		return start + spell(name[:dot]) + addition + spell(name[dot:]) + addition
	}
	return start + spell(name) + addition
}

// gitFilters restates gitRule. start matches a path as far as the slash after git's folder.
func gitFilters(start string) (secret, logs Filter) {
	const anyDepth = "([^/]+/)*"
	names := oneOf(start+anyDepth+"[.#]*", spellAll([]string{"config", "credentials"}), addition+"$")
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

// ByName returns the guards that the table gives the grant at root. Most grants of one depth have the same.
func (p *Policy) ByName(root string) (guards Guards) {
	g := p.grantAt(root)
	if g.Programs || g.inPrograms || g.gitFolder != "" {
		return guards
	}
	var skip scope
	// A program's folder counts only below names that can't be guarded themselves.
	inPrograms := Any{Matches(top(root) + "(([^/.~]+|[.]venv|python3[.][0-9]+)/)*(" +
		strings.Join(programFolders, "|") + ")/")}
	if g.Temporary { // from where a folder can be moved into a grant
		skip, inPrograms = permanent, nil
	}
	inGit := inside(root) + gitFolderName + "/"
	sample := Matches("/[.](env|dev[.]vars)([.][a-z]+)?[._-](" + strings.Join(sampleWords, "|") + ")$")
	guarded := func(rules Rule, more ...Filter) Any {
		whole, file := tableFilters(root, rules, skip)
		file = All{file, Not{Matches(inGit)}, Not{sample}}
		return Any{All{Not{inPrograms}, append(Any{whole, file}, more...)}}
	}
	lockedBy := Runs
	if g.opened == 0 {
		secret, logs := gitFilters(inGit)
		guards.Hidden, lockedBy = guarded(Hides, secret, logs), Runs|Hides
	}
	guards.Locked = guarded(lockedBy)
	// A folder that was filled under another name would bring a guarded file with it.
	folders := spellAll(slices.Sorted(maps.Keys(names().inFolder)))
	guards.Barred = Any{All{Not{inPrograms}, oneOf(inside(root), folders, "$")}}
	return guards
}

// ByPath returns the other guards of the grant at root: those of a git folder that it is, and of single paths in it.
func (p *Policy) ByPath(root string) (guards Guards) {
	g := p.grantAt(root)
	if g.Programs {
		return guards
	}
	if g.gitFolder != "" {
		guards = g.gitGuards()
	} else if !g.Temporary && !g.inPrograms && g.opened == 0 {
		names := drafts(root, g.Write)
		guards.Hidden, guards.Locked = Any{names}, Any{names}
	}
	for _, name := range slices.Sorted(maps.Keys(p.paths)) {
		rule := p.paths[name] &^ g.opened &^ Sample
		if name == root || !Within(name, root) || rule == 0 {
			continue
		}
		guards.Locked = append(guards.Locked, Below(name))
		if rule&Hides != 0 {
			guards.Hidden = append(guards.Hidden, Below(name))
		}
		if rule&Repository != 0 {
			secret, logs := gitFilters(top(name))
			guards.Hidden = append(guards.Hidden, All{Below(name), Any{secret, logs}})
		}
		for dir := path.Dir(name); len(dir) > len(root); dir = path.Dir(dir) {
			guards.Barred = append(guards.Barred, Is(dir))
		}
	}
	return guards
}

// drafts restates DraftRule for the files below root. Where the server may write, it leaves out the names under which
// programs save their own files.
func drafts(root string, writable bool) Filter {
	const letter, word, digit = "[0-9a-zA-Z]", "[0-9a-zA-Z_]", "[0-9]"
	anyOf := func(names ...string) string { return "(" + strings.Join(spellAll(names), "|") + ")" }
	tmp, subject := anyOf("tmp", "temp"), anyOf("env", "secret", "secrets")
	ten, eight, extension := strings.Repeat(word, 10), strings.Repeat(word, 8), "([.]"+word+"+)?"
	typed := func(words string) Filter {
		return Matches("/[._]*(" + subject + "[._-])?" + words + digit + "*([._-]" + subject + ")?([.]" +
			anyOf("txt", "json", "yml", "yaml", "toml") + ")?$")
	}
	names := Any{
		Matches("/" + spell("tmp.") + ten + extension + "$"), Matches("[.]" + anyOf("dec", "decrypted", "plain") + "$"),
		typed(anyOf("tmp", "temp", "tmpfile", "tempfile", "decrypted")),
	}
	if writable {
		names = append(names, All{typed(anyOf("new", "plain")), Matches(subject + "[^/]*$")})
	} else {
		names = append(names, typed(anyOf("new", "plain")), Matches(spell(".new")+"$"),
			Matches("[.]"+tmp+"([.-][0-9a-fA-F.-]+|[.]"+ten+extension+")?$"),
			oneOf("/", []string{
				spell("tmp") + eight + extension, "[.]tmp" + strings.Repeat(letter, 6),
				"[.]?" + tmp + "[._-]?" + digit + "+", "sed[a-z]*[A-Z0-9]" + strings.Repeat(letter+"?", 5),
			}, "$"))
	}
	others := Matches(inside(root) + "(" + gitFolderName + "|" + strings.Join(programFolders, "|") + ")/")
	return All{names, Matches(inside(root) + "[^/]+$"), Not{Folder{}}, Not{others}}
}

// gitGuards is for a grant that is a git folder, or lies in one.
func (g *grant) gitGuards() (guards Guards) {
	start, other := top(g.gitFolder), Not{Is(g.Path)}
	secret, logs := gitFilters(start)
	hidden := Any{secret, Matches(inside(g.Path) + "(" + shortName + "|" + disguisedName + ")(/|$)")}
	if g.Git != 0 && g.Git != NamedOwn {
		users := All{Not{oneOf(start, spellAll(gitEntries), "([.]lock|[.]new)?(/|$)")}}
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
		guards.Locked = append(guards.Locked, oneOf(start+"[.#]*", spellAll(gitCommands), addition+"(/|$)"))
	}
	return guards
}
