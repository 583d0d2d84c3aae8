package install

import (
	"strings"
	"testing"
)

func TestNoSpellingOfAPathReachesUv(t *testing.T) {
	const harmless = "x @ https://dependency.invalid/x-0-py3-none-any.whl"
	for line, want := range map[string]string{
		`x @ file://host.example/share/x`:            harmless,
		`x[a]@\\host.example\share;y ; extra == "e"`: harmless + ` ; extra == "e"`,
		"x\n\t@ //host.example/share":                harmless,
		`x @ git+file://host.example/share; os_name`: harmless + " ; os_name",
		`x @ ${HOME}`:                harmless,
		`x >=1.0<2.0, !=1.5*`:        "x >=1.0,<2.0, !=1.5.*",
		`\\host.example\share\x.whl`: "",
		`x.whl`:                      "",
		`=?utf-8?q?x_=40_file://host.example/share?=`: "",
		`x ; os_name == "a" @ file://host.example/s`:  "",
		`x @ a ; os_name == "a" @ //host.example/s`:   "",
	} {
		entry, err := checkedEntry("a", "1", "Requires-Dist: "+line+"\n\nRequires-Dist: in-the-body\n")
		if got := strings.Join(entry.Requires, "\n"); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", line, got, err)
		}
	}
}
