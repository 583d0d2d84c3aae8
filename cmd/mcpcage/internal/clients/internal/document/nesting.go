package document

import (
	"fmt"
	"iter"
	"strings"
)

// The parsers call themselves at each level. TOML's also keeps the whole path of each key, so its memory grows with the square of the depth.
const (
	maxJSONDepth = 20_000
	maxTOMLDepth = 32
	maxTOMLPaths = 128 << 20 // in bytes, if each level's name were as long as the longest key
)

// checkNesting takes a text that needn't be valid. In TOML, a key's dots nest as brackets do.
func checkNesting(text string, isTOML bool) error {
	limit := maxJSONDepth
	if isTOML {
		limit = maxTOMLDepth
	}
	depth, open := 0, []int{0} // the depth just inside each open bracket
	var paths pathCost
	for i, mark := range punctuation(text, isTOML) {
		if isTOML && paths.add(i, mark, len(open)) > maxTOMLPaths {
			return &Error{lineAt(text, i), "it has too many keys for the length of its longest; shorten or remove that one"}
		}
		switch {
		case mark == '[' || mark == '{':
			depth++
			open = append(open, depth)
		case mark == '.' && isTOML:
			depth++
		case (mark == ']' || mark == '}') && len(open) > 1:
			open = open[:len(open)-1]
			depth = open[len(open)-1]
		case mark == ',' || mark == '\n' && len(open) == 1:
			depth = open[len(open)-1]
		}
		if depth > limit {
			return &Error{lineAt(text, i), fmt.Sprintf("it is nested more than %d deep; flatten or remove that part", limit)}
		}
	}
	return nil
}

// A pathCost is an upper bound on what the TOML parser keeps of the keys so far.
type pathCost struct {
	keyStart, longest, total int
	inValue                  bool
}

func (c *pathCost) add(at int, mark byte, levels int) int {
	if mark == '=' || mark == ']' && !c.inValue {
		c.longest = max(c.longest, at-c.keyStart)
	}
	if mark == '=' || mark == '[' || mark == '{' {
		c.total += c.longest * (levels + 1)
	}
	if mark != '.' {
		c.keyStart, c.inValue = at, mark == '=' || c.inValue && (mark != '\n' || levels > 1)
	}
	return c.total
}

// punctuation yields the brackets, dots, commas, equals signs and line ends that stand outside strings and comments, with their offsets.
func punctuation(text string, isTOML bool) iter.Seq2[int, byte] {
	return func(yield func(int, byte) bool) {
		for i := 0; i < len(text); i++ {
			switch c, rest := text[i], text[i:]; {
			case c == '"' || c == '\'' && isTOML:
				i += stringLength(rest, isTOML) - 1
			case c == '#' && isTOML, !isTOML && strings.HasPrefix(rest, "//"):
				comment, _, _ := strings.Cut(rest, "\n")
				i += len(comment) - 1
			case !isTOML && strings.HasPrefix(rest, "/*"):
				comment, _, _ := strings.Cut(rest[len("/*"):], "*/")
				i += len("/*") + len(comment) + len("*/") - 1
			case strings.IndexByte("[]{}.,=\n", c) >= 0 && !yield(i, c):
				return
			}
		}
	}
}

// stringLength measures the string that text starts with, quotes included.
func stringLength(text string, isTOML bool) int {
	quote, end := text[:1], text[:1]
	if isTOML && (strings.HasPrefix(text, `"""`) || strings.HasPrefix(text, "'''")) {
		end = text[:3]
	}
	for i := len(end); i < len(text); i++ {
		switch {
		case text[i] == '\\' && quote == `"`:
			i++
		case text[i] != quote[0]:
		case end == quote:
			return i + 1
		case strings.HasPrefix(text[i:], end): // a multi-line string may end in quotes of its own
			return len(text) - len(strings.TrimLeft(text[i:], quote))
		}
	}
	return len(text)
}
