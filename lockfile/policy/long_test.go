package policy

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestLongValuesAreStillRead(t *testing.T) {
	at, top := linkedProject(t)
	docs, text := at.Root+"/docs", strings.Repeat("some text/", 2000)
	back, blob := strings.Repeat("../", 2000), strings.Repeat("x", 20_000)
	wantStops(t, at, lockfile.Deny, map[string]map[string]bool{
		"${root}/keys/**": {
			text: false, blob: false, "keys/" + text: true, "docs/../keys/" + blob: true, text + back + "keys/a": true,
			blob + "/../keys/a": true, docs + "/k/" + text: true, docs + "/deep/../" + text: true,
			"keys/a\x00" + text: true, strings.Repeat("../", 5000) + top + "/p/keys/a": true,
			"file://" + at.Root + "/keys/a?" + blob: true, "file://" + blob + "@" + at.Root + "/keys/a": true,
			text + strings.Repeat("%2e%2e%2f", 2000) + "docs/k/a": true, "/mcpcage/home/notes/k/" + text: true,
		},
		"ke*/**":      {text: false, "docs/../keys/" + text: true, at.Root + "/keys/" + text: true},
		"**/.env":     {text + "a.env b": false, text + ".ENV": true, text + ".env/": true, text + ".env/a/..": true},
		"*.{pem,key}": {text: false, text + "a.key": true, blob + ".pem\n": true},
		"*DROP *":     {text: false, text + "drop table" + text: true},
		"/bin/rm *":   {"/bin/ls " + text: false, "/bin/rm -r a # " + blob: true, "/bin/rm " + text: true},
	})
}

func TestContentIsNotLookedUp(t *testing.T) {
	at, longest := places, 0
	at.NewResolver = func() Resolver {
		return func(path string) ([]string, error) {
			longest = max(longest, len(path))
			return []string{clean(path)}, nil
		}
	}
	wantStops(t, at, lockfile.Deny, map[string]map[string]bool{
		"keys/**": {strings.Repeat("import a from \"../../lib/a\"; // 100%25\n", 10_000): false},
	})
	if longest == 0 || longest > 40_000 {
		t.Errorf("a path of %d bytes was looked up", longest)
	}
}

func TestRuleWhosePlaceDoesNotAnswerFailsClosed(t *testing.T) {
	at := places
	at.NewResolver = func() Resolver {
		return func(path string) ([]string, error) {
			if strings.HasSuffix(path, "/nas/keys") {
				return nil, context.DeadlineExceeded
			}
			return []string{path}, nil
		}
	}
	s := New("s", at, lockfile.Policy{Rules: []lockfile.Rule{ruleFor(lockfile.Deny, "/nas/keys/**")}})
	hit := Deciding(s.Judge(Call{Kind: lockfile.Tool, Name: "t", Arguments: []byte(`{"path": "/local/a"}`)}))
	if hit == nil || !hit.Unfollowed {
		t.Errorf("got %v", hit)
	}
}

func BenchmarkPathRules(b *testing.B) {
	const code = "import { a } from '../lib/a'; // see ./docs/a.md\n\tconsole.log(`100%25 of ${a}\\n`);\n"
	for name, content := range map[string]string{
		"short": "hello", "prose": strings.Repeat("A line of text, and/or another.\n", 35_000),
		"code": strings.Repeat(code, 13_000),
	} {
		for kind, patterns := range map[string][2]string{
			"folders": {"~/.ssh/**", "${root}/keys/**"}, "names": {"**/.env", "*.pem"},
		} {
			b.Run(name+"/"+kind, func(b *testing.B) {
				at := Places{Root: b.TempDir(), Home: b.TempDir(), Grants: []string{"."}, NewResolver: onDisk}
				rules := []lockfile.Rule{ruleFor(lockfile.Deny, patterns[0]), ruleFor(lockfile.Deny, patterns[1])}
				s := New("s", at, lockfile.Policy{Rules: rules})
				arguments, _ := json.Marshal(map[string]string{"path": at.Root + "/src/a.js", "content": content})
				for b.Loop() {
					if s.Judge(Call{Kind: lockfile.Tool, Name: "t", Arguments: arguments}) != nil {
						b.Fatal("the call was stopped")
					}
				}
			})
		}
	}
}
