package cagepath

import "testing"

func TestMappingBothWays(t *testing.T) {
	for host, cage := range map[string]string{
		`C:\`: "/mnt/c", `C:\work\my docs`: "/mnt/c/work/my docs", `Z:\a\`: "/mnt/z/a/", "/tmp/x": "/tmp/x",
		"/mnt/data/x": "/mnt/data/x", "/mnt": "/mnt",
	} {
		if got := FromWindows(host); got != cage {
			t.Errorf("%s is %s in the cage, want %s", host, got, cage)
		}
		if got := toWindows(cage); got != host {
			t.Errorf("%s is %s on the host, want %s", cage, got, host)
		}
	}
	for _, spelling := range []string{`c:/work\docs`, `\\?\C:\work\docs`, `/mnt/c/work\docs`} {
		if got := FromWindows(spelling); got != "/mnt/c/work/docs" {
			t.Errorf("%s is %s in the cage", spelling, got)
		}
	}
}

func TestOnlyWindowsRespellsWords(t *testing.T) {
	for word, want := range map[string]string{
		`D:\data\a=b`:                   "/mnt/d/data/a=b",
		`--root=C:\work/docs`:           "--root=/mnt/c/work/docs",
		`DB=sqlite:///C:\work/notes.db`: "DB=sqlite:////mnt/c/work/notes.db",
		`DIRS=C:\work/a,C:/work/b`:      "DIRS=/mnt/c/work/a,/mnt/c/work/b",
		`--match=\d+`:                   `--match=\d+`,
	} {
		if !Differs {
			want = word
		}
		if got := Word(word, `C:\work`); got != want {
			t.Errorf("%s became %s, want %s", word, got, want)
		}
	}
}
