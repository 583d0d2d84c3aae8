package policy

import (
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

func TestRulesReadEachSpellingOfAWindowsPath(t *testing.T) {
	if !cagepath.Differs {
		t.Skip("only Windows has drives")
	}
	const neither, denyOnly, both = 0, 1, 2
	at := Places{Root: "/mnt/c/work", Home: "/mnt/c/Users/me"}
	for pattern, values := range map[string]map[string]int{
		"${root}/keys/**": {
			`C:\work\keys\a`: both, "/mnt/c/work/keys/a": both, `C:\work\docs\a`: neither, `D:\work\keys\a`: neither,
			`C:\..\work\keys\a`: denyOnly, `\work\keys\a`: denyOnly, `C:keys\a`: denyOnly, `C:\work\keys.\a`: denyOnly,
			`..\..\..\work\keys\a`: denyOnly, `\\.\C:\work\keys\a`: denyOnly, `\\?\C:\work\keys\a`: denyOnly,
			`\\localhost\c$\work\keys\a`: denyOnly, `\\?\UNC\localhost\C$\work\keys\a`: denyOnly,
			"file:///C:/work/keys/a": denyOnly, "file:///C:/../c/work/keys/a": denyOnly,
		},
		"file://${root}/keys/**":  {"file:///C:/work/keys/a": both, "file://localhost/C:/work/keys/a": denyOnly},
		"file:///C:/work/keys/**": {"file:///C:/work/keys/a": both, "file:///mnt/c/work/keys/a": both},
		"C:/work/**":              {`c:\work\a`: both, "/mnt/c/work/a": both},
		`C:\\work\\*`:             {"/mnt/c/work/a": denyOnly},
		"./**":                    {"a/b": both, `C:\Users\me\a`: denyOnly, "D:a": denyOnly},
	} {
		denies, allows := at.anyReading([]string{pattern}), at.everyReading([]string{pattern})
		for value, want := range values {
			if denies(value) != (want >= denyOnly) || allows(value) != (want == both) {
				t.Errorf("%s on %s: denies %t, allows %t", pattern, value, denies(value), allows(value))
			}
		}
	}
}
