package guarded

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
)

// This file restates the table, and the names of copies and drafts, as filters. Those for files look only at the last
// name of a path, so all grants share them.

const (
	// Characters that a file system takes for ASCII letters, or ignores. A name that differs from ASCII only by
	// these is guarded. ß is too common for that, so atoms looks for it.
	lookAlikes = "\u017f|\u212a|\ufb00|\ufb01|\ufb02|\ufb03|\ufb04|\ufb05|\ufb06|\u200c|\u200d|\u200e|\u200f|" +
		"\u202a|\u202b|\u202c|\u202d|\u202e|\u206a|\u206b|\u206c|\u206d|\u206e|\u206f|\ufeff"
	printable      = "[ -.0-~]"
	anonymousNames = `/\.(goutputstream-|nfs[0-9a-f][0-9a-f]|fuse_hidden[0-9a-f])[^/.]+$`
	gitFolderName  = anyName + `\.[gG][iI][tT]`

	letter, word, digit = "[0-9a-zA-Z]", "[0-9a-zA-Z_]", "[0-9]"
	tempWord            = "[tT][eE]?[mM][pP]"
	// saving is what a program adds to the name of a file that it saves by renaming.
	saving = "[-._][-._0-9a-f]*" + tempWord + "[-._0-9a-f]*"

	// No name in the table ends in one of these.
	ordinaryEndings = "c|h|cc|cpp|cs|go|java|kt|php|py|rb|rs|sh|sql|swift|js|jsx|mjs|ts|tsx|vue|svelte|gradle|" +
		"css|html|md|rst|txt|csv"
)

// hookNames are the files that git runs from core.hooksPath. The user may point that at any folder while a server runs.
var hookNames = []string{
	"applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist", "p4-pre-submit",
	"p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit", "post-index-change", "post-merge",
	"post-receive", "post-rewrite", "post-update", "pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit",
	"pre-push", "pre-rebase", "pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
	"reference-transaction", "sendemail-validate", "*hooks/update",
}

// A family is the rows of the table that every grant treats alike.
type family struct {
	rule Rule
	only scope
	// whole and nested guard all that is in a folder. Each name in nested has a folder before it.
	whole, nested []string
	// exact matches the other names. copies matches any name with what a copy's name may add to it.
	exact, copies Any
}

var families = sync.OnceValue(func() []family {
	all := []family{{rule: Hides}, {rule: Hides, only: permanent}, {rule: Hides | Runs}, {rule: Runs}}
	for i := range all {
		all[i].collect(append(slices.Clone(table), row{Runs, files | originals, hookNames}))
	}
	return all
})

func (f *family) collect(rows []row) {
	exact, copies := map[string][]string{}, map[string][]string{} // stems, by their extensions
	for _, r := range rows {
		if (r.rule&Hides != 0) != (f.rule&Hides != 0) || r.rule&Runs != f.rule&Runs || r.only&permanent != f.only {
			continue
		}
		for _, name := range r.names {
			folder, last := path.Split(name)
			stem, extension := cutExtension(last)
			switch {
			case r.only&files != 0 && extension == ".json": // which is common enough to be written once
				exact[extension] = append(exact[extension], folder+stem)
			case r.only&files != 0:
				exact[""] = append(exact[""], name)
			case folder == "":
				f.whole = append(f.whole, name)
			default:
				f.nested = append(f.nested, name)
			}
			if stem[0] != '*' {
				stem = leadMark + stem
			}
			if r.only&originals == 0 {
				copies[extension] = append(copies[extension], folder+stem)
			}
		}
	}
	for _, extension := range slices.Sorted(maps.Keys(exact)) {
		f.exact = append(f.exact, oneOf("/", exact[extension], spell(extension)+"$")...)
	}
	for _, extension := range slices.Sorted(maps.Keys(copies)) {
		end := addition
		if extension != "" { // a.json.bak, "a copy.json" or a.tmp
			end = "(" + spell(extension) + addition + "|[^/a-zA-Z][^/]*" + spell(extension) + "|" + saving + ")"
		}
		f.copies = append(f.copies, oneOf("/", copies[extension], end+"$")...)
	}
}

// cutExtension finds none in a name such as ".env" or "*.key".
func cutExtension(name string) (stem, extension string) {
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 || name[dot-1] == '*' {
		return name, ""
	}
	return name[:dot], name[dot:]
}

// tableFilters returns the names that have one of the rules: those that guard all that is in a folder, and those
// that guard only a file.
func (g *grant) tableFilters(rules Rule) (whole Any, file Filter) {
	whole = Any{aliases(g.below(g.Path))}
	exact, copies := Any{Matches(anonymousNames)}, Any{}
	for _, f := range families() {
		if f.rule&rules == 0 || g.Temporary && f.only&permanent != 0 {
			continue
		}
		// The folder of a name such as .github/hooks may be the grant itself.
		whole = append(whole, oneOf(g.below(g.Path), f.whole, "(/|$)"), oneOf(g.below(path.Dir(g.Path)), f.nested, "(/|$)"))
		exact, copies = append(exact, f.exact), append(copies, f.copies)
	}
	return whole, All{Not{Folder{}}, Any{exact, All{isCopy(), copies}}}
}

// below matches the folders of a path at any depth below one that is as deep as this. If none of the grant's own
// names could be taken for a guarded one, it need not count them, and grants of all depths get the same filters.
func (g *grant) below(folder string) string {
	for dir := g.folded; dir != path.Dir(dir); dir = path.Dir(dir) {
		if ruleOf(path.Base(path.Dir(dir)), path.Base(dir), files) != 0 {
			return inside(folder)
		}
	}
	if strings.ContainsFunc(g.Path, func(r rune) bool { return r >= '~' }) {
		return inside(folder)
	}
	return "/"
}

// aliases matches a name that a file system may take for any guarded one.
func aliases(start string) Filter {
	short := "[^/.]" + upTo(5, "[^/.]") + `~[0-9]+(\.` + upTo(3, "[^/]") + ")?"
	disguised := printable + "*(" + lookAlikes + ")(" + printable + "|\u00df|\u1e9e|" + lookAlikes + ")*"
	return Any{Matches(start + short + "(/|$)"), Matches(start + disguised + "(/|$)")}
}

// isCopy holds for a name that may be that of a backup, or of a file that is being saved.
var isCopy = sync.OnceValue(func() Filter {
	return All{Any{looksLikeCopy(), looksTemporary()}, Not{savesOrdinaryFile}}
})

// looksLikeCopy holds for a name that has any of the marks which originalOf and withoutInnerMark cut off.
func looksLikeCopy() Filter {
	const trailer = `[ -.0-9_]*(\.[^/.]*)?$`
	return Any{
		oneOf("", copySuffixes, "$"), oneOf("[-._ ]", copyMarks, trailer), Matches(" [(]" + trailer),
		Matches(`\.([sS][wW][^/]|[-0-9~_]+|` + strings.Repeat("[-0-9a-fA-F]", 8) + "+)$"), Matches(`/\.?#[^/]*$`),
	}
}

// looksTemporary holds for a name with a mark that scripts, libraries and macOS add while they save a file.
func looksTemporary() Filter {
	random := Matches(`\.(tmp)?` + strings.Repeat(word, 6) + upTo(2, word+word) + "$") // as from mktemp or rsync
	return Any{
		Matches("[^a-zA-Z]" + tempWord + addition + "$"), Matches(`(/\.![0-9]+!|\.sb-)[^/]*$`),
		Matches(strings.Repeat(digit, 5) + `(\.json)?$`), oneOf(`\.`, []string{"part", "partial", "swap"}, "$"),
		All{random, Not{Matches(`\.(` + ordinaryEndings + "|" + strings.Join(sampleWords, "|") + ")$")}},
	}
}

// savesOrdinaryFile holds while a program saves a file such as api_key.py, whose name only starts as a guarded one.
const savesOrdinaryFile = Matches("/" + word + `[^/]*\.(` + ordinaryEndings + ")" + saving + "$")

// twinsOf returns the starts of the names under which a file at this path is saved.
func twinsOf(name string) Any {
	folder, last := path.Split(name)
	stem, _ := cutExtension(last)
	return Any{Starts(name + "."), Starts(folder + "." + last + "."), Is(folder + stem + ".tmp")}
}

// drafts restates DraftRule. Where the server may write, it leaves out the names under which programs save their own
// files.
func (g *grant) drafts() Filter {
	subject := anyOf("env", "secret", "secrets")
	ten, eight, extension := strings.Repeat(word, 10), strings.Repeat(word, 8), `(\.`+word+"+)?"
	typed := func(words ...string) Filter {
		end := anyOf(words...) + digit + "*([-._]" + subject + `)?(\.` + anyOf("txt", "json", "yml", "yaml", "toml") + ")?$"
		return Matches("/[._]*(" + subject + "[-._])?" + end)
	}
	names := Any{
		Matches("/" + spell("tmp.") + ten + extension + "$"), oneOf(`\.`, []string{"dec", "decrypted", "plain"}, "$"),
		typed("tmp", "temp", "tmpfile", "tempfile", "decrypted"),
	}
	if g.Write {
		names = append(names, All{typed("new", "plain"), Matches(subject + "[^/]*$")})
	} else {
		names = append(names, typed("new", "plain"), Matches(spell(".new")+"$"),
			Matches(`\.`+tempWord+`([-.][-.0-9a-fA-F]+|\.`+ten+extension+")?$"),
			Matches("/("+spell("tmp")+eight+extension+`|\.tmp`+strings.Repeat(letter, 6)+`|\.?`+tempWord+"[-._]?"+digit+
				"+|sed[a-z]*[A-Z0-9]"+upTo(5, letter)+`|\.dat\.nosync[^/]+)$`))
	}
	others := Matches(g.below(g.Path) + "(" + gitFolderName + "|" + strings.Join(programFolders, "|") + ")/")
	return All{names, Not{Folder{}}, Not{others}}
}
