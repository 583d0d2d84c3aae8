//go:build unix

package seatbelt

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// twins returns names under which scripts, libraries and macOS save a file before they rename it.
func twins(name string) (found []string) {
	dir, last := filepath.Split(name)
	for _, form := range []string{
		"%.tmp", "%.0123abcd.tmp", "%.tmp.12.k3xq7a2b", "%.tmp-Xy9", "%-tmp", ".%.tmpXy9Zq1", "%.Xy9Zq1", ".%.Xy9Zq1Ab3C",
		".%123456789", "%.sb-1a2b3c4d-Xy9Zq1", "%.part", ".!4321!%", "tmp-%", ".tmp.12.%",
	} {
		found = append(found, dir+strings.Replace(form, "%", last, 1))
	}
	if stem, isJSON := strings.CutSuffix(last, ".json"); isJSON {
		found = append(found, dir+stem+".tmp", dir+stem+".tmp.json", dir+stem+"-123456789.json")
	}
	return found
}

func TestTwinOfAGuardedFileIsGuarded(t *testing.T) {
	t.Parallel()
	c := granting(guarded.Grant{Path: "/p", Write: true})
	j, policy := judgeOf(t, c), guarded.NewPolicy(c.Grants, nil)
	for _, name := range tableNames(t) {
		verdict := policy.Judge("/p/"+name, false)
		hidden := verdict.Rule&guarded.Hides&^guarded.Sample != 0
		if !hidden && !verdict.Locked() || name == "head" {
			continue
		}
		for _, twin := range twins("/p/" + name) {
			if hidden && j.may("read-data", twin, file) || j.may("write-data", twin, file) ||
				j.mayRename(twin, "/p/a", file) || j.mayRename("/p/a", twin, file) {
				t.Errorf("%s can be used", twin)
			}
		}
	}
}

func TestTwinOfALinksTargetIsGuarded(t *testing.T) {
	t.Parallel()
	c := granting(guarded.Grant{Path: "/p", Write: true})
	c.Paths = map[string]guarded.Rule{"/p/values.ini": guarded.Secret, "/p/policy.toml": guarded.Runs}
	j := judgeOf(t, c)
	for name, want := range map[string][2]bool{ // reading, and replacing
		"values.ini.tmp": {}, "values.tmp": {}, ".values.ini.swp": {}, "values.ini.Xy9Zq1": {},
		"policy.toml.12.tmp": {true, false},
		"values.ini.md":      {true, true}, "values.json.tmp": {true, true}, "a/values.ini.tmp": {true, true},
	} {
		if got := [2]bool{j.may("read-data", "/p/"+name, file), j.mayRename("/p/a", "/p/"+name, file)}; got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestServerSavesOrdinaryFilesByRenaming(t *testing.T) {
	t.Parallel()
	j := judgeOf(t, granting(guarded.Grant{Path: "/p", Write: true}))
	for _, name := range []string{
		"memory.json", "README.md", "Makefile", ".gitignore", ".env.example", "api_key.py", "api-key.svelte", "app.env.ts",
		"kubeconfig.go", "token-list.json", "mcp-servers.json", "account.service.json", "settings.json", "template.html",
	} {
		for _, added := range []string{".tmp", ".0123456789abcdef0123456789abcdef.tmp", ".tmp.12.1700000000"} {
			path := "/p/" + name
			if !j.may("write-create", path+added, file) || !j.mayRename(path+added, path, file) {
				t.Errorf("%s can't be saved as %s", name, name+added)
			}
		}
	}
	for _, name := range []string{"memory.tmp", ".mcp.json.example", "terraform.tfvars.sample", "api_key_20260101.sql"} {
		if !j.may("read-data", "/p/"+name, file) || !j.mayRename("/p/"+name, "/p/a", file) {
			t.Errorf("%s can't be used", name)
		}
	}
}

func TestHookCannotBePlantedWhereGitMayLaterLook(t *testing.T) {
	t.Parallel()
	temporary := guarded.Grant{Path: "/t", Write: true, Temporary: true}
	j := judgeOf(t, granting(guarded.Grant{Path: "/p", Write: true}, temporary))
	for path, writable := range map[string]bool{
		"/p/tools/pre-commit": false, "/p/a/b/POST-CHECKOUT": false, "/p/git-hooks/update": false, "/t/d/pre-push": false,
		"/p/src/hooks/useThing.ts": true, "/p/pre-commit.md": true, "/p/bin/update": true,
	} {
		if !j.may("read-data", path, file) || j.may("write-data", path, file) != writable ||
			j.mayRename("/p/x", path, file) != writable {
			t.Errorf("writing to %s is not %v", path, writable)
		}
	}
}
