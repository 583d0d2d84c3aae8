package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A summary is measured in the rows of a terminal, so that a long line counts for what it takes.
const (
	rowWidth = 100
	// Changes that take up to shortChange rows are not folded.
	shortChange = 24
	// textRows is a summary's room for the text that the model will read.
	textRows = 16
)

func rows(text string) (n int) {
	for line := range strings.Lines(text) {
		n += 1 + (len([]rune(line))-2)/rowWidth
	}
	return n
}

// fitting lists as many items as fit in about that many rows beside a label, and counts the others.
func fitting(items []string, rows int) string {
	const label = 40
	room := rows*rowWidth - label
	for i, item := range items {
		room -= len(item) + len(", ")
		if room < 0 && i == 0 {
			return fmt.Sprintf("%.*s…", rowWidth-label, item) + andMore(len(items)-1)
		} else if room < 0 {
			return strings.Join(items[:i], ", ") + andMore(len(items)-i)
		}
	}
	return strings.Join(items, ", ")
}

func andMore(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" and %d more", n)
}

// groups collects values by key, and keeps the keys in the order of their first use.
type groups[K comparable, V any] struct {
	keys   []K
	values map[K][]V
}

func (g *groups[K, V]) add(key K, value V) {
	if g.values == nil {
		g.values = map[K][]V{}
	}
	if g.values[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(g.values[key], value)
}

func without[T any](list []T, drop func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(list), drop)
}

// changes writes how definitions differ: in full, unless that is long and may be folded.
func (p *printer) changes(changes []lockfile.Change, fold bool) {
	whole := printer{Style: p.Style}
	for _, c := range changes {
		whole.change(c)
		if fold && rows(whole.String()) > shortChange {
			p.summary(changes)
			p.folded = true
			return
		}
	}
	p.WriteString(whole.String())
}

// summary is what a reviewer of a large change needs first. It accounts for all that it leaves out.
func (p *printer) summary(changes []lockfile.Change) {
	for _, op := range []lockfile.Op{lockfile.Added, lockfile.Removed} {
		var names groups[lockfile.Kind, string]
		for _, c := range changes {
			if c.Op == op && c.Name != "" {
				names.add(c.Kind, quote(brief(c.Name)))
			}
		}
		for _, kind := range names.keys {
			room := 1
			if kind == lockfile.Tool && op == lockfile.Added {
				room = 3
			}
			heading := count(len(names.values[kind]), string(kind)) + " " + string(op)
			p.lines("  ", bold, heading+": "+fitting(names.values[kind], room))
		}
	}
	p.toolClaims(changes)
	p.newArguments(changes)
	p.texts(changes)
	p.fact("also changed", otherChanges(changes))
}

// A leaf is a key, string, number, boolean or null in a definition, or an empty object or list.
type leaf struct {
	pointer string // cut short if it is long, since many leaves may lie below one long key
	text    string // JSON, unless it is a key or a string
	isKey   bool
}

const longestPointer = 200

// isDescription reports whether a pointer leads to a server's instructions, or to the description of anything.
func isDescription(pointer string) bool {
	parent, found := strings.CutSuffix(pointer, "/description")
	return pointer == "" || found && !strings.HasSuffix(parent, "/properties")
}

// leavesIn takes apart one side of a field's change. A description stays whole, even if it is written as JSON.
func leavesIn(pointer, side string) []leaf {
	var tree any // of any shape, since it is a server's
	isTree := (strings.HasPrefix(side, "{") || strings.HasPrefix(side, "[")) && !isDescription(pointer)
	pointer = problem.Shorten(pointer, longestPointer, "…")
	if !isTree || json.Unmarshal([]byte(side), &tree) != nil {
		return []leaf{{pointer: pointer, text: side}}
	}
	return appendLeaves(nil, pointer, tree)
}

func appendLeaves(all []leaf, pointer string, tree any) []leaf {
	before := len(all)
	pointer = problem.Shorten(pointer, longestPointer, "…")
	switch tree := tree.(type) {
	case string:
		return append(all, leaf{pointer: pointer, text: tree})
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(tree)) {
			below := pointer + "/" + strings.ReplaceAll(brief(key), "/", "~1")
			all = appendLeaves(append(all, leaf{below, key, true}), below, tree[key])
		}
	case []any:
		for i, element := range tree {
			all = appendLeaves(all, fmt.Sprint(pointer, "/", i), element)
		}
	}
	if len(all) == before {
		text, _ := json.Marshal(tree) // it came from JSON
		return append(all, leaf{pointer: pointer, text: string(text)})
	}
	return all
}

// changedTools visits the fields of the tools that exist before and after.
func changedTools(changes []lockfile.Change, visit func(tool string, f lockfile.FieldChange)) {
	for _, c := range changes {
		if c.Kind != lockfile.Tool || c.Op != lockfile.Changed {
			continue
		}
		tool := quote(brief(c.Name))
		for _, f := range c.Fields {
			visit(tool, f)
		}
	}
}

// toolClaims shows the annotations by which a client decides whether to ask before a call.
func (p *printer) toolClaims(changes []lockfile.Change) {
	says := func(f lockfile.FieldChange, side, hint, answer string) bool {
		return strings.HasPrefix(f.Pointer, "/annotations") && slices.ContainsFunc(leavesIn(f.Pointer, side),
			func(v leaf) bool { return v.pointer == "/annotations/"+hint && v.text == answer })
	}
	var tools groups[string, string]
	changedTools(changes, func(tool string, f lockfile.FieldChange) {
		switch {
		case says(f, f.New, "readOnlyHint", "true"):
			tools.add("now marked read-only", tool)
		case says(f, f.Old, "readOnlyHint", "true"):
			tools.add("no longer marked read-only", tool)
		case says(f, f.New, "destructiveHint", "false"):
			tools.add("now marked not destructive", tool)
		}
	})
	for _, claim := range tools.keys {
		p.fact(count(len(tools.values[claim]), "tool")+" "+claim, fitting(tools.values[claim], 1))
	}
}

// newArguments names the arguments that existing tools gain, the rarest first: a new one can carry data out.
func (p *printer) newArguments(changes []lockfile.Change) {
	const properties = "/inputSchema/properties/"
	var tools groups[string, string]
	isRequired := map[[2]string]bool{}
	changedTools(changes, func(tool string, f lockfile.FieldChange) {
		if strings.HasPrefix(f.Pointer, "/inputSchema/required") {
			for _, v := range leavesIn(f.Pointer, f.New) {
				isRequired[[2]string{tool, v.text}] = true
			}
		}
		inside, isInside := strings.CutPrefix(f.Pointer, properties)
		if f.Op != lockfile.Added || isInside && strings.Contains(inside, "/") {
			return
		}
		for _, v := range leavesIn(f.Pointer, f.New) {
			rest, isArgument := strings.CutPrefix(v.pointer, properties)
			name, _, _ := strings.Cut(rest, "/")
			if known := tools.values[name]; isArgument && (known == nil || known[len(known)-1] != tool) {
				tools.add(name, tool)
			}
		}
	})
	slices.SortStableFunc(tools.keys, func(a, b string) int { return len(tools.values[a]) - len(tools.values[b]) })
	describe := func(name string) string {
		const few = 4
		switch in := tools.values[name]; {
		case len(tools.keys) > few:
			return quote(name)
		case len(in) > 1:
			return quote(name) + " in " + count(len(in), "tool")
		case isRequired[[2]string{in[0], name}]:
			return quote(name) + " (required) in " + in[0]
		default:
			return quote(name) + " in " + in[0]
		}
	}
	if len(tools.keys) > 0 {
		p.fact(count(len(tools.keys), "new argument"), fitting(listOf(tools.keys, describe), 2))
	}
}

// otherChanges names the changed members of existing items, other than their descriptions, with the items counted.
func otherChanges(changes []lockfile.Change) string {
	type member struct {
		kind lockfile.Kind
		name string
	}
	var items groups[member, string]
	var parts []string
	for _, c := range changes {
		switch {
		case c.Kind == lockfile.Instructions && oneLine(c.Fields[0].Old) == oneLine(c.Fields[0].New):
			parts = append(parts, "spacing of instructions")
		case c.Name == "" && c.Kind != lockfile.Instructions:
			parts = append(parts, itemName(c.Kind, ""))
		}
		if c.Name == "" || c.Op != lockfile.Changed {
			continue
		}
		seen := map[string]bool{"description": true}
		for _, f := range c.Fields {
			name, _, _ := strings.Cut(strings.TrimPrefix(f.Pointer, "/"), "/")
			if f.Pointer == "/description" && oneLine(f.Old) == oneLine(f.New) {
				name = "spacing" // which the texts leave out
			}
			if !seen[name] {
				seen[name] = true
				items.add(member{c.Kind, name}, c.Name)
			}
		}
	}
	var names groups[string, string]
	for _, m := range items.keys {
		names.add(count(len(items.values[m]), string(m.kind)), value(m.name))
	}
	inItems := listOf(names.keys, func(whose string) string { return fitting(names.values[whose], 1) + " of " + whose })
	const mostGroups = 5
	if len(inItems) > mostGroups {
		inItems = append(inItems[:mostGroups], "other members")
	}
	return strings.Join(slices.Concat(inItems, parts), "; ")
}
