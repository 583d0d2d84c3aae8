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
			`C:\WORK\Keys\a`: denyOnly, `C:\work\keys \a`: denyOnly, `C:\work\keys::$INDEX_ALLOCATION\a`: denyOnly,
			"file:///C:/work/keys./a": denyOnly, "file:///C|/work/keys/a": denyOnly, "file://C:/work/keys/a": denyOnly,
			"file://pc/c$/work/keys/a": denyOnly, "file:////%3F/C:/work/keys/a": denyOnly, `\\pc\\c$\work\keys\a`: denyOnly,
			`\\?\Volume{1}\work\keys\a`: denyOnly, `\\?\GLOBALROOT\Device\HarddiskVolume3\work\keys\a`: denyOnly,
			`\\.\D:\..\C:\work\keys\a`: denyOnly, `\\localhost\shared\a`: denyOnly, `C:\work\docs\.. \keys\a`: denyOnly,
			`\\nas\team\a`: neither, `\\?\C:\work\docs\a`: neither, `\\.\pipe\a`: neither, `\\localhost\c$\a`: neither,
			"// a comment": neither, "file://localhost/C:/work/docs/a": neither, `C:\work\keys\REPORT~1.TXT`: both,
		},
		"~/Documents/**": {
			`C:\Users\me\DOCUME~1\a`: denyOnly, "/mnt/c/Users/me/docume~2./a": denyOnly, `~\DO3F2A~1\a`: denyOnly,
			"file:///C:/Users/me/DOCUME%7E1/a": denyOnly, `\\?\C:\Users\me\DOCUME~1::$INDEX_ALLOCATION\a`: denyOnly,
			`..\Users\me\DOCUME~1\a`: denyOnly, `\\pc\Users\me\Documents\a`: denyOnly, `C:\Users\me\DOWNLO~1\a`: neither,
		},
		"${root}/*.htm": {
			`C:\work\a.htm`: both, `C:\work\REPORT~1.htm`: denyOnly, `C:\work\.env:a.htm`: denyOnly,
			`C:\work\a.htm::$DATA`: denyOnly, `C:\work\a.htm. .`: denyOnly, "file:///C:/work/a.htm::$DATA": denyOnly,
		},
		"https://docs.example/**": {`\\?\Volume{1}\a`: neither, "https://docs.example/a": both},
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
	inProject := Places{Root: "/mnt/c/My Project"}.anyReading([]string{"keys/**"})
	if !inProject(`C:\MYPROJ~1\keys\a`) || inProject(`C:\MYNOTE~1\keys\a`) {
		t.Error("a short name of the project folder was misread")
	}
}
