package lack

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// isCut reports whether the text lacks its middle, as the arguments of a long call do.
func (t Text) isCut() bool { return strings.Contains(string(t), "\x00") }

// withCleanPaths adds the usual spelling of each path that the text has in another, such as /a/./b or file:///a/%62.
func (t Text) withCleanPaths(working string) Text {
	isBreak := func(r rune) bool { return strings.ContainsRune(wordBreaks, r) }
	lines := []string{string(t)}
	for _, word := range slices.Concat(strings.Split(string(t), `"`), strings.FieldsFunc(string(t), isBreak)) {
		if decoded, err := url.PathUnescape(word); err == nil {
			word = decoded
		}
		if strings.Contains(filepath.ToSlash(word), "/") {
			lines = append(lines, filepath.Clean(grant.Absolute(strings.TrimPrefix(word, "file://"), working)))
		}
	}
	return Text(strings.Join(lines, "\n"))
}

// hasName reports whether the text has a file's name, as a word or as a part of a path, in any letter case.
func (t Text) hasName(name string) bool {
	return Text(strings.ToLower(string(t))).has(strings.ToLower(name), func(before, after string) bool {
		return (startsWord(before) || strings.HasSuffix(before, "/")) && (endsWord(after) || after[0] == '/')
	})
}
