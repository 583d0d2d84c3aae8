package lockfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A table reads typed values out of decoded TOML and keeps the first flaw.
// Decoding into structs won't do: the decoder matches field names ignoring
// case, so `Sandbox = false` would count.
type table struct {
	path   []string
	values map[string]any
	known  []string
	first  **flaw // shared with the tables below it
}

func newTable(values map[string]any, path ...string) *table {
	return &table{path: path, values: values, first: new(*flaw)}
}

func (t *table) flaw() *flaw { return *t.first }

func (t *table) fail(key, problem, hint string) {
	if *t.first == nil {
		*t.first = &flaw{append(slices.Clone(t.path), key), problem, hint}
	}
}

// refuse fails for a text that the key can't have.
func (t *table) refuse(key, value, hint string) {
	t.fail(key, fmt.Sprintf("%s can't be %q", key, value), hint)
}

func (t *table) keys() []string { return slices.Sorted(maps.Keys(t.values)) }

func (t *table) has(key string) bool { return t.values[key] != nil }

func get[T any](t *table, key, want string) T {
	t.known = append(t.known, key)
	v, ok := t.values[key].(T)
	if !ok && t.has(key) {
		t.mistyped(key, want)
	}
	return v
}

func (t *table) mistyped(key, want string) {
	t.fail(key, fmt.Sprintf("%q has the wrong type", key), "write it as "+want)
}

func (t *table) text(key string) string { return get[string](t, key, "a string in quotes") }

func (t *table) flag(key string) bool { return get[bool](t, key, "true or false, without quotes") }

func (t *table) integer(key string) int64 {
	return get[int64](t, key, "a whole number, without quotes")
}

func (t *table) number(key string) float64 {
	if n, ok := t.values[key].(int64); ok {
		t.known = append(t.known, key)
		return float64(n)
	}
	return get[float64](t, key, "a number, without quotes")
}

// size reads a string, or a number of bytes as its digits.
func (t *table) size(key string) string {
	if n, ok := t.values[key].(int64); ok {
		t.known = append(t.known, key)
		return fmt.Sprint(n)
	}
	return get[string](t, key, `a size in quotes, such as "512MiB"`)
}

func getList[T any](t *table, key, want string) (list []T) {
	for _, v := range get[[]any](t, key, want) {
		item, ok := v.(T)
		if !ok {
			t.mistyped(key, want)
		}
		list = append(list, item)
	}
	return list
}

func (t *table) list(key string) []string {
	return getList[string](t, key, `a list of strings, such as ["a", "b"]`)
}

func (t *table) table(key string) *table {
	return t.below(key, get[map[string]any](t, key, "a table"))
}

func (t *table) below(key string, values map[string]any) *table {
	return &table{path: append(slices.Clone(t.path), key), values: values, first: t.first}
}

func (t *table) tables(key string) (list []*table) {
	for _, values := range getList[map[string]any](t, key, "a list of inline tables") {
		list = append(list, t.below(key, values))
	}
	return list
}

func (t *table) textMap(key string) map[string]string {
	inner := t.table(key)
	if len(inner.values) == 0 {
		return nil
	}
	m := make(map[string]string, len(inner.values))
	for k := range inner.values {
		m[k] = inner.text(k)
	}
	return m
}

// close refuses any key that nothing asked for.
func (t *table) close() {
	for _, key := range t.keys() {
		if key == "min_age" && !slices.Contains(t.known, key) {
			t.fail(key, `unknown key "min_age"`, "it holds for all servers, so put it below a line [updates]")
		} else if !slices.Contains(t.known, key) {
			t.fail(key, fmt.Sprintf("unknown key %.200q", key),
				"correct or remove the key, or upgrade mcpcage if a newer release wrote it; the keys here are "+
					strings.Join(slices.Compact(t.known), ", "))
		}
	}
}
