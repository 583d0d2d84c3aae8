package glob

import (
	"regexp/syntax"
	"slices"
)

// Expression returns the regular expression of a pattern in which * matches across slashes.
func Expression(pattern string) (string, error) {
	expr, _, err := translate(pattern, false)
	return expr, err
}

// Overlap reports whether some text matches the whole of both regular expressions, or one of them is not valid.
// They may have anchors only at their ends.
func Overlap(first, second string) bool {
	a, b := program(first), program(second)
	if a == nil || b == nil {
		return true
	}
	type pair [2]uint32
	pending, seen := []pair{{uint32(a.Start), uint32(b.Start)}}, map[pair]bool{}
	for len(pending) > 0 {
		at := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if seen[at] {
			continue
		}
		seen[at] = true
		x, y := &a.Inst[at[0]], &b.Inst[at[1]]
		for _, next := range withoutReading(x) {
			pending = append(pending, pair{next, at[1]})
		}
		for _, next := range withoutReading(y) {
			pending = append(pending, pair{at[0], next})
		}
		// If two ranges overlap, an end of one lies in both.
		bothRead := func(r rune) bool { return x.MatchRune(r) && y.MatchRune(r) }
		if x.Op == syntax.InstMatch && y.Op == syntax.InstMatch {
			return true
		} else if slices.ContainsFunc(x.Rune, bothRead) || slices.ContainsFunc(y.Rune, bothRead) {
			pending = append(pending, pair{x.Out, y.Out})
		}
	}
	return false
}

func program(expr string) *syntax.Prog {
	parsed, err := syntax.Parse(expr, syntax.Perl)
	if err != nil {
		return nil
	}
	compiled, _ := syntax.Compile(parsed.Simplify()) // which never fails
	return compiled
}

// withoutReading returns where an instruction leads if it takes no character.
func withoutReading(i *syntax.Inst) []uint32 {
	switch i.Op {
	case syntax.InstAlt, syntax.InstAltMatch:
		return []uint32{i.Out, i.Arg}
	case syntax.InstCapture, syntax.InstEmptyWidth, syntax.InstNop:
		return []uint32{i.Out}
	}
	return nil
}
