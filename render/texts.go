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

// A text is prose in a definition that is new or reworded. The model reads it, wherever it stands.
type text struct {
	change        *lockfile.Change
	pointer       string
	before, after string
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
		true,
	}, true)
}

func (t text) place() string {
	place := itemName(t.change.Kind, t.change.Name)
	switch t.pointer {
	case "":
		return place
	case "/description":
		return "description of " + place
	}
	return place + " at " + strings.TrimPrefix(t.pointer, "/")
}

// isProse tells sentences from the keywords, names and addresses that a definition is mostly made of.
func isProse(s string) bool {
	const longestName = 48 // which the address of a JSON Schema dialect stays under
	const mostWords = 4
	return len(s) > longestName || strings.Count(s, "_")+strings.Count(s, "-") >= mostWords ||
		strings.ContainsFunc(s, func(r rune) bool { return r == ' ' || r > unicode.MaxASCII })
}

func letters(s string) string {
	return strings.Map(func(r rune) rune {
		if r == ' ' || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, s)
}

// proseIn returns the prose on one side of a field's change, keys included, with runs of white space as one space.
func proseIn(c *lockfile.Change, f lockfile.FieldChange, side string) (prose []leaf) {
	seenKeys := map[string]bool{}
	for _, v := range leavesIn(f.Pointer, side) {
		for key := range strings.SplitSeq(v.pointer, "/") {
			if isProse(key) && !seenKeys[key] && side != "" {
				seenKeys[key] = true
				prose = append(prose, leaf{pointer: "/the key " + quote(key), text: key})
			}
		}
		v.text = strings.Join(strings.Fields(v.text), " ")
		repeatsName := letters(v.text) == letters(c.Name)
		if v.isText && v.text != "" && (isDescription(v.pointer) || isProse(v.text)) && !repeatsName {
			prose = append(prose, v)
		}
	}
	return prose
}

// textsIn pairs the old and the new prose of a change. What a removed item said doesn't matter any more.
func textsIn(c *lockfile.Change) (texts []text) {
	if c.Op == lockfile.Removed && c.Name != "" || c.Kind == lockfile.Protocol {
		return nil
	}
	for _, f := range c.Fields {
		old := proseIn(c, f, f.Old)
		before, kept := map[string]string{}, map[string]bool{}
		for _, v := range old {
			before[v.pointer], kept[v.text] = v.text, false
		}
		for _, v := range proseIn(c, f, f.New) {
			if _, existed := kept[v.text]; !existed { // it may have moved, as in a list that has grown
				texts = append(texts, text{change: c, pointer: v.pointer, before: before[v.pointer], after: v.text})
			}
			kept[v.text] = true
			delete(before, v.pointer)
		}
		for _, v := range old {
			if _, isGone := before[v.pointer]; isGone && !kept[v.text] && path.Dir("/"+v.pointer) == "/" {
				texts = append(texts, text{change: c, pointer: v.pointer, before: v.text})
			}
		}
	}
	return texts
}

// groupTexts puts together the texts that gain and lose the same words, with the most important group first.
func groupTexts(changes []lockfile.Change) (all [][]text) {
	const sentence = 4 // fewer words, such as a "not", mean nothing without those around them
	var same groups[string, text]
	for i := range changes {
		for _, t := range textsIn(&changes[i]) {
			key := ""
			for _, e := range diffWords(t.before, t.after) {
				words := strings.TrimSpace(strings.Join(e.tokens, ""))
				if e.op != diffmatchpatch.DiffEqual {
					key += fmt.Sprintf("%d%q", e.op, words)
				}
				if e.op == diffmatchpatch.DiffInsert {
					t.added += len(strings.Fields(words))
				}
			}
			if t.added < sentence {
				key = Style{}.briefDiff(t.before, t.after)
			}
			same.add(key, t)
		}
	}
	for _, key := range same.keys {
		slices.SortStableFunc(same.values[key], func(a, b text) int { return a.rank() - b.rank() })
		all = append(all, same.values[key])
	}
	slices.SortStableFunc(all, func(a, b []text) int { return a[0].rank() - b[0].rank() })
	return all
}

// texts shows the new and reworded prose that fits. No added word of a text is cut, since the dangerous part could be
// anywhere in it. A text that doesn't fit is counted, loudly, so harmless changes can't hide another.
func (p *printer) texts(changes []lockfile.Change) {
	room := textRows
	var hidden groups[string, text]
	texts, words := 0, 0
	for _, same := range groupTexts(changes) {
		t := same[0]
		label := t.place() + ":"
		if len(same) > 1 {
			label = fmt.Sprintf("%s, and the same in %s:", t.place(), count(len(same)-1, "more place"))
		}
		need := rows(label+"\n") + rows(gutter+Style{}.briefDiff(t.before, t.after)+"\n")
		if need > room {
			texts, words = texts+1, words+t.added
			hidden.add(itemName(t.change.Kind, t.change.Name), t)
			continue
		}
		room -= need
		p.lines("  ", bold, label)
		p.WriteString(gutter + p.briefDiff(t.before, t.after) + "\n")
	}
	if texts > 0 {
		p.lines("  ", yellow, fmt.Sprintf("NOT SHOWN: %s that the model will read (%s), in %s",
			count(texts, "more text"), count(words, "new word"), fitting(hidden.keys, 1)))
	}
}
