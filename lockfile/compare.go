package lockfile

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
)

// Op says what happened to an item or a field.
type Op string

// The ways in which something can differ.
const (
	Added   Op = "added"
	Removed Op = "removed"
	Changed Op = "changed"
)

// A Change is one part of a server that differs between two sets of
// definitions. Its strings are the server's, unescaped.
type Change struct {
	Kind   Kind
	Name   string // empty unless Kind is a kind of item
	Op     Op
	Fields []FieldChange
}

// A FieldChange is one differing value inside a Change. Old and New hold the
// text of strings, and JSON for other values or where the type changed.
type FieldChange struct {
	Pointer string `json:"pointer"` // RFC 6901; empty for the whole value
	Op      Op     `json:"op"`
	Old     string `json:"old"`
	New     string `json:"new"`
}

// Drift reports whether the change quarantines a server. A change to server
// info, capabilities or the protocol revision doesn't.
func (c Change) Drift() bool {
	return c.Kind != ServerInfo && c.Kind != Capabilities && c.Kind != Protocol
}

// OnlyAddsItems reports whether all the drift in changes is new tools, prompts, resources or templates.
func OnlyAddsItems(changes []Change) bool {
	return !slices.ContainsFunc(changes, func(c Change) bool { return c.Drift() && (c.Op != Added || c.Name == "") })
}

// SparesTheRest reports whether all the drift in changes is new items, or resources that changed or went missing, as
// tables and files do. The rest of such a server is as it was locked.
func SparesTheRest(changes []Change) bool {
	return OnlyAddsItems(slices.DeleteFunc(slices.Clone(changes), func(c Change) bool { return c.Kind == Resource }))
}

// Compare lists how live differs from locked. Every member counts; the order
// of keys, the order in a schema's enum and required, the present time in its default or examples,
// and the spelling of numbers and strings don't.
func Compare(locked, live *Definitions) []Change {
	var changes []Change
	add := func(kind Kind, name string, before, after *jsontree.Node) {
		c := Change{Kind: kind, Name: name, Op: opOf(before, after)}
		adoptLocked(kind, before, after, live.listed)
		// Show a new or missing item member by member, so that its prose reads as prose.
		if name != "" && before == nil {
			before = &jsontree.Node{Kind: jsontree.Object}
		} else if name != "" && after == nil {
			after = &jsontree.Node{Kind: jsontree.Object}
		}
		c.Fields = compareNodes(nil, "", before, after)
		if len(c.Fields) > 0 {
			changes = append(changes, c)
		}
	}

	add(Instructions, "", optionalText(locked.Instructions), optionalText(live.Instructions))
	for a, b := locked.Items, live.Items; len(a) > 0 || len(b) > 0; {
		switch {
		case len(b) == 0 || len(a) > 0 && compareItems(a[0], b[0]) < 0:
			add(a[0].Kind, a[0].Name, treeOf(a[0].JSON), nil)
			a = a[1:]
		case len(a) == 0 || compareItems(a[0], b[0]) > 0:
			add(b[0].Kind, b[0].Name, nil, treeOf(b[0].JSON))
			b = b[1:]
		default:
			if !bytes.Equal(a[0].JSON, b[0].JSON) {
				add(a[0].Kind, a[0].Name, treeOf(a[0].JSON), treeOf(b[0].JSON))
			}
			a, b = a[1:], b[1:]
		}
	}
	add(ServerInfo, "", treeOf(locked.ServerInfo), treeOf(live.ServerInfo))
	add(Capabilities, "", treeOf(locked.Capabilities), treeOf(live.Capabilities))
	add(Protocol, "", optionalText(locked.Protocol), optionalText(live.Protocol))
	return changes
}

func optionalText(s string) *jsontree.Node {
	if s == "" {
		return nil
	}
	return jsontree.Text(s)
}

// treeOf parses JSON. What doesn't parse becomes a value equal only to the same bytes.
func treeOf(data []byte) *jsontree.Node {
	if data == nil {
		return nil
	}
	tree, err := jsontree.Parse(data)
	if err != nil {
		return &jsontree.Node{Kind: jsontree.Literal, Text: string(data)}
	}
	return tree
}

func sameJSON(a, b []byte) bool { return jsontree.Equal(treeOf(a), treeOf(b)) }

func opOf(before, after *jsontree.Node) Op {
	switch {
	case before == nil:
		return Added
	case after == nil:
		return Removed
	}
	return Changed
}

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

func compareNodes(out []FieldChange, pointer string, a, b *jsontree.Node) []FieldChange {
	sameKind := a != nil && b != nil && a.Kind == b.Kind
	switch {
	case sameKind && a.Kind == jsontree.Object:
		return compareObjects(out, pointer, a, b)
	case sameKind && a.Kind == jsontree.Array && len(a.Values) == len(b.Values):
		for i := range a.Values {
			out = compareNodes(out, pointer+"/"+strconv.Itoa(i), a.Values[i], b.Values[i])
		}
		return out
	case jsontree.Equal(a, b):
		return out
	}
	op := opOf(a, b)
	show := func(n *jsontree.Node) string {
		switch {
		case n == nil:
			return ""
		case n.Kind == jsontree.String && (sameKind || op != Changed):
			return n.Text
		}
		return n.Review()
	}
	return append(out, FieldChange{pointer, op, show(a), show(b)})
}

func compareObjects(out []FieldChange, pointer string, a, b *jsontree.Node) []FieldChange {
	unmatched := make(map[string]*jsontree.Node, len(b.Keys))
	for i, key := range b.Keys {
		unmatched[key] = b.Values[i]
	}
	for i, key := range a.Keys {
		out = compareNodes(out, pointer+"/"+pointerEscaper.Replace(key), a.Values[i], unmatched[key])
		delete(unmatched, key)
	}
	for _, key := range b.Keys {
		out = compareNodes(out, pointer+"/"+pointerEscaper.Replace(key), nil, unmatched[key])
	}
	return out
}

// A schema's enum and required are sets. A server that builds them from a set, as Python does, lists them in another
// order at each start. Digests cover the stored order, so live definitions are put in that order.

// adoptLocked gives each enum and required in a live item's schemas the locked order, if they have the same members,
// and each default and example that follows the clock the locked value.
func adoptLocked(kind Kind, locked, live *jsontree.Node, listed span) {
	if kind != Tool || locked == nil || live == nil {
		return
	}
	var moved []movedTime
	for _, member := range []string{"inputSchema", "outputSchema"} {
		adoptInSchema(locked.Get(member), live.Get(member), &moved)
	}
	adoptTimes(moved, listed)
}

// adoptInSchema follows only the keywords that hold schemas. Elsewhere, as in a default, "enum" is data.
func adoptInSchema(locked, live *jsontree.Node, moved *[]movedTime) {
	eachPair(locked, live, func(keyword string, a, b *jsontree.Node) {
		switch keyword {
		case "enum", "required":
			if sameMembers(a, b) {
				b.Values = a.Values
			}
		case "default", "examples", "example":
			*moved = findMovedTimes(*moved, a, b)
		case "properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions":
			eachPair(a, b, func(_ string, a, b *jsontree.Node) { adoptInSchema(a, b, moved) })
		case "", // an element of a list of schemas
			"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema",
			"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains",
			"additionalProperties", "unevaluatedProperties", "propertyNames":
			if keyword != "" || live.Kind == jsontree.Array {
				adoptInSchema(a, b, moved)
			}
		}
	})
}

// eachPair visits the members that two objects both have, or with the key "", the elements that two arrays both have.
func eachPair(a, b *jsontree.Node, visit func(key string, a, b *jsontree.Node)) {
	if a == nil || b == nil || a.Kind != b.Kind {
		return
	}
	if a.Kind == jsontree.Array {
		for i := range min(len(a.Values), len(b.Values)) {
			visit("", a.Values[i], b.Values[i])
		}
		return
	}
	members := make(map[string]*jsontree.Node, len(a.Keys))
	for i, key := range a.Keys {
		members[key] = a.Values[i]
	}
	for i, key := range b.Keys {
		if member := members[key]; member != nil {
			visit(key, member, b.Values[i])
		}
	}
}

func sameMembers(a, b *jsontree.Node) bool {
	sorted := func(list *jsontree.Node) (members []string) {
		for _, value := range list.Values {
			members = append(members, string(value.Canonical()))
		}
		slices.Sort(members)
		return members
	}
	return a.Kind == jsontree.Array && b.Kind == jsontree.Array && slices.Equal(sorted(a), sorted(b))
}
