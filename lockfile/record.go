package lockfile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
)

// A record is one server's part of the captured section. Captured text in it has
// this machine's folders collapsed to ${root} and ${home}.
type record struct {
	command   []string
	resources ResourceMode
	packages  []Package
	publisher Publisher

	image, imageDigest string
	url                string
	allow              []string

	protocol     string
	serverInfo   *jsontree.Node
	capabilities *jsontree.Node
	instructions string
	items        []recordItem
	rootDigest   string // see [otherCheckout]

	// As read from the file, right or wrong.
	storedDigest, storedCodeDigest string
}

type recordItem struct {
	layout       *layout
	name         string
	tree         *jsontree.Node
	storedDigest string
}

func digestOf(n *jsontree.Node) string {
	return fmt.Sprintf("sha256:%x", sha256.Sum256(n.Canonical()))
}

// codeDigest covers what runs. It lets `mcpcage lock` keep the pins of a server whose
// definitions are damaged.
func (r *record) codeDigest() string {
	n := &jsontree.Node{Kind: jsontree.Object}
	n.Add("command", listTree(r.command))
	n.Add("url", optionalText(r.url))
	n.Add("image", optionalText(r.image))
	n.Add("image_digest", optionalText(r.imageDigest))
	n.Add("publisher", r.publisher.tree())
	if len(r.packages) > 0 {
		list := &jsontree.Node{Kind: jsontree.Array}
		for i := range r.packages {
			list.Values = append(list.Values, r.packages[i].tree())
		}
		n.Add("packages", list)
	}
	return digestOf(n)
}

// isFor reports whether the record was captured for the code that s names.
func (r *record) isFor(s Server) bool {
	return slices.Equal(r.command, s.Command) && r.image == s.PinnedImage() && r.url == s.URL
}

// digest covers the whole record through its stored digests. Empty and default
// members are left out, so that a key added later changes no existing digest.
func (r *record) digest() string {
	n := &jsontree.Node{Kind: jsontree.Object}
	n.Add("code_digest", jsontree.Text(r.storedCodeDigest))
	n.Add("protocol", jsontree.Text(r.protocol))
	n.Add("server_info", r.serverInfo)
	n.Add("capabilities", r.capabilities)
	n.Add("instructions", optionalText(r.instructions))
	n.Add("root_digest", optionalText(r.rootDigest))
	if r.resources != ResourcesLocked {
		n.Add("resources_mode", jsontree.Text(string(r.resources)))
	}
	if len(r.allow) > 0 {
		n.Add("allow", listTree(r.allow))
	}
	for _, item := range r.items {
		if n.Get(item.layout.table) == nil {
			n.Add(item.layout.table, &jsontree.Node{Kind: jsontree.Object})
		}
		n.Get(item.layout.table).Add(item.name, jsontree.Text(item.storedDigest))
	}
	return digestOf(n)
}

// checkDigests returns the most precise mismatch, or nil.
func (r *record) checkDigests(name string) *flaw {
	mismatch := func(what string, key ...string) *flaw {
		return &flaw{append([]string{"locked", name}, key...), what, recaptureHint(name)}
	}
	for _, item := range r.items {
		if digestOf(item.tree) != item.storedDigest {
			return mismatch(fmt.Sprintf("%s %q of %q doesn't match its digest: it was edited or cut short",
				item.layout.kind, item.name, name), item.layout.table, item.name)
		}
	}
	if r.codeDigest() != r.storedCodeDigest {
		return mismatch(fmt.Sprintf(
			"the command and packages of %q don't match their digest: they were edited or cut short",
			name), "code_digest")
	}
	if r.digest() != r.storedDigest {
		return mismatch(fmt.Sprintf("%q doesn't match its digest: something was edited, added, removed or cut short",
			name), "digest")
	}
	return nil
}

// newRecord makes a record of a capture. Where previous holds an equal value,
// that one is kept, so its text doesn't change.
func newRecord(s Server, c Capture, ps places, previous *record) (*record, error) {
	defs := c.Definitions
	collapse := ps.knownTo(s).collapse
	keep := func(old, live *jsontree.Node) *jsontree.Node {
		if jsontree.Equal(old.MapText(ps.expand), live) {
			return old
		}
		return live.MapText(collapse)
	}
	r := &record{
		command:      s.Command,
		resources:    cmp.Or(s.Resources, ResourcesLocked),
		packages:     slices.SortedFunc(slices.Values(c.Packages), ComparePackages),
		publisher:    c.Publisher,
		image:        s.PinnedImage(),
		imageDigest:  c.ImageDigest,
		url:          s.URL,
		allow:        s.allowed(),
		protocol:     defs.Protocol,
		serverInfo:   keep(previous.serverInfo, treeOf(defs.ServerInfo)),
		capabilities: keep(previous.capabilities, treeOf(defs.Capabilities)),
		instructions: keep(jsontree.Text(previous.instructions), jsontree.Text(defs.Instructions)).Text,
	}

	old := map[[2]string]*jsontree.Node{}
	for _, item := range previous.items {
		old[[2]string{string(item.layout.kind), ps.expand(item.name)}] = item.tree
	}
	for _, item := range defs.Items {
		name, live, err := parseItem(item.Kind, item.JSON)
		if err != nil {
			return nil, err
		}
		l := &layouts[layoutIndex(item.Kind)]
		before := old[[2]string{string(item.Kind), name}]
		adoptLocked(item.Kind, before.MapText(ps.expand), live, defs.listed)
		tree := keep(before, live)
		r.items = append(r.items, recordItem{l, tree.Get(l.identity).Text, tree, digestOf(tree)})
	}
	slices.SortFunc(r.items, func(a, b recordItem) int {
		return compareItems(Item{Kind: a.layout.kind, Name: a.name}, Item{Kind: b.layout.kind, Name: b.name})
	})
	r.rootDigest = r.digestRoot(s, ps, previous)
	r.storedCodeDigest = r.codeDigest()
	r.storedDigest = r.digest()
	return r, nil
}

// definitions returns the record's text as it is served on this machine.
func (r *record) definitions(ps places) *Definitions {
	expand := ps.expand
	defs := &Definitions{
		Protocol:     r.protocol,
		ServerInfo:   r.serverInfo.MapText(expand).Compact(),
		Capabilities: r.capabilities.MapText(expand).Compact(),
		Instructions: expand(r.instructions),
		checkout:     r.otherCheckout(ps),
	}
	for _, item := range r.items {
		defs.Items = append(defs.Items, Item{item.layout.kind, expand(item.name), item.tree.MapText(expand).Compact()})
	}
	slices.SortFunc(defs.Items, compareItems)
	return defs
}
