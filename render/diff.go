package render

import (
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Unchanged text is cut to this many words and spaces on each side of a change.
const contextTokens, briefContextTokens = 24, 6

// The gutter keeps a server's line from passing for a line of the report.
const gutter = "      | "

// Title names a change in a few words, such as: tool "add_note" changed.
func Title(c lockfile.Change) string { return itemName(c.Kind, c.Name) + " " + string(c.Op) }

func itemName(kind lockfile.Kind, name string) string {
	what := strings.ReplaceAll(string(kind), "_", " ")
	if name != "" {
		what += " " + quote(name)
	}
	return what
}

// brief cuts a name for a line that only points at its item.
func brief(name string) string {
	const longest = 100
	return problem.Shorten(name, longest, "…")
}

// fieldName starts a line with a field's name, which mustn't start with the "::" of a command to GitHub Actions.
func (p *printer) fieldName(pointer, note string) {
	if pointer == "" {
		return
	}
	if !strings.HasPrefix(strings.TrimLeft(pointer[1:], " "), ":") {
		pointer = pointer[1:]
	}
	p.lines("    ", "", pointer+note+":")
}

func (p *printer) change(c lockfile.Change) {
	p.lines("  ", bold, Title(c))
	for _, f := range c.Fields {
		if f.Op != lockfile.Changed && c.Op == lockfile.Changed {
			p.fieldName(f.Pointer, " ("+string(f.Op)+")")
		} else {
			p.fieldName(f.Pointer, "")
		}
		edits := p.diff(f.Old, f.New)
		if f.Op == lockfile.Changed && (c.Kind == lockfile.Protocol || f.Pointer == "/version") { // each is one word
			edits = []edit{{diffmatchpatch.DiffDelete, []string{f.Old}}, {diffmatchpatch.DiffInsert, []string{f.New}}}
		}
		for line := range strings.SplitSeq(p.mark(edits, contextTokens), "\n") {
			p.WriteString(gutter + line + "\n")
		}
	}
}

// definitions spells out all that a server says about itself.
func (p *printer) definitions(server Server) {
	for _, c := range lockfile.Compare(&lockfile.Definitions{}, server.Definitions) {
		if c.Kind == lockfile.Protocol {
			continue
		}
		p.WriteString("  " + p.paint(bold, itemName(c.Kind, c.Name)))
		if c.Kind == lockfile.Tool && !server.Config.Exposes(c.Name) {
			p.WriteString(" (hidden by tools)")
		}
		p.WriteByte('\n')
		for _, f := range c.Fields {
			if f.New != c.Name || c.Name == "" {
				p.fieldName(f.Pointer, "")
				p.lines(gutter, "", strings.Split(f.New, "\n")...)
			}
		}
	}
}

// Without colour only these marks tell new text from old, so the text may not hold them.
var markEscaper = strings.NewReplacer("[-", `[\-`, "-]", `-\]`, "{+", `{\+`, "+}", `+\}`)

// wordDiff marks removed words as [-old-] and added ones as {+new+}, as git does.
// Changed text is never shortened: the dangerous part could be anywhere in it.
func (s Style) wordDiff(before, after string) string {
	return s.mark(diffWords(before, after, false), contextTokens)
}

// briefDiff is wordDiff with less context, and with only the two ends of a long removal.
func (s Style) briefDiff(edits []edit) string {
	edits = slices.Clone(edits)
	for i, edit := range edits {
		if edit.op == diffmatchpatch.DiffDelete {
			edits[i].tokens = shorten(edit.tokens, 2*briefContextTokens, true, true)
		}
	}
	return s.mark(edits, briefContextTokens)
}

func (s Style) mark(edits []edit, context int) string {
	var b strings.Builder
	for i, edit := range edits {
		color, open, end := "", "", ""
		switch edit.op {
		case diffmatchpatch.DiffDelete:
			color, open, end = red, "[-", "-]"
		case diffmatchpatch.DiffInsert:
			color, open, end = green, "{+", "+}"
		case diffmatchpatch.DiffEqual:
			edit.tokens = shorten(edit.tokens, context, i > 0, i < len(edits)-1)
		}
		lines := strings.Split(strings.Join(edit.tokens, ""), "\n")
		for j, line := range lines {
			line = problem.Escape(line)
			for markEscaper.Replace(line) != line { // marks can overlap, as in [-]
				line = markEscaper.Replace(line)
			}
			if color != "" && line == "" && j < len(lines)-1 {
				line = `\n`
			}
			if color != "" && line != "" {
				line = s.paint(color, open+line+end)
			}
			lines[j] = line
		}
		b.WriteString(strings.Join(lines, "\n"))
	}
	return strings.ReplaceAll(b.String(), "##[", "##<U+005B>") // as Escape does, where the marks have made one
}

func shorten(tokens []string, context int, afterChange, beforeChange bool) []string {
	if len(tokens) <= 3*context {
		return tokens
	}
	var kept []string
	if afterChange {
		kept = append(kept, tokens[:context]...)
	}
	kept = append(kept, " … ")
	if beforeChange {
		kept = append(kept, tokens[len(tokens)-context:]...)
	}
	return kept
}

type edit struct {
	op     diffmatchpatch.Operation // whose zero value is DiffEqual
	tokens []string
}

// diff is diffWords, which turns coarse once many hard texts have used up the time.
func (p *printer) diff(before, after string) []edit {
	const budget = 2 * time.Second
	defer func(began time.Time) { p.diffing += time.Since(began) }(time.Now())
	return diffWords(before, after, p.diffing > budget)
}

// diffWords compares two texts. If coarse is set, all between their common start and end counts as replaced.
func diffWords(before, after string, coarse bool) []edit {
	const mostTokens = 40_000 // since some of go-diff's steps take quadratic time, and heed no timeout
	a, b := tokenize(before), tokenize(after)
	start, end := 0, 0
	for start < min(len(a), len(b)) && a[start] == b[start] {
		start++
	}
	for start+end < min(len(a), len(b)) && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	old, now := a[start:len(a)-end], b[start:len(b)-end]
	middle := []edit{{diffmatchpatch.DiffDelete, old}, {diffmatchpatch.DiffInsert, now}}
	if !coarse && len(old) > 0 && len(now) > 0 && len(old)+len(now) <= mostTokens {
		middle = diffTokens(old, now)
	}
	edits := slices.Concat([]edit{{tokens: a[:start]}}, middle, []edit{{tokens: a[len(a)-end:]}})
	return slices.DeleteFunc(edits, func(e edit) bool { return len(e.tokens) == 0 })
}

// diffTokens has go-diff, which compares characters, compare words by giving each its own character.
func diffTokens(before, after []string) []edit {
	const firstRune = 0xe000 // above the surrogates, which no string can hold
	var words []string
	runes := map[string]rune{}
	encode := func(tokens []string) []rune {
		var out []rune
		for _, word := range tokens {
			if _, ok := runes[word]; !ok {
				runes[word] = firstRune + rune(len(words))
				words = append(words, word)
			}
			out = append(out, runes[word])
		}
		return out
	}
	a, b := encode(before), encode(after)
	differ := diffmatchpatch.New()
	differ.DiffTimeout = 200 * time.Millisecond // after which the diff is coarser, but still right
	var edits []edit
	for _, d := range differ.DiffCleanupSemantic(differ.DiffMainRunes(a, b, false)) {
		e := edit{op: d.Type}
		for _, r := range d.Text {
			e.tokens = append(e.tokens, words[r-firstRune])
		}
		edits = append(edits, e)
	}
	return edits
}

// tokenize splits text into words and single other characters.
func tokenize(text string) []string {
	var tokens []string
	for len(text) > 0 {
		end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_' })
		if end < 0 {
			end = len(text)
		} else if end == 0 {
			_, end = utf8.DecodeRuneInString(text)
		}
		tokens, text = append(tokens, text[:end]), text[end:]
	}
	return tokens
}
