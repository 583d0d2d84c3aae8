package lockfile

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
)

// OpenPointers returns the JSON pointers that the open key gives for a tool.
func (s Server) OpenPointers(tool string) []string { return pointersFor(s.Open, tool) }

// LapsedOpen returns the entries of the open key whose tool is not among the definitions.
func (s Server) LapsedOpen(defs *Definitions) []string {
	return slices.DeleteFunc(slices.Clone(s.Open), func(label string) bool {
		tool, _, _ := cutLabel(label)
		_, ok := defs.Find(Tool, tool)
		return ok
	})
}

func pointersFor(labels []string, tool string) []string {
	var pointers []string
	for _, label := range labels {
		if name, pointer, ok := cutLabel(label); ok && name == tool {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

func cutLabel(label string) (tool, pointer string, ok bool) {
	tool, rest, ok := strings.Cut(label, ":/")
	return tool, "/" + rest, ok && tool != ""
}

// Exposes reports whether the tools key lets a client see the tool.
func (s Server) Exposes(tool string) bool {
	return len(s.Tools) == 0 || matchesAny(s.Tools, tool)
}

// The taint labels that name no tool.
const allResources, allPrompts = "resources:*", "prompts:*"

// IsSource reports whether what an item returns taints the session.
func (s Server) IsSource(kind Kind, name string) bool { return labelled(s.Sources, kind, name) }

// IsSink reports whether calling an item in a tainted session needs a person's yes.
func (s Server) IsSink(kind Kind, name string) bool { return labelled(s.Sinks, kind, name) }

func labelled(labels []string, kind Kind, name string) bool {
	switch kind {
	case Tool:
		return matchesAny(labels, name)
	case Prompt:
		return slices.Contains(labels, allPrompts)
	}
	return slices.Contains(labels, allResources)
}

// matchesAny reports whether a name matches one of the patterns. A name with wildcards in it also matches itself.
func matchesAny(patterns []string, name string) bool {
	// In lockfiles that exist, braces and a set's leading ! are ordinary characters. A rule's glob would expose other
	// tools.
	plain := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") } // a slash is no separator
	matches := func(pattern string) bool {
		ok, _ := path.Match(plain(pattern), plain(name)) // a pattern that isn't valid matches only itself
		return ok || pattern == name
	}
	return slices.ContainsFunc(patterns, matches)
}

// Settle returns live with the locked text in each place where a difference is no drift, so that comparing the two
// shows no change there: what the volatile key names, and see [adoptLocked] and [otherCheckout].
func (s Server) Settle(locked, live *Definitions) *Definitions {
	settled, checkout := *live, locked.checkout
	if slices.Contains(s.Volatile, string(Instructions)) || checkout.explains(locked.Instructions, live.Instructions) {
		settled.Instructions = locked.Instructions
	}
	settled.Items = slices.Clone(live.Items)
	for i, item := range settled.Items {
		old, ok := locked.Find(item.Kind, item.Name)
		if !ok || bytes.Equal(old.JSON, item.JSON) {
			continue
		}
		before, now := treeOf(old.JSON), treeOf(item.JSON)
		if item.Kind == Tool {
			for _, pointer := range pointersFor(s.Volatile, item.Name) {
				copyAt(now, before, strings.Split(pointer, "/")[1:])
			}
		}
		adoptLocked(item.Kind, before, now, live.listed)
		checkout.settle(before, now, false)
		settled.Items[i].JSON = now.Compact()
	}
	return &settled
}

// copyAt sets the values that a pointer's segments reach in both trees to those
// of from, and reports whether there were any. A segment "*" is any key or index.
func copyAt(to, from *jsontree.Node, segments []string) (found bool) {
	if len(segments) == 0 {
		*to = *from
		return true
	}
	for i, value := range to.Values {
		var segment string
		var other *jsontree.Node
		if to.Kind == jsontree.Object {
			segment, other = pointerEscaper.Replace(to.Keys[i]), from.Get(to.Keys[i])
		} else if from.Kind == jsontree.Array && i < len(from.Values) {
			segment, other = strconv.Itoa(i), from.Values[i]
		}
		if other != nil && (segments[0] == segment || segments[0] == "*") {
			found = copyAt(value, other, segments[1:]) || found
		}
	}
	return found
}

func (s Server) checkLabelForms(t *table) {
	for _, label := range s.Open {
		if _, _, ok := cutLabel(label); !ok {
			t.fail("open", fmt.Sprintf("open has %q, which is not TOOL:/json/pointer", label), `write it like "scrape:/options"`)
		}
	}
	for _, entry := range s.Suppress {
		key, reason, _ := strings.Cut(entry, ":")
		if !strings.Contains(key, "/") && !IsAdvisoryID(key) || strings.TrimSpace(reason) == "" {
			t.fail("suppress", fmt.Sprintf("suppress has %q, which is not a finding's key and a reason", entry),
				`write it as "KEY: why it is harmless", with the key that the finding shows, or an advisory's id`)
		}
	}
	for _, label := range s.Volatile {
		if _, _, ok := cutLabel(label); !ok && label != string(Instructions) {
			t.fail("volatile", fmt.Sprintf("volatile has %q, which is not TOOL:/json/pointer", label),
				`write it like "get_time:/description", or "instructions"`)
		}
	}
}

// checkLabels reports a label that names nothing. An entry of open may outlive its tool, since it then opens nothing.
func (s Server) checkLabels(name string, defs *Definitions) *flaw {
	bad := func(key, hint, format string, args ...any) *flaw {
		return &flaw{[]string{"servers", name, key},
			key + " " + fmt.Sprintf(format, args...), hint + ", or remove that entry"}
	}
	for _, label := range s.Volatile {
		const key = "volatile"
		tool, pointer, isLabel := cutLabel(label)
		switch item, ok := defs.Find(Tool, tool); {
		case !isLabel:
		case !ok:
			return bad(key, "correct the tool's name", "names the tool %q, which %q doesn't have", tool, name)
		case !copyAt(treeOf(item.JSON), treeOf(item.JSON), strings.Split(pointer, "/")[1:]):
			return bad(key, "point into its definition, as in /description or /inputSchema/properties/NAME/description",
				"names %s, which the tool %q doesn't have", pointer, tool)
		}
	}
	settings := s.Settings()
	for _, key := range []string{"tools", "sources", "sinks"} {
		hint := "correct the pattern, in which * stands for any text"
		if key != "tools" {
			hint += ", or write " + allResources + " or " + allPrompts
		}
		for _, pattern := range settings[key] {
			namesOthers := key != "tools" && (pattern == allResources || pattern == allPrompts)
			matches := func(tool Item) bool { return matchesAny([]string{pattern}, tool.Name) }
			if !namesOthers && !slices.ContainsFunc(defs.List(Tool), matches) {
				return bad(key, hint, "has %q, which matches no tool of %q", pattern, name)
			}
		}
	}
	return nil
}

// IsAdvisoryID reports whether a key of suppress names an advisory, as GHSA-... or CVE-... does, and not a finding.
func IsAdvisoryID(key string) bool {
	database, number, _ := strings.Cut(key, "-")
	return database != "" && number != "" && database == strings.ToUpper(database) && !strings.ContainsAny(key, "/ ")
}

// Suppression returns the reason that the suppress key gives for a finding or an advisory, or "".
func (s Server) Suppression(key string) string {
	for _, entry := range s.Suppress {
		if name, reason, _ := strings.Cut(entry, ":"); name == key {
			return strings.TrimSpace(reason)
		}
	}
	return ""
}
