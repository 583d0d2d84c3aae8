package problem

import (
	"fmt"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// IsHidden reports whether a reader can't see r: it is a control, invisible, bidirectional or private-use character,
// or white space other than the plain space.
func IsHidden(r rune) bool {
	const blankBraille = '\u2800'
	if r < 0x7f {
		return r < ' '
	}
	return r == blankBraille || unicode.In(r,
		unicode.Cc, unicode.Cf, unicode.Co, unicode.Z,
		unicode.Variation_Selector,
		unicode.Other_Default_Ignorable_Code_Point,
		unicode.Noncharacter_Code_Point)
}

// Escape makes text safe to show on one line of a terminal, with every hidden
// character spelled out: \n, \r, \t, or else its code point, as in <U+200B>.
func Escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, "<0x%02X>", text[0])
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\r':
			b.WriteString(`\r`)
		case r == '\t':
			b.WriteString(`\t`)
		case IsHidden(r), r == '[' && strings.HasSuffix(b.String(), "##"): // GitHub Actions obeys "##[" anywhere
			fmt.Fprintf(&b, "<U+%04X>", r)
		default:
			b.WriteRune(r)
		}
		text = text[size:]
	}
	return b.String()
}

// ShellWord quotes text for a command that a person may paste.
func ShellWord(text string) string {
	if strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz0123456789_-./:") == "" {
		return text
	}
	if runtime.GOOS == "windows" {
		return windowsWord(text)
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// windowsWord quotes for both PowerShell and cmd.exe where that can be done, and otherwise for PowerShell. It then
// gives up the characters at which cmd.exe would start another command or a flag, and the double quote, with which
// PowerShell 5 ends an argument.
func windowsWord(text string) string {
	if !strings.ContainsAny(text, "\"$`%!“”„\r\n") && !strings.HasSuffix(text, `\`) {
		return `"` + text + `"`
	}
	quote := strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛",
		"&", "?", "|", "?", "<", "?", ">", "?", `"`, "?", "\t", "?", "\r", "?", "\n", "?",
		" -", " ?", " ^", " ?", " %", " ?", " !", " ?")
	return "'" + quote.Replace(text) + "'"
}

// EscapeJSON writes as JSON's \uXXXX each character that escapes picks. It is given the character and its offset.
func EscapeJSON(text string, escapes func(offset int, r rune) bool) string {
	var b strings.Builder
	for offset, r := range text {
		if !escapes(offset, r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// Shorten cuts a text that is longer than limit bytes, and ends it with the ellipsis.
func Shorten(text string, limit int, ellipsis string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + ellipsis
}
