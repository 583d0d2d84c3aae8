package document

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
)

// tomlText finds statements itself, since the decoder gives no positions, and asks the decoder what they mean.
type tomlText struct{}

func (tomlText) comments() string {
	return `(?s)""".*?"""|'''.*?'''|"(?:[^"\\]|\\.)*"|'[^']*'|(#[^\n]*)`
}

// A statement is a table's header, or a key with its value.
type statement struct {
	path       Path
	depth      int // how many keys of the path are its table's
	isHeader   bool
	start, end int // of its lines
	equals     int
}

func decodes(text string) (Path, bool) {
	var values map[string]any
	meta, err := toml.Decode(text, &values)
	if err != nil || len(meta.Keys()) == 0 {
		return nil, err == nil
	}
	return Path(meta.Keys()[0]), true
}

// statements takes valid TOML.
func statements(text string) (all []statement) {
	var table Path
	start, open := 0, 0
	for i, mark := range punctuation(text+"\n", true) {
		switch mark {
		case '[', '{':
			open++
		case ']', '}':
			open--
		}
		if mark != '\n' || open > 0 {
			continue
		}
		end := min(i+1, len(text))
		path, ok := decodes(text[start:end])
		if !ok {
			continue
		}
		s := statement{path: path, isHeader: strings.HasPrefix(strings.TrimSpace(text[start:end]), "["), start: start, end: end}
		if start = end; path == nil {
			continue
		}
		if s.isHeader {
			table = path
		} else {
			for s.equals = s.start; text[s.equals] != '=' || path == nil; {
				if s.equals++; text[s.equals] == '=' {
					path, _ = decodes(text[s.start:s.equals] + "=0")
				}
			}
			s.path, s.depth = table.With(path...), len(table)
		}
		all = append(all, s)
	}
	return all
}

// value returns where a statement's value stands, without a comment after it.
func (s statement) value(text string) (start, end int) {
	end = s.end
	for i := s.equals; i < s.end; i++ {
		if text[i] == '#' {
			if _, ok := decodes(text[s.start:i]); ok {
				end = i
				break
			}
		}
	}
	value := text[s.equals+1 : end]
	return end - len(strings.TrimLeft(value, " \t")), s.equals + 1 + len(strings.TrimRight(value, " \t\r\n"))
}

func (tomlText) parse(text string) (*Node, error) {
	var values map[string]any
	meta, err := toml.Decode(text, &values)
	if flaw, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, &Error{flaw.Position.Line, "it is not valid TOML, or has a key twice"}
	} else if err != nil {
		return nil, &Error{1, "it is not valid TOML"}
	}
	order, lines := map[string]int{}, map[string]int{}
	for i, key := range slices.Backward(meta.Keys()) {
		for n := range key {
			order[key[:n+1].String()] = i
		}
	}
	for _, s := range slices.Backward(statements(text)) {
		for n := range s.path {
			lines[toml.Key(s.path[:n+1]).String()] = lineAt(text, s.start)
		}
	}
	var convert func(value any, at toml.Key, line int) *Node
	convert = func(value any, at toml.Key, line int) *Node {
		n := &Node{Kind: Scalar, Line: max(line, lines[at.String()])}
		switch value := value.(type) {
		case map[string]any:
			below := func(key string) toml.Key { return append(slices.Clip(at), key) }
			n.Kind = Table
			for _, key := range slices.SortedFunc(maps.Keys(value), func(a, b string) int { return order[below(a).String()] - order[below(b).String()] }) {
				n.Inner = append(n.Inner, convert(value[key], below(key), n.Line))
				n.Inner[len(n.Inner)-1].Key = key
			}
		case []any:
			n.Kind = List
			for _, item := range value {
				n.Inner = append(n.Inner, convert(item, at, n.Line))
			}
		case string:
			n.Kind, n.Text = Text, value
		case float64, time.Time: // an inline table is written again from this text, and 60 is not 60.0
			line, _ := toml.Marshal(map[string]any{"v": value}) // it came from TOML
			n.Text = strings.TrimSpace(strings.TrimPrefix(string(line), "v ="))
		default:
			n.Text = fmt.Sprint(value)
		}
		return n
	}
	return convert(values, nil, 1), nil
}

func (tomlText) span(text string, at Path) (start, end int, err error) {
	all := statements(text)
	first := slices.IndexFunc(all, func(s statement) bool { return at.holds(s.path) })
	if first < 0 {
		return 0, 0, &Error{1, "it shares one line with other servers"}
	}
	last := first
	for last+1 < len(all) && at.holds(all[last+1].path) {
		last++
	}
	if i := slices.IndexFunc(all[last+1:], func(s statement) bool { return at.holds(s.path) }); i >= 0 {
		return 0, 0, &Error{lineAt(text, all[last+1+i].start), "this part of it stands apart from the rest"}
	}
	return all[first].start, all[last].start + len(strings.TrimRight(text[all[last].start:all[last].end], "\r\n")), nil
}

// edit changes the statement that holds a path: with own if it is that very key's, and otherwise its inline table with change.
func (t tomlText) edit(text string, at Path, own func(statement) string, change func(table *Node, key string)) (_ string, found bool) {
	for _, s := range statements(text) {
		if s.isHeader || !s.path.holds(at) {
			continue
		}
		if len(s.path) == len(at) {
			return own(s), true
		}
		root, _ := t.parse(text) // it has been parsed before
		table := root.At(s.path...)
		for _, key := range at[len(s.path) : len(at)-1] {
			if table.At(key) == nil {
				table.Inner = append(table.Inner, &Node{Kind: Table, Key: key})
			}
			table = table.At(key)
		}
		change(table, at[len(at)-1])
		start, end := s.value(text)
		// The table ends up on one line, so its comments follow it.
		parts := append([]string{inline(root.At(s.path...))}, (&Document{syntax: t}).Comments(text[start:end])...)
		return text[:start] + strings.Join(parts, " ") + text[end:], true
	}
	return text, false
}

func inline(n *Node) string {
	var parts []string
	for _, inner := range n.Inner {
		if parts = append(parts, inline(inner)); n.Kind == Table {
			parts[len(parts)-1] = toml.Key{inner.Key}.String() + " = " + parts[len(parts)-1]
		}
	}
	switch n.Kind {
	case Table:
		return strings.ReplaceAll("{ "+strings.Join(parts, ", ")+" }", "{  }", "{}")
	case List:
		return "[" + strings.Join(parts, ", ") + "]"
	case Text:
		return spell(n.Text)
	}
	return n.Text
}

func (t tomlText) set(text string, at Path, value any) (string, error) {
	edited, found := t.edit(text, at, func(s statement) string {
		start, end := s.value(text)
		spelled := spell(value)
		if comments := (&Document{syntax: t}).Comments(text[start:end]); len(comments) > 0 && spelled[0] == '[' { // those in the old list stay
			separator := lineEnd(text) + "  "
			spelled = "[" + separator + strings.Join(comments, separator) + separator + spelled[1:len(spelled)-1] + lineEnd(text) + "]"
		}
		return text[:start] + spelled + text[end:]
	}, func(table *Node, key string) {
		if table.At(key) == nil {
			table.Inner = append(table.Inner, &Node{Key: key})
		}
		*table.At(key) = Node{Kind: Scalar, Key: key, Text: spell(value)}
	})
	if found {
		return edited, nil
	}
	// It follows the last statement that is beside it, or else beside its table.
	all := statements(text)
	for keys := len(at) - 1; keys >= len(at)-2; keys-- {
		for _, s := range slices.Backward(all) {
			depth := s.depth
			if s.isHeader {
				depth = len(s.path)
			}
			if at[:keys].holds(s.path) && depth <= keys {
				line := text[s.start:s.end]
				end, indent := s.start+len(strings.TrimRight(line, "\r\n")), line[:len(line)-len(strings.TrimLeft(line, " \t"))]
				return text[:end] + lineEnd(text) + indent + toml.Key(at[depth:]).String() + " = " + spell(value) + text[end:], nil
			}
		}
	}
	return "", errMissing
}

func (t tomlText) remove(text string, at Path) (string, error) {
	edited, found := t.edit(text, at, func(s statement) string {
		_, end := s.value(text)
		if strings.TrimSpace(text[end:s.end]) != "" { // its comment stays
			return text[:s.start] + strings.TrimLeft(text[end:], " \t")
		} else if !strings.HasSuffix(text[:s.end], "\n") {
			return strings.TrimSuffix(text[:s.start], lineEnd(text))
		}
		return text[:s.start] + text[s.end:]
	}, func(table *Node, key string) {
		table.Inner = slices.DeleteFunc(table.Inner, func(n *Node) bool { return n.Key == key })
	})
	if found {
		return edited, nil
	}
	// A table with a header of its own, or with dotted keys.
	for _, s := range slices.Backward(statements(text)) {
		if at.holds(s.path) {
			before := edited[:s.start]
			if s.isHeader && strings.HasSuffix(before, lineEnd(text)+lineEnd(text)) {
				before = strings.TrimSuffix(before, lineEnd(text))
			}
			edited, found = before+edited[s.end:], true
		}
	}
	if !found {
		return "", errMissing
	}
	return edited, nil
}

func (t tomlText) rename(text string, at Path, key string) (string, error) {
	edited, found := t.edit(text, at, func(s statement) string {
		old := text[s.start:s.equals]
		return text[:s.start] + strings.Replace(old, strings.TrimSpace(old), toml.Key(at[s.depth:len(at)-1].With(key)).String(), 1) + text[s.equals:]
	}, func(table *Node, old string) { table.At(old).Key = key })
	if !found {
		return "", errMissing
	}
	return edited, nil
}
