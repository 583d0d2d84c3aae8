package guarded

import (
	"slices"
	"strings"
)

// This file writes names as Seatbelt's regular expressions. These have no flags and no counted repetition, and a "-"
// must come first in brackets. Seatbelt's compiler may write out every route through an expression, so a loop over a
// class is better than a choice, and nested optional parts are better than a chain of them.

const (
	// MaxExpression is the length of the longest one. Seatbelt reads no string of more than 1,024 bytes.
	MaxExpression = 1000

	anyName = "[^/]*"
	// addition is what may follow a name in that of its copy.
	addition = "([^/a-zA-Z][^/]*)?"
	// lead is what may come before it, as "#", "tmp-" and the ".!123!" of macOS's sed do.
	lead = "[-._#~!0-9tTeEmMpP]*"
	// leadMark stands for lead in a name.
	leadMark = "^"
)

// atoms returns the parts of the expression for a name of the table, in any letter case.
func atoms(name string) (parts []string) {
	for i := 0; i < len(name); i++ {
		part := name[i : i+1]
		switch c := name[i]; {
		case strings.HasPrefix(name[i:], "ss"):
			part = "([sS][sS]|\u00df|\u1e9e)"
			i++
		case 'a' <= c && c <= 'z':
			part = string([]byte{'[', c, c - 'a' + 'A', ']'})
		case c == '*':
			part = anyName
		case c == '.':
			part = `\.`
		case part == leadMark:
			part = lead
		}
		parts = append(parts, part)
	}
	return parts
}

func spell(name string) string { return strings.Join(atoms(name), "") }

// anyOf returns an expression for the names, in which a start that several share is written once.
func anyOf(names ...string) string { return factor(sortedAtoms(names)) }

func sortedAtoms(names []string) (sorted [][]string) {
	for _, name := range names {
		sorted = append(sorted, atoms(name))
	}
	slices.SortFunc(sorted, slices.Compare)
	return sorted
}

func factor(sorted [][]string) string {
	var choices []string
	mayEnd := false
	for len(sorted) > 0 {
		if len(sorted[0]) == 0 {
			mayEnd, sorted = true, sorted[1:]
			continue
		}
		first := sorted[0][0]
		var rests [][]string
		for ; len(sorted) > 0 && sorted[0][0] == first; sorted = sorted[1:] {
			rests = append(rests, sorted[0][1:])
		}
		choices = append(choices, first+factor(rests))
	}
	switch text := strings.Join(choices, "|"); {
	case mayEnd && text != "":
		return "(" + text + ")?"
	case len(choices) > 1:
		return "(" + text + ")"
	default:
		return text
	}
}

// oneOf matches any of the names between before and after. It halves a list that is too long for one expression.
func oneOf(before string, names []string, after string) Any {
	var split func(sorted [][]string) Any
	split = func(sorted [][]string) Any {
		if len(sorted) == 0 {
			return nil
		}
		if text := before + factor(sorted) + after; len(text) <= MaxExpression || len(sorted) == 1 {
			return Any{Matches(text)}
		}
		return append(split(sorted[:len(sorted)/2]), split(sorted[len(sorted)/2:])...)
	}
	return split(sortedAtoms(names))
}

// upTo matches at most n characters of a class.
func upTo(n int, class string) string {
	return strings.Repeat("("+class, n) + strings.Repeat(")?", n)
}

// top matches the start of a path that lies directly in a folder as deep as this one.
func top(folder string) string {
	return "^" + strings.Repeat("/[^/]+", strings.Count(strings.TrimSuffix(folder, "/"), "/")) + "/"
}

// inside matches the folders of a path at any depth below one as deep as this.
func inside(folder string) string { return top(folder) + "([^/]+/)*" }
