//go:build unix

package localgit

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// checkout makes the repository "main" with one commit, runs a script there, and returns its folder.
func checkout(t *testing.T, script string) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("git is not installed")
	}
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	cmd := exec.Command("sh", "-ec", `git config --global user.name A; git config --global user.email a@example.test
		git init -q --template= main; cd main; echo text >a; git add a; git commit -qm first
		mkdir -p .git/objects/info; far=//files.example/share
		`+script)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return filepath.Join(dir, "main")
}

func TestRepositoryThatLeadsToAShareIsRefused(t *testing.T) {
	for _, script := range []string{
		`git config include.path $far`,
		`git config include.path '\\files.example\share'`,
		`git config includeIf.onbranch:other.path $far`,
		`git config include.path ../more; printf '[Include] Path = "/"/files.example/share' >more`,
		`git config include.path '~/more'; git config -f ~/more include.path $far`,
		`git config include.path ../link/a; ln -s $far link`,
		`git config -f .git/config.worktree include.path $far`,
		`git config core.excludesFile ":(optional)$far"`,
		`git config include.path "%(prefix)/$far"`,
		`git config extensions.refStorage files://$far`,
		`echo $far >.git/commondir`,
		`mv .git ../real; echo "gitdir: $far" >.git`,
		`mv .git ../real; echo "gitdir: ../real" >.git; echo $far >../real/commondir`,
		`mkdir ../common; echo ../../common >.git/commondir
			printf '[include]\npath=%s' $far >../common/config`,
		`rm -r .git; ln -s $far .git`,
		`echo $far >.git/objects/info/alternates`,
		`printf '%s\n' '"\057/files.example/share"' >.git/objects/info/alternates`,
		`mkdir -p b/info; echo ../../b >.git/objects/info/alternates; echo $far >b/info/alternates`,
		`mkdir b; echo ../../b >.git/objects/info/alternates; ln -s $far b/pack`,
		`ln -s $far link; printf '../../link\0a' >.git/objects/info/alternates`,
		`ln -s $far .git/refs/heads/other`,
		`mkdir b; ln -s $far b/c; ln -s ../../b .git/refs/other`,
		`mkdir .git/reftable; ln -s $far link; echo ../../link >.git/reftable/tables.list`,
	} {
		if err := inspect(t.Context(), "git", checkout(t, script)); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: got %v", script, err)
		}
	}
}

func TestOrdinaryRepositoriesAreRead(t *testing.T) {
	for script, folder := range map[string]string{
		`git config include.path ../missing; git remote add origin $far; git config core.worktree $far`: ".",
		`git config include.path ../more; git config -f more core.excludesFile $far`:                    ".",
		`ln -s .. .git/loop; ln -s nowhere .git/hooks; echo ../objects >.git/objects/info/alternates`:   ".",
		`git worktree add -q ../linked`:    "../linked",
		`git clone -q --shared . ../other`: "../other",
		`git clone -q . ../other; git -c protocol.file.allow=always submodule -q add ../other inner`: "inner",
	} {
		top := filepath.Join(checkout(t, script), folder)
		if err := inspect(t.Context(), "git", top); err != nil {
			t.Errorf("%s: %v", script, err)
		}
		if text, err := Ask(t.Context(), "git", top, "cat-file", "blob", "HEAD:a"); text != "text\n" {
			t.Errorf("%s: got %q, %v", script, text, err)
		}
	}
}

func TestCommandThatReadsTheCheckoutIsRefused(t *testing.T) {
	_, err := Ask(t.Context(), "git", checkout(t, ""), "diff")
	if err == nil || !strings.Contains(err.Error(), "not safe") {
		t.Errorf("got %v", err)
	}
}

func TestGitThatIgnoresTheVariablesStillFetchesNothing(t *testing.T) {
	top := checkout(t, `git config remote.origin.url .; git config remote.origin.promisor true
		git config remote.origin.uploadpack "touch $PWD/ran; false"
		printf '#!/bin/sh\nunset GIT_NO_LAZY_FETCH GIT_ALLOW_PROTOCOL\nexec git "$@"' >old-git; chmod +x old-git`)
	old, ask := top+"/old-git", []string{"cat-file", "blob", strings.Repeat("1", 40)}
	_, _ = Ask(t.Context(), old, top, ask...)
	if _, err := os.Stat(top + "/ran"); err == nil {
		t.Fatal("git fetched")
	}
	_, _ = run(t.Context(), old, nil, append([]string{"-C", top}, ask...)...)
	if _, err := os.Stat(top + "/ran"); err != nil {
		t.Error("plain git doesn't fetch either")
	}
}
