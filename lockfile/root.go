package lockfile

import (
	"path/filepath"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The lock's folder is stored as ${root}. To keep that reversible, dollar signs
// that stand directly before the folder, or before a literal "{root}", are doubled.
const rootName = "{root}"

// CollapseRoot writes ${root} wherever the folder root starts a path in text,
// and escapes any literal ${root}. [ExpandRoot] undoes it.
func CollapseRoot(text, root string) string {
	if filepath.Dir(root) == root {
		root = "" // "/" starts every path
	}
	if !strings.Contains(text, "$"+rootName) && (root == "" || !strings.Contains(text, root)) {
		return text
	}
	var b strings.Builder
	dollars := 0
	for i := 0; i < len(text); {
		isRoot := root != "" && strings.HasPrefix(text[i:], root) && startsPath(text[:i]) && endsName(text[i+len(root):])
		if isRoot || strings.HasPrefix(text[i:], rootName) {
			b.WriteString(strings.Repeat("$", dollars))
		}
		if isRoot {
			b.WriteString("$" + rootName)
			i, dollars = i+len(root), 0
			continue
		}
		if dollars++; text[i] != '$' {
			dollars = 0
		}
		b.WriteByte(text[i])
		i++
	}
	return b.String()
}

func inName(r rune) bool {
	return unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("_-.~+@%", r)
}

func startsPath(before string) bool {
	r, _ := utf8.DecodeLastRuneInString(before)
	return strings.HasSuffix(before, "://") || !inName(r) && r != '/'
}

func endsName(after string) bool {
	r, _ := utf8.DecodeRuneInString(strings.TrimLeft(after, ".")) // a full stop ends a sentence
	return !inName(r)
}

// ExpandRoot replaces ${root} in text with the folder root, and $${root} with a literal ${root}.
func ExpandRoot(text, root string) string {
	if !strings.Contains(text, "$"+rootName) {
		return text
	}
	var b strings.Builder
	for {
		before, after, found := strings.Cut(text, rootName)
		if !found {
			return b.String() + text
		}
		plain := strings.TrimRight(before, "$")
		dollars := len(before) - len(plain)
		b.WriteString(plain + strings.Repeat("$", dollars/2))
		if dollars%2 == 1 {
			b.WriteString(root)
		} else {
			b.WriteString(rootName)
		}
		text = after
	}
}
