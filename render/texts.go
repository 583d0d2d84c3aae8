package render

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/sergi/go-diff/diffmatchpatch"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A text is a part of a definition that is new or reworded. The model reads it, wherever it stands.
type text struct {
	change        *lockfile.Change
	pointer       string
	what          string // names it, if it is not the value at pointer
	before, after string
	edits         []edit
	added         int // words
}

// rank orders texts by how much a reviewer needs them.
func (t text) rank() int {
	isMain := t.pointer == "/description" || t.change.Kind == lockfile.Instructions
	return slices.Index([]bool{
		t.change.Kind == lockfile.Instructions,
		t.added > 0 && isMain && t.change.Op == lockfile.Changed,
		t.added > 0 && isMain && t.change.Kind == lockfile.Tool,
		t.added > 0 && strings.HasPrefix(t.pointer, "/inputSchema"),
		t.what != terms,
		true,
	}, true)
}

const terms = "new names and values"

func (t text) item() string { return itemName(t.change.Kind, brief(t.change.Name)) }

func (t text) place() string {
	switch {
	case t.what != "":
		return t.what + " in " + t.item()
	case t.pointer == "":
		return t.item()
	case t.pointer == "/description":
		return "description of " + t.item()
	}
	return t.item() + " at " + value(strings.TrimPrefix(t.pointer, "/"))
}

// keywords are the words of JSON Schema and of MCP, with which a server can say nothing of its own.
const keywords = " true false null {} [] string number integer boolean object array type properties required items" +
	" additionalProperties propertyNames patternProperties prefixItems anyOf oneOf allOf not enum const default format" +
	" pattern examples minimum maximum exclusiveMinimum exclusiveMaximum minLength maxLength minItems maxItems" +
	" uniqueItems $schema $ref $defs definitions http://json-schema.org/draft-07/schema#" +
	" https://json-schema.org/draft/2020-12/schema name title description inputSchema outputSchema annotations _meta" +
	" readOnlyHint destructiveHint idempotentHint openWorldHint execution taskSupport forbidden optional arguments" +
	" uri uriTemplate mimeType version tools prompts resources logging completions listChanged subscribe "

// saysNothing reports whether a word is a keyword or a small number.
func saysNothing(word string) bool {
	const digits = 4
	return len(word) <= digits && strings.Trim(word, "0123456789") == "" ||
		!strings.Contains(word, " ") && strings.Contains(keywords, " "+word+" ")
}

// isProse tells sentences and addresses, which are shown where they stand, from the names that fill a definition.
func isProse(s string) bool {
	const longestName, mostWords = 48, 4
	return len(s) > longestName || strings.Count(s, "_")+strings.Count(s, "-") >= mostWords ||
		strings.Contains(s, "://") ||
		strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || r == '@' || r > unicode.MaxASCII })
}

func oneLine(s string) string { return strings.Join(strings.Fields(s), " ") }

func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, s)
}

// saidIn returns the leaves that say something other than the item's name, with runs of white space as one space.
func saidIn(c *lockfile.Change, leaves []leaf) (said []leaf) {
	name := letters(brief(c.Name))
	for _, v := range leaves {
		if v.text = oneLine(v.text); !saysNothing(v.text) && letters(v.text) != name {
			said = append(said, v)
		}
	}
	return said
}

// textsIn pairs the old and the new prose of a change, and gathers its other new words in one text, since a list of
// those can spell a sentence too. What a removed item said doesn't matter any more.
func textsIn(c *lockfile.Change) (texts []text) {
	if c.Op == lockfile.Removed && c.Name != "" || c.Kind == lockfile.Protocol {
		return nil
	}
	var words groups[string, bool]
	for _, f := range c.Fields {
		old, now := saidIn(c, leavesIn(f.Pointer, f.Old)), leavesIn(f.Pointer, f.New)
		if f.Op == lockfile.Added {
			now = slices.Insert(now, 0, leaf{text: f.Pointer[strings.LastIndexByte(f.Pointer, '/')+1:], isKey: true})
		}
		before, kept := map[string]string{}, map[string]bool{}
		for _, v := range old {
			if kept[v.text] = false; !v.isKey {
				before[v.pointer] = v.text
			}
		}
		for _, v := range saidIn(c, now) {
			switch _, existed := kept[v.text]; {
			case existed: // it may have moved, as in a list that has grown
			case v.isKey && isProse(v.text):
				texts = append(texts, text{change: c, what: "a key", after: v.text})
			case v.isKey || !isProse(v.text) && !isDescription(v.pointer):
				words.add(v.text, true)
			default:
				texts = append(texts, text{change: c, pointer: v.pointer, before: before[v.pointer], after: v.text})
			}
			if kept[v.text] = true; !v.isKey {
				delete(before, v.pointer)
			}
		}
		for _, v := range old {
			_, isGone := before[v.pointer]
			wasProse := !v.isKey && (isDescription(v.pointer) || isProse(v.text))
			if isGone && wasProse && !kept[v.text] && path.Dir("/"+v.pointer) == "/" {
				texts = append(texts, text{change: c, pointer: v.pointer, before: v.text})
			}
		}
	}
	if words.keys != nil {
		texts = append(texts, text{change: c, what: terms, after: strings.Join(words.keys, " ")})
	}
	return texts
}

// countWords counts a long run with no space, as in Chinese, for several.
func countWords(s string) (n int) {
	const longWord = 24 // bytes
	for word := range strings.FieldsSeq(s) {
		n += 1 + len(word)/longWord
	}
	return n
}

// groupTexts puts together the texts that gain and lose the same words, with the most important group first.
func (p *printer) groupTexts(changes []lockfile.Change) (all [][]text) {
	const sentence = 4 // fewer words, such as a "not", mean nothing without those around them
	var same groups[string, text]
	for i := range changes {
		for _, t := range textsIn(&changes[i]) {
			t.edits = p.diff(t.before, t.after)
			var key strings.Builder
			needsContext := false
			for _, e := range without(t.edits, func(e edit) bool { return e.op == diffmatchpatch.DiffEqual }) {
				words := strings.TrimSpace(strings.Join(e.tokens, ""))
				fmt.Fprintf(&key, "%d%q", e.op, words)
				needsContext = needsContext || countWords(words) < sentence
				if e.op == diffmatchpatch.DiffInsert {
					t.added += countWords(words)
				}
			}
			if needsContext {
				key.WriteString(Style{}.briefDiff(t.edits))
			}
			same.add(key.String(), t)
		}
	}
	for _, key := range same.keys {
		slices.SortStableFunc(same.values[key], func(a, b text) int { return a.rank() - b.rank() })
		all = append(all, same.values[key])
	}
	slices.SortStableFunc(all, func(a, b []text) int { return a[0].rank() - b[0].rank() })
	return all
}

// texts shows the new and reworded texts that fit. No added word of a text is cut, since the dangerous part could be
// anywhere in it. A text that doesn't fit is counted, loudly, so harmless changes can't hide another.
func (p *printer) texts(changes []lockfile.Change) {
	room := textRows
	var hidden groups[string, text]
	texts, words := 0, 0
	for _, same := range p.groupTexts(changes) {
		t := same[0]
		label := t.place() + ":"
		if len(same) > 1 {
			label = fmt.Sprintf("%s, and the same in %s:", t.place(), count(len(same)-1, "more place"))
		}
		need := rows(label+"\n") + rows(gutter+Style{}.briefDiff(t.edits)+"\n")
		if need > room {
			texts, words = texts+1, words+t.added
			hidden.add(t.item(), t)
			continue
		}
		room -= need
		p.lines("  ", bold, label)
		p.WriteString(gutter + p.briefDiff(t.edits) + "\n")
	}
	if texts > 0 {
		p.lines("  ", yellow, fmt.Sprintf("NOT SHOWN: %s that the model will read (%s), in %s",
			count(texts, "more text"), count(words, "new word"), fitting(hidden.keys, 1)))
	}
}
