package lockfile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// An otherCheckout recognises fixed text that happened to name the folder in which a server was captured, such as
// "/app" in an example. That was stored as ${root}, since nothing tells it from the server's own working folder. So the
// record has that folder's digest, and prose may still name that very folder there. The client gets the locked text
// either way.
type otherCheckout struct {
	root   string // this checkout, or "" if no other may take its place
	digest string // of the other one
}

// No example has a longer folder. Each length costs a hash when comparing.
const maxOtherCheckout = 255

// Examples name folders such as /usr/src/app. In a deeper one, locking gives the same bytes as anywhere else.
const maxExampleDepth = 3

func folderDigest(folder string) string { return digestOf(jsontree.Text(folder)) }

// texts returns the stored strings of the instructions and the items that have the substring.
func (r *record) texts(substring string) (found []string) {
	note := func(text string) string {
		if strings.Contains(text, substring) {
			found = append(found, text)
		}
		return text
	}
	note(r.instructions)
	for _, item := range r.items {
		item.tree.MapText(note)
	}
	return found
}

// digestRoot returns the root digest for a new record. Text that was captured before keeps the one that it had.
func (r *record) digestRoot(s Server, ps places, previous *record) string {
	all, old := r.texts("${root}"), map[string]bool{}
	for _, text := range previous.texts("${root}") {
		old[text] = true
	}
	fresh := slices.DeleteFunc(slices.Clone(all), func(text string) bool { return old[text] })
	if len(fresh) < len(all) && previous.rootDigest != "" {
		return previous.rootDigest
	}
	// A digest would confirm a guess at a person's folder, which no server's author knows anyway.
	root, home := ps.expand("${root}"), ps.expand("${home}")
	realHome, _ := localfs.EvalSymlinks(home)
	holdsRoot := func(dir string) bool {
		_, inside := store.Below(root, dir)
		return inside && dir != "" && filepath.Dir(dir) != dir
	}
	mayBeFixed := func(text string) bool { return !s.isGivenEachPath(ps.expand(text), root) }
	isDeep := strings.Count(filepath.ToSlash(root), "/") > maxExampleDepth
	if isDeep || holdsRoot(home) || holdsRoot(realHome) || !slices.ContainsFunc(fresh, mayBeFixed) {
		return ""
	}
	return folderDigest(root)
}

// isGivenEachPath reports whether each path of the project in text is one from the server's command or variables.
func (s Server) isGivenEachPath(text, root string) bool {
	var given []string
	for _, word := range slices.Concat(s.Command, s.Env) {
		_, path, _ := strings.Cut(word, "${root}")
		if !strings.Contains(word, "${root}") {
			path = word[strings.LastIndex(word, "=")+1:]
		}
		given = append(given, filepath.ToSlash(filepath.Join(root, path)))
	}
	for i := range len(text) {
		isHere := func(path string) bool {
			rest, found := strings.CutPrefix(filepath.ToSlash(text[i:]), path)
			return found && endsName(strings.TrimPrefix(rest, "/"))
		}
		if (place{dir: root}).at(text, i) && !slices.ContainsFunc(given, isHere) {
			return false
		}
	}
	return true
}

// otherCheckout allows no other folder if the stored text spells this one out, which can't be told from ${root} later.
func (r *record) otherCheckout(ps places) otherCheckout {
	if r.rootDigest == "" {
		return otherCheckout{}
	}
	root := ps.expand("${root}")
	namesRoot := func(text string) bool {
		return strings.Count(CollapseRoot(text, root), "{root}") > strings.Count(text, "{root}")
	}
	if folderDigest(root) == r.rootDigest || slices.ContainsFunc(r.texts(root), namesRoot) {
		return otherCheckout{}
	}
	return otherCheckout{root, r.rootDigest}
}

// settle puts the locked text in each piece of live prose that the other checkout explains.
func (c otherCheckout) settle(locked, live *jsontree.Node, isProse bool) {
	if c.root == "" {
		return
	}
	if isProse && locked.Kind == jsontree.String && live.Kind == jsontree.String && c.explains(locked.Text, live.Text) {
		live.Text = locked.Text
	}
	eachPair(locked, live, func(key string, a, b *jsontree.Node) {
		isProseKey := slices.Contains([]string{"description", "title", "default", "examples"}, key)
		c.settle(a, b, isProseKey || isProse && live.Kind == jsontree.Array)
	})
}

// explains reports whether live is locked, with the other checkout in some of the places where that has this one.
func (c otherCheckout) explains(locked, live string) bool {
	if c.root == "" || locked == live {
		return false
	}
	here, other := place{dir: c.root}, ""
	for i := 0; i < len(locked); {
		own, size := locked[i:i+1], 1
		if here.at(locked, i) {
			own, size = c.root, len(c.root)
			if other == "" {
				other = c.folderAt(live)
			}
			// One folder may start with the other, as a worktree's can. What follows tells which is meant.
			rest, isOther := strings.CutPrefix(live, other)
			ownRest, isOwn := strings.CutPrefix(live, own)
			after := locked[i+size:]
			if other != "" && isOther && (!isOwn || commonLength(after, rest) >= commonLength(after, ownRest)) {
				own = other
			}
		}
		var found bool
		live, found = strings.CutPrefix(live, own)
		if !found {
			return false
		}
		i += size
	}
	return live == ""
}

// folderAt returns the other checkout if text starts with it, or else "".
func (c otherCheckout) folderAt(text string) string {
	for end := 1; end <= min(len(text), maxOtherCheckout); end++ {
		if endsName(text[end:min(len(text), end+maxOtherCheckout)]) && folderDigest(text[:end]) == c.digest {
			return text[:end]
		}
	}
	return ""
}

func commonLength(a, b string) (n int) {
	for n < min(len(a), len(b), maxOtherCheckout) && a[n] == b[n] {
		n++
	}
	return n
}
