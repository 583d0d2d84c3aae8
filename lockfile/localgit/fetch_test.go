//go:build unix

package localgit

import (
	"os"
	"path/filepath"
	"testing"
)

// partialClone returns a clone that lacks the file a of its first commit, after running a script in it. The user's own
// settings name an ssh that runs the remote's command here.
func partialClone(t *testing.T, filter, script string) string {
	t.Helper()
	return filepath.Join(checkout(t, `echo newer >a; git commit -qam second
		git config uploadpack.allowFilter true; git config uploadpack.allowAnySHA1InWant true
		git config --global ssh.variant simple; git config --global core.sshCommand 'ssh() { sh -c "$2"; }; ssh'
		git clone -q --template= --filter=`+filter+` "git@git.example:$PWD" ../partial; cd ../partial
		ran="touch $HOME/ran; false"
		`+script), "../partial")
}

func TestOrdinaryPartialCloneFetchesWhatItLacks(t *testing.T) {
	t.Setenv("GIT_NO_LAZY_FETCH", "0")
	for _, c := range []struct{ filter, script, folder string }{
		{"blob:none", `git config core.hooksPath .husky; git remote add backup /mnt/backup`, "."},
		{"tree:0", `git sparse-checkout set docs`, "."},
		{"blob:none", `git worktree add -q ../linked`, "../linked"},
	} {
		top := filepath.Join(partialClone(t, c.filter, c.script), c.folder)
		if _, err := run(t.Context(), "git", noFetchEnv, "-C", top, "cat-file", "blob", "HEAD^:a"); err == nil {
			t.Errorf("%v: the clone lacks nothing", c)
		}
		if text, err := Ask(t.Context(), "git", top, "cat-file", "blob", "HEAD^:a"); text != "text\n" {
			t.Errorf("%v: got %q, %v", c, text, err)
		}
	}
}

func TestPartialCloneWithOtherSettingsFetchesNothing(t *testing.T) {
	t.Setenv("GIT_NO_LAZY_FETCH", "0")
	for _, script := range []string{
		`git config core.sshCommand "$ran"`,
		`git config remote.origin.uploadpack "$ran"`,
		`git config include.path ../more; git config -f more core.sshCommand "$ran"`,
		`git config extensions.worktreeConfig true; git config --worktree core.sshCommand "$ran"`,
		`git config credential.helper "!$ran"`,
		`git config http.cookieFile $far`,
		`git config url.$far.insteadOf git@`,
		`git config remote.origin.url $far`,
		`git config remote.origin.url "ext::sh"`,
		`git config --add remote.origin.url C:/link`,
		`git config extensions.partialClone $far`,
		`git config remote.link.promisor true`,
	} {
		top := partialClone(t, "blob:none", script)
		text, _ := Ask(t.Context(), "git", top, "cat-file", "blob", "HEAD^:a")
		if _, err := os.Stat(top + "/../ran"); err == nil || text != "" || mayFetch(t.Context(), "git", top) {
			t.Errorf("%s: git fetched", script)
		}
	}
}

func TestFetchRunsNoHookAndEntersNoOtherRepository(t *testing.T) {
	t.Setenv("GIT_NO_LAZY_FETCH", "0")
	top := partialClone(t, "blob:none", `mkdir .git/hooks; git init -q --bare ../other
		for hook in reference-transaction pre-auto-gc; do
			printf '#!/bin/sh\n%s' "$ran" >.git/hooks/$hook; chmod +x .git/hooks/$hook
		done
		echo "$HOME/other/objects" >.git/objects/info/alternates
		cd ../other; git config remote.origin.url a.test:b; git config remote.origin.promisor true
		git config core.sshCommand "$ran"
		echo 1111111111111111111111111111111111111111 >refs/heads/missing`)
	text, _ := Ask(t.Context(), "git", top, "cat-file", "blob", "HEAD^:a")
	if _, err := os.Stat(top + "/../ran"); err == nil || text != "text\n" {
		t.Errorf("got %q, and a program ran: %t", text, err == nil)
	}
}
