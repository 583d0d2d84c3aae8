package lockfile

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

// repair returns the file that is made of the settings section and what can be saved of the captured section,
// and the names of the servers that lost something.
//
// It has to cut the captured section by lines. That is safe because the writer
// escapes any line of server text that looks like a header or a marker, and
// because nothing that it saves is trusted before its digests are checked.
func repair(src source) (*File, []string, error) {
	f, err := src.settingsSection().parse(allowStrays)
	if err != nil {
		return nil, nil, err
	}
	start := len(f.Text())
	if at := start + findSettingsTable(src.text[start:]); at < len(src.text) {
		return nil, nil, src.errorAt(tomledit.LineAt(src.text, at),
			"this table is in the captured section, which is damaged",
			"move it above the line that starts the captured section, then run `mcpcage lock` again")
	}

	oursText, theirsText := conflictSides(src.text[start:])
	ours, theirs := cutByServer(oursText), cutByServer(theirsText)
	names := maps.Clone(ours)
	maps.Copy(names, theirs)

	text := f.Text() + leadingComments(oursText) + "\n"
	var damaged []string
	for _, name := range slices.Sorted(maps.Keys(names)) {
		kept := salvage(name, ours[name])
		other := salvage(name, theirs[name])
		if s := f.servers[name]; other.rank(s) > kept.rank(s) {
			kept = other
		}
		agreed := ours[name] == theirs[name] || ours[name] == "" || theirs[name] == ""
		if f.hasServer(name) && (!agreed || !kept.intact) {
			damaged = append(damaged, name)
		}
		text += kept.text + "\n"
	}
	f, err = src.with(text).parse(allowStrays)
	return f, damaged, err
}

// findSettingsTable returns the offset of the first line that opens a table of the settings section, or the text's
// length.
func findSettingsTable(text string) int {
	offset := 0
	for line := range strings.Lines(text) {
		// A list in a schema can start the same way, but goes on with a comma.
		header, _, _ := strings.Cut(strings.TrimSpace(line), "#")
		isHeader := strings.HasPrefix(header, "[") && !strings.Contains(header, ",")
		settings := []string{"servers", "policy", "audit", "updates"}
		if isHeader && slices.Contains(settings, tomledit.Scan(header)[0].Path[0]) {
			break
		}
		offset += len(line)
	}
	return offset
}

// leadingComments returns the comments that stand before the first captured table.
func leadingComments(captured string) string {
	comments := ""
	for line := range strings.Lines(captured[:findLine(captured, "[locked.")]) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			comments += strings.TrimSuffix(line, "\n") + "\n"
		}
	}
	return comments
}

// conflictSides resolves every conflict once each way.
func conflictSides(text string) (ours, theirs string) {
	var a, b strings.Builder
	inOurs, inTheirs := true, true
	for line := range strings.Lines(text) {
		switch {
		case strings.HasPrefix(line, "<<<<<<<"):
			inOurs, inTheirs = true, false
		case strings.HasPrefix(line, "|||||||"):
			inOurs, inTheirs = false, false
		case strings.HasPrefix(line, "======="):
			inOurs, inTheirs = false, true
		case strings.HasPrefix(line, ">>>>>>>"):
			inOurs, inTheirs = true, true
		default:
			if inOurs {
				a.WriteString(line)
			}
			if inTheirs {
				b.WriteString(line)
			}
		}
	}
	return a.String(), b.String()
}

func cutByServer(text string) map[string]string {
	lines := map[string][]string{}
	name := ""
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "[locked.") {
			name = tomledit.Scan(line)[0].Path[1]
		}
		if name != "" {
			lines[name] = append(lines[name], line)
		}
	}
	parts := map[string]string{}
	for name, list := range lines {
		parts[name] = strings.TrimRight(strings.Join(list, ""), "\n") + "\n"
	}
	return parts
}

// A remnant is a part of one server's captured section that parses.
type remnant struct {
	text   string
	record *record
	intact bool
}

// salvage tries the whole text, then the server's own table, then that as far as its packages.
func salvage(name, text string) remnant {
	const endOfPackages = " },\n]\n"
	ends := []int{len(text)}
	if i := strings.Index(text, "\n[locked."); i >= 0 {
		ends = append(ends, i+1)
	}
	if i := strings.Index(text, endOfPackages); i >= 0 {
		ends = append(ends, i+len(endOfPackages))
	}
	for _, end := range ends {
		values, _ := source{text: text[:end]}.decode() // text that doesn't parse has no tables
		// Anything but this server's tables would be taken for the settings section.
		locked := newTable(values).table("locked").values
		if len(values) != 1 || len(locked) != 1 || locked[name] == nil {
			continue
		}
		r, flaw := (&File{locked: func() map[string]any { return locked }}).record(name)
		return remnant{text[:end], r, flaw == nil && r.checkDigests(name) == nil}
	}
	return remnant{}
}

// rank orders the sides of a conflict: pins made for the command as it now stands count most.
func (r remnant) rank(s Server) int {
	switch {
	case r.record == nil:
		return 0
	case r.record.codeDigest() != r.record.storedCodeDigest:
		return 1
	case !r.record.isFor(s):
		return 2
	}
	return 3
}
