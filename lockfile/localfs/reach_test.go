package localfs

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

func TestOnlyAShareThatTheUserNamedPasses(t *testing.T) {
	trust([]string{`--lock=\\NAS.example\our team\mcp.lock`, `PATH=C:\bin;\\?\UNC\tools.example\bin`})
	for path, isRefused := range map[string]bool{
		`\\nas.example\our team\a`: false, `//tools.example/bin/a`: false, `C:\a`: false, `\\?\C:\a`: false, "a": false,
		`\\nas.example\second`: true, `\\files.example@SSL\DavWWWRoot`: true, `\\?\UNC\files.example\a`: true,
		`\??\UNC\files.example\a`: true, `\\.\UNC\tools.example\bin\..\..\files.example\a`: true,
		`\\?\GLOBALROOT\Device\Mup\files.example\a`: true, `\\wsl$\Ubuntu\home`: false,
	} {
		if isForeign(path) != isRefused {
			t.Errorf("%s: want refused = %t", path, isRefused)
		}
	}
}

func TestALinkToAShareIsNotFollowed(t *testing.T) {
	t.Chdir(t.TempDir())
	err := os.MkdirAll("a/b", 0o700)
	for link, target := range map[string]string{
		"far": "//files.example/share", "a/second": "../far", "near": "a/b", "loop": "loop", "grows": "grows/x",
	} {
		err = errors.Join(err, os.Symlink(filepath.FromSlash(target), link))
	}
	if _, unread := os.Readlink("far"); err != nil || unread != nil {
		t.Skip("this user can't make symlinks")
	}
	for _, path := range []string{"far", "far/x", "a/second/x", "near/../second", "near/../far", "far/../a", "no/../far"} {
		if err := checkReach(path, true); !errors.Is(err, ErrShare) {
			t.Errorf("%s: %v", path, err)
		}
	}
	if err := errors.Join(checkReach("near/x", true), checkReach("loop", true), checkReach("far", false)); err != nil {
		t.Error(err)
	}
	if checkReach("far/", false) == nil || checkReach("grows", true) == nil {
		t.Error("a link before a last slash, or one with no end, has passed")
	}
}

func TestEachFunctionRefusesAShare(t *testing.T) {
	if !cagepath.Differs {
		t.Skip("only Windows has shares")
	}
	const path = `\\files.example\share\a`
	for i, err := range []error{
		failure(Stat(path)), failure(Lstat(path)), failure(Readlink(path)), failure(Open(path)), failure(OpenRoot(path)),
		failure(OpenFile(path, os.O_RDONLY, 0)), failure(ReadFile(path)), failure(ReadDir(path)), failure(LookPath(path)),
		failure(EvalSymlinks(path)), failure(DirFS(path).Open("b")), WalkDir(path, nil),
	} {
		if !errors.Is(err, ErrShare) {
			t.Errorf("function %d: %v", i, err)
		}
	}
}

func failure[T any](_ T, err error) error { return err }

func TestGlobFindsWhatTheStandardOneDoes(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"a/x", "b/x", "b/y", ".c/x"} {
		if err := os.MkdirAll(filepath.Join(dir, name), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	for _, pattern := range []string{"*/x", "[^.]*/*", "b"} {
		want, _ := filepath.Glob(filepath.Join(dir, pattern))
		if got, err := Glob(filepath.Join(dir, pattern)); err != nil || len(got) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s: got %v and %v, want %v", pattern, got, err, want)
		}
	}
}
