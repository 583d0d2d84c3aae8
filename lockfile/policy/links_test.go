package policy

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

func onDisk() Resolver { return localfs.NewResolver() }

func ruleFor(action lockfile.Action, pattern string) lockfile.Rule {
	return lockfile.Rule{Action: action, Match: lockfile.Match{Args: map[string][]string{"*": {pattern}}}}
}

func stopped(s *Set, value string) bool {
	arguments, _ := json.Marshal(map[string]string{"path": value})
	hit := Deciding(s.Judge(Call{Kind: lockfile.Tool, Name: "t", Arguments: arguments}))
	return hit != nil && hit.Rule.Action != lockfile.Allow
}

// wantStops checks for each pattern which values a rule stops. One that allows is followed by one that denies all.
func wantStops(t *testing.T, at Places, action lockfile.Action, cases map[string]map[string]bool) {
	t.Helper()
	for pattern, values := range cases {
		rules := []lockfile.Rule{ruleFor(action, pattern)}
		if action == lockfile.Allow {
			rules = append(rules, lockfile.Rule{Action: lockfile.Deny})
		}
		s := New("s", at, lockfile.Policy{Rules: rules})
		for value, want := range values {
			if stopped(s, value) != want {
				t.Errorf("%s %s on %.200q: stopped is %t", action, pattern, value, !want)
			}
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// linkedProject returns a project that is itself reached by a link, and the folder that holds it.
func linkedProject(t *testing.T) (at Places, top string) {
	t.Helper()
	if cagepath.Differs {
		t.Skip("Wine has no symlinks, and Windows lets few users make one")
	}
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for _, dir := range strings.Fields("secretary/keys/sub secretary/docs/sub secretary/src home dotfiles/ssh wiki") {
		must(t, os.MkdirAll(top+"/"+dir, 0o700))
	}
	for link, target := range map[string]string{
		"p": "secretary", "home/.ssh": "../dotfiles/ssh", "home/notes": "../p/docs", "p/wiki": top + "/wiki",
		"p/docs/k": "../keys", "p/docs/deep": top + "/p/keys/sub", "p/docs/chain": "k/out", "p/keys/out": "../src",
		"p/docs/new.md": "../keys/new.pem", "p/docs/same": "sub", "p/docs/loop": "loop", "p/docs/far": "../../wiki",
		"p/docs/cafe\u0301": "../keys", "p/docs/with space": "../keys",
	} {
		defer func() { must(t, os.Symlink(target, top+"/"+strings.Replace(link, "p/", "secretary/", 1))) }()
	}
	return Places{Root: top + "/p", Home: top + "/home", Grants: []string{"docs"}, NewResolver: onDisk}, top
}

func TestNoLinkGetsRoundARuleThatRestricts(t *testing.T) {
	at, top := linkedProject(t)
	docs := at.Root + "/docs"
	keys := map[string]bool{
		docs + "/k": true, docs + "/k/a": true, "docs/k/a": true, "k/a": true, "~/notes/k/a": true, docs + "/new.md": true,
		docs + "/deep/../a": true, docs + "/far/../k/a": true, docs + "/none/../k/a": true, docs + "/chain/a": true,
		docs + "/none/../deep/../a": true, docs + "/%6b/a": true, "file://" + docs + "/with%20space/a?b": true,
		docs + "/caf\u00e9/a": true, top + "/secretary/keys/a": true, "/mcpcage/home/notes/k/a": true,
		docs + strings.Repeat("/.", 5000) + "/deep/../a": true,
		// Nothing tells where these lead.
		docs + "/loop/a": true, "/proc/self/cwd/a": exists("/proc"), "/dev/fd/3/a": true,
		docs + strings.Repeat("/sub/..", 5000): true,

		docs + "/a": false, docs + "/same/a": false, docs + "/far/a": false, "src/a": false, "a word": false, "": false,
		"/dev/stdout": false, "/proc/self/status": false, "https://a.example/k/a": false, "/dev/null/a": false,
		strings.Repeat("long ", 5000): false, "a\x00b": false, strings.Repeat("import '../../a'\n", 1000): false,
	}
	for _, action := range []lockfile.Action{lockfile.Deny, lockfile.Ask} {
		wantStops(t, at, action, map[string]map[string]bool{
			"${root}/keys/**": keys, "keys/**": keys, top + "/secretary/keys/": keys,
			"*.pem":                    {docs + "/new.md": true, "new.md": true, "old.md": false},
			"*secret*":                 {"a word": false, "docs/a": false},
			"~/{.aws,.ssh}/id_*":       {top + "/dotfiles/ssh/id_a": true, top + "/dotfiles/ssh/config": false},
			"~/.kube/**":               {"/mcpcage/home/.kube/config": true, "/mcpcage/home/.cache": false},
			"${root}/docs/new.md":      {"keys/new.pem": true, "keys/old.pem": false},
			"file://${root}/keys/**":   {"file://" + docs + "/k/a": true, "file://" + docs + "/same/a": false},
			"https://a.example/keys/*": {docs + "/loop": false},
		})
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func TestNoLinkLeadsOutOfARuleThatAllows(t *testing.T) {
	at, _ := linkedProject(t)
	docs := at.Root + "/docs"
	wantStops(t, at, lockfile.Allow, map[string]map[string]bool{
		"${root}/docs/**": {
			docs + "/a": false, docs + "/same/a": false, docs: false,
			docs + "/k/a": true, docs + "/new.md": true, docs + "/deep/../a": true, docs + "/loop": true,
		},
		"${root}/wiki/*":         {at.Root + "/wiki/a": false},
		"docs/**":                {"docs/a": false, "docs/same/a": false, "docs/k/a": true},
		"./**":                   {"src/a": false, "docs/k/a": false, "docs/far/a": true},
		"*.md":                   {"old.md": false, "new.md": true},
		"file://${root}/docs/**": {"file://" + docs + "/same/a": false, "file://" + docs + "/k/a": true},
		"*":                      {docs + "/loop": false},
	})
}

func TestLinksAreLookedUpAtEachCall(t *testing.T) {
	at, _ := linkedProject(t)
	s := New("s", at, lockfile.Policy{Rules: []lockfile.Rule{ruleFor(lockfile.Deny, "keys/**")}})
	before := stopped(s, "later/a")
	must(t, os.Symlink("keys", at.Root+"/later"))
	if before || !stopped(s, "later/a") {
		t.Error("a new link was not seen")
	}
}

func TestOtherRulesLookAtNoFile(t *testing.T) {
	at := places
	at.NewResolver = func() Resolver {
		t.Fatal("the disk was asked")
		return nil
	}
	for _, rules := range [][]lockfile.Rule{
		{ruleFor(lockfile.Allow, "/data/**")},
		{{Action: lockfile.Deny, Match: lockfile.Match{Tool: []string{"write_*"}}}, ruleFor(lockfile.Allow, "/data/**")},
		{ruleFor(lockfile.Deny, "true"), ruleFor(lockfile.Deny, "1.5"), ruleFor(lockfile.Ask, "https://a.example/**")},
	} {
		if stopped(New("s", at, lockfile.Policy{Rules: rules}), "/data/a") {
			t.Errorf("%v stopped the call", rules)
		}
	}
}
