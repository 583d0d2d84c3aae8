package cagepath

import "testing"

func TestNetworkPathsAreFoundInAnyText(t *testing.T) {
	const own = `\\nas\team\project`
	for _, text := range []string{
		`\\host\share`, `//host/share/a`, `\/host`, `--dir=\\host\share`, `-C\\host\share`, `A=C:\a;\\host\share`,
		`cd "\\\\host\\share" && x`, `file://host/share`, `git+file://host/share`, `sqlite:////host/share/a.db`,
		`\\?\UNC\host\share`, `\??\UNC\host\share`, `\\.\C:\..\UNC\host\share`, `\\nas\media`, `{"a":"//host/b"}`,
	} {
		if !NamesShare(text, own) {
			t.Errorf("%s was missed", text)
		}
	}
	for _, text := range []string{
		"", "-", `C:\work`, `C:\\work\\docs`, `\\?\C:\work`, "/tmp/a", "https://host/a//b", "--url=postgres://host/db",
		"file:///C:/work", "sqlite:///a.db", "npipe:////./pipe/docker_engine", "run() // a comment", `\\NAS\team\docs`,
		`\\?\UNC\nas\team\docs`,
	} {
		if NamesShare(text, own) {
			t.Errorf("%s was taken for another machine's", text)
		}
	}
	if !NamesShare(`\\?\UNC\host\share`, `\\?\UNC\nas\team`) {
		t.Error("two shares with the long prefix were taken for one")
	}
}
