// Package hidden says which characters a reader can't see.
package hidden

import "unicode"

const blankBraille = '\u2800'

// Rune reports whether r is a control, invisible, bidirectional or private-use
// character, or white space other than the plain space.
func Rune(r rune) bool {
	if r < 0x7f {
		return r < ' '
	}
	return r == blankBraille || unicode.In(r,
		unicode.Cc, unicode.Cf, unicode.Co, unicode.Z,
		unicode.Variation_Selector,
		unicode.Other_Default_Ignorable_Code_Point,
		unicode.Noncharacter_Code_Point)
}
