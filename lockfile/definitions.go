package lockfile

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
)

// Kind names a part of what a server says about itself.
type Kind string

// The kinds of item.
const (
	Tool     Kind = "tool"
	Prompt   Kind = "prompt"
	Resource Kind = "resource"
	Template Kind = "template"
)

// The parts that a server has one of. They appear in a [Change], never in an [Item].
const (
	Instructions Kind = "instructions"
	ServerInfo   Kind = "server_info"
	Capabilities Kind = "capabilities"
	Protocol     Kind = "protocol"
)

// An Item is the definition of one tool, prompt, resource or resource template.
type Item struct {
	Kind Kind
	Name string // a resource's URI, a template's URI template, or else the name
	JSON []byte // the whole definition, on one line
}

// Definitions is all that a server says about itself.
type Definitions struct {
	Protocol     string // the revision that it speaks
	ServerInfo   []byte // JSON, or nil
	Capabilities []byte // JSON, or nil
	Instructions string
	Items        []Item // sorted by kind and name; see SetItems

	checkout otherCheckout // of locked definitions
	listed   span          // of live ones; see ListedDuring
}

// A field is a member of a definition that has a TOML key of its own.
type field struct {
	member, key string
	form        form
}

type form int

const (
	formLine  form = iota // a string on one line
	formProse             // a string on several lines
	formJSON              // any value, as JSON
)

// A layout says how one kind of item is stored. Members that it doesn't
// list, or that have another type than expected, go under the key "other".
type layout struct {
	kind     Kind
	table    string
	identity string // the member that becomes the table's name
	fields   []field
}

var (
	nameField        = field{"name", "name", formLine}
	titleField       = field{"title", "title", formLine}
	descriptionField = field{"description", "description", formProse}
	mimeField        = field{"mimeType", "mime_type", formLine}
	annotationsField = field{"annotations", "annotations", formJSON}

	layouts = []layout{
		{Tool, "tools", "name", []field{titleField, descriptionField,
			{"inputSchema", "input_schema", formJSON}, {"outputSchema", "output_schema", formJSON}, annotationsField}},
		{Prompt, "prompts", "name", []field{titleField, descriptionField, {"arguments", "arguments", formJSON}}},
		{Resource, "resources", "uri", []field{nameField, titleField, descriptionField, mimeField, annotationsField}},
		{Template, "templates", "uriTemplate", []field{nameField, titleField, descriptionField, mimeField, annotationsField}},
	}
)

func layoutIndex(kind Kind) int {
	return slices.IndexFunc(layouts, func(l layout) bool { return l.kind == kind })
}

// ParseItem checks a definition as a server sent it. The error may quote the server's text.
func ParseItem(kind Kind, data []byte) (Item, error) {
	name, tree, err := parseItem(kind, data)
	return Item{kind, name, tree.Compact()}, err
}

func parseItem(kind Kind, data []byte) (string, *jsontree.Node, error) {
	i := layoutIndex(kind)
	if i < 0 {
		return "", nil, fmt.Errorf("%q is not a kind of item", kind)
	}
	l := layouts[i]
	tree, err := jsontree.Parse(data)
	if err != nil {
		return "", nil, fmt.Errorf("a %s is invalid JSON: %w", kind, err)
	}
	name := tree.Get(l.identity)
	if name == nil || name.Kind != jsontree.String || name.Text == "" {
		return "", nil, fmt.Errorf("a %s has no %s", kind, l.identity)
	}
	// A client that ignores case would read another name or schema than the one checked here.
	for _, key := range tree.Keys {
		mimics := func(f field) bool { return key != f.member && strings.EqualFold(key, f.member) }
		if mimics(field{member: l.identity}) || slices.ContainsFunc(l.fields, mimics) {
			return "", nil, fmt.Errorf("%s %q has the key %q, which differs from a protocol key only by case",
				kind, name.Text, key)
		}
	}
	return name.Text, tree, nil
}

func compareItems(a, b Item) int {
	if a.Kind != b.Kind {
		return cmp.Compare(layoutIndex(a.Kind), layoutIndex(b.Kind))
	}
	return cmp.Compare(a.Name, b.Name)
}

// SetItems sorts items and stores them. It drops exact repeats, and refuses
// two different items of one name. The error quotes that name.
func (d *Definitions) SetItems(items []Item) error {
	slices.SortStableFunc(items, compareItems)
	var kept []Item
	for _, item := range items {
		if len(kept) == 0 || compareItems(kept[len(kept)-1], item) != 0 {
			kept = append(kept, item)
		} else if !sameJSON(kept[len(kept)-1].JSON, item.JSON) {
			return fmt.Errorf("%s %q is listed twice, with different definitions", item.Kind, item.Name)
		}
	}
	d.Items = kept
	return nil
}

// Find returns the item of that kind and name.
func (d *Definitions) Find(kind Kind, name string) (Item, bool) {
	i, ok := slices.BinarySearchFunc(d.Items, Item{Kind: kind, Name: name}, compareItems)
	if !ok {
		return Item{}, false
	}
	return d.Items[i], true
}

// List returns the items of one kind, sorted by name.
func (d *Definitions) List(kind Kind) []Item {
	start, _ := slices.BinarySearchFunc(d.Items, Item{Kind: kind}, compareItems)
	end := start
	for end < len(d.Items) && d.Items[end].Kind == kind {
		end++
	}
	return d.Items[start:end:end]
}

// WithoutTemporaryFolder returns the definitions with /tmp in place of a run's TMPDIR. That folder has a new name at
// each start, so a server that mentions it, as in a default path, would otherwise always drift.
func (d *Definitions) WithoutTemporaryFolder(folder string) *Definitions {
	return d.replacing(folder, "/tmp")
}

// WithCagePaths returns the definitions as a server gives them in a cage that has paths of its own, such as
// /mcpcage/home. paths has each of those by the real path that the server saw in its place.
func (d *Definitions) WithCagePaths(paths map[string]string) *Definitions {
	longestFirst := func(a, b string) int { return len(b) - len(a) }
	for _, seen := range slices.SortedFunc(maps.Keys(paths), longestFirst) {
		d = d.replacing(seen, paths[seen])
	}
	return d
}

func (d *Definitions) replacing(folder, fixed string) *Definitions {
	if folder == "" {
		return d
	}
	plain := *d
	plain.Instructions = strings.ReplaceAll(d.Instructions, folder, fixed)
	items := slices.Clone(d.Items)
	for i, item := range items {
		if bytes.Contains(item.JSON, []byte(folder)) {
			items[i].Name = strings.ReplaceAll(item.Name, folder, fixed)
			items[i].JSON = bytes.ReplaceAll(item.JSON, []byte(folder), []byte(fixed))
		}
	}
	if plain.SetItems(items) != nil {
		return d // two resources would share a name, and neither may hide the other
	}
	return &plain
}

// MaxListedName is the longest name of a tool that clients and models' APIs take.
const MaxListedName = 64

// ListedName returns the name under which clients see a tool or prompt that has a prefix. Where that would be too long,
// it is cut and ends in a hash, which depends on nothing but the prefix and the name.
func ListedName(prefix, name string) string {
	whole := prefix + name
	if prefix == "" || len(whole) <= MaxListedName {
		return whole
	}
	const kept, keptOfName = MaxListedName - len("_01234567"), 32
	prefix = prefix[:min(len(prefix), kept-min(len(name), keptOfName))]
	return fmt.Sprintf("%s_%.4x", strings.ToValidUTF8((prefix + name)[:kept], ""), sha256.Sum256([]byte(whole)))
}

// FindListed returns the tool or prompt that has this [ListedName].
func (d *Definitions) FindListed(kind Kind, prefix, listed string) (Item, bool) {
	own, hasPrefix := strings.CutPrefix(listed, prefix)
	if item, ok := d.Find(kind, own); ok && hasPrefix || prefix == "" {
		return item, ok
	}
	for _, item := range d.List(kind) {
		if len(prefix)+len(item.Name) > MaxListedName && ListedName(prefix, item.Name) == listed {
			return item, true
		}
	}
	return Item{}, false
}
