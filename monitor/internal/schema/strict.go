package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// declared finds the keys in a valid value that no subschema declares.
func (s *Schema) declared(schemas []*jsonschema.Schema, value any, path []string) []Violation {
	object, isObject := value.(map[string]any)
	array, isArray := value.([]any)
	if !isObject && !isArray || len(schemas) == 0 || s.isOpen(path) {
		return nil
	}
	g := gathering{Schema: s, value: value, path: path, seen: map[*jsonschema.Schema]bool{}}
	freeForm := g.all(schemas) && len(path) > 0

	var found []Violation
	for i := 0; i < len(array) && len(found) < maxViolations; i++ {
		found = append(found, s.declared(itemSchemas(g.applied, i), array[i], append(path, strconv.Itoa(i)))...)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		children, named, admitted := propertySchemas(g.applied, key)
		switch below := slices.Concat(path, []string{key}); {
		case len(found) >= maxViolations:
			return found
		case s.isOpen(below):
		case !named && mimicsProperty(g.applied, key):
			// A server written in Go would read it as the declared key, unchecked.
			found = append(found, Violation{Pointer: joinPointer(below), Rule: "differs from a declared key only by case"})
		case !named && !admitted && !freeForm:
			found = append(found, undeclared(path, key, g.applied...))
		default:
			found = append(found, s.declared(children, object[key], below)...)
		}
	}
	return found
}

// A gathering collects the subschemas that apply to one value.
type gathering struct {
	*Schema
	value   any
	path    []string
	applied []*jsonschema.Schema
	seen    map[*jsonschema.Schema]bool // the result of add
}

// add gathers sub and what it leads to. It reports whether that leaves the
// value free-form, by declaring no properties.
func (g *gathering) add(sub *jsonschema.Schema) bool {
	if sub == nil {
		return true
	}
	if freeForm, seen := g.seen[sub]; seen {
		return freeForm
	}
	g.step()
	g.seen[sub] = true
	g.applied = append(g.applied, sub)

	always := slices.Concat(references(sub), sub.AllOf)
	if sub.If != nil && sub.If.Validate(g.value) == nil {
		g.add(sub.If) // a condition declares keys, but doesn't close a map
		always = append(always, sub.Then)
	} else if sub.If != nil {
		always = append(always, sub.Else)
	}
	if len(sub.DependentSchemas)+len(sub.Dependencies) > 0 {
		object, _ := g.value.(map[string]any)
		for key := range object {
			dependent, _ := sub.Dependencies[key].(*jsonschema.Schema)
			always = append(always, dependent, sub.DependentSchemas[key])
		}
	}
	all, anyOf, oneOf := g.all(always), g.some(sub.AnyOf), g.some(sub.OneOf)
	g.seen[sub] = len(sub.Properties)+len(sub.PatternProperties) == 0 && all && anyOf && oneOf
	return g.seen[sub]
}

func (g *gathering) all(schemas []*jsonschema.Schema) bool {
	freeForm := true
	for _, sub := range schemas {
		freeForm = g.add(sub) && freeForm
	}
	return freeForm
}

// some gathers the branches that the value passes. A failed branch declares nothing.
func (g *gathering) some(branches []*jsonschema.Schema) bool {
	freeForm := len(branches) == 0
	for _, branch := range branches {
		if g.validate(branch, g.value, g.path) == nil {
			freeForm = g.add(branch) || freeForm
		}
	}
	return freeForm
}

// propertySchemas returns the subschemas for a key's value, whether one of the
// applied schemas names the key, and whether one admits it without naming it.
func propertySchemas(applied []*jsonschema.Schema, key string) (children []*jsonschema.Schema, named, admitted bool) {
	for _, sub := range applied {
		before := len(children)
		if child, ok := sub.Properties[key]; ok {
			children, named = append(children, child), true
		}
		for pattern, child := range sub.PatternProperties {
			if pattern.MatchString(key) {
				children, admitted = append(children, child), true
			}
		}
		// A required key has to be allowed, or no call could pass.
		named = named || slices.Contains(sub.Required, key)
		if len(children) == before {
			if child, ok := sub.AdditionalProperties.(*jsonschema.Schema); ok {
				children, admitted = append(children, child), true
			}
			admitted = admitted || sub.AdditionalProperties == true
		}
	}
	if len(children) == 0 {
		for _, sub := range applied {
			if child := sub.UnevaluatedProperties; child != nil && (child.Bool == nil || *child.Bool) {
				children, admitted = append(children, child), true
			}
		}
	}
	return children, named, admitted
}

func mimicsProperty(applied []*jsonschema.Schema, key string) bool {
	for _, sub := range applied {
		for name := range sub.Properties {
			if strings.EqualFold(name, key) {
				return true
			}
		}
	}
	return false
}

func itemSchemas(applied []*jsonschema.Schema, index int) []*jsonschema.Schema {
	var children, unevaluated []*jsonschema.Schema
	for _, sub := range applied {
		prefix, rest := sub.PrefixItems, sub.Items2020
		switch items := sub.Items.(type) {
		case *jsonschema.Schema:
			rest = items
		case []*jsonschema.Schema:
			prefix = items
			rest, _ = sub.AdditionalItems.(*jsonschema.Schema)
		}
		if index < len(prefix) {
			children = append(children, prefix[index])
		} else if rest != nil {
			children = append(children, rest)
		}
		if sub.UnevaluatedItems != nil {
			unevaluated = append(unevaluated, sub.UnevaluatedItems)
		}
	}
	if children == nil {
		return unevaluated
	}
	return children
}
