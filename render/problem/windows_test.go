package problem

import "testing"

func TestWindowsWordRunsNothingInEitherShell(t *testing.T) {
	for text, want := range map[string]string{
		`C:\My Files\a&b`: `"C:\My Files\a&b"`,
		`C:\it's\`:        `'C:\it''s\'`,
		`$(calc)’`:        `'$(calc)’’'`,
		`"&calc|%X%`:      `'??calc?%X%'`,
		`a" --write "C:`:  `'a? ?-write ?C:'`,
		`$a ^--write C:`:  `'$a ?--write C:'`,
		"a\ncalc":         `'a?calc'`,
	} {
		if got := windowsWord(text); got != want {
			t.Errorf("%s became %s, want %s", text, got, want)
		}
	}
}
