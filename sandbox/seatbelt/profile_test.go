//go:build unix

package seatbelt

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
	"github.com/mcpcage/mcpcage/sandbox/seatbelt/internal/model"
)

const (
	file   = "REGULAR-FILE"
	folder = "DIRECTORY"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A judge has a cage's profile as sandbox-exec would get it.
type judge struct {
	*model.Profile
	text string
}

func judgeOf(t *testing.T, c cage) judge {
	t.Helper()
	if c.policy == nil {
		c.policy = guarded.NewPolicy(c.Grants, c.Paths)
	}
	if c.dir == "" {
		c.dir = "/start"
	}
	p, err := newProfile(c)
	must(t, err)
	parameters := map[string]string{}
	for pair := range slices.Chunk(p.arguments(), 2) {
		name, value, _ := strings.Cut(pair[1], "=")
		parameters[name] = value
	}
	parsed, err := model.Parse(p.text.String(), parameters)
	must(t, err)
	return judge{parsed, p.text.String()}
}

func granting(grants ...guarded.Grant) cage { return cage{InPlace: sandbox.InPlace{Grants: grants}} }

func (j judge) may(operation, path, fileType string) bool {
	return j.Allows(model.Access{Operation: "file-" + operation, Path: path, Type: fileType})
}

func (j judge) mayRename(from, to, fileType string) bool {
	return j.may("write-unlink", from, fileType) && j.may("write-create", to, fileType)
}

// tableNames returns an example of every string in the table's source file, so that no new row goes untested.
func tableNames(t *testing.T) (names []string) {
	source, err := parser.ParseFile(token.NewFileSet(), "../internal/guarded/names.go", nil, 0)
	must(t, err)
	ast.Inspect(source, func(node ast.Node) bool {
		if list, isList := node.(*ast.CompositeLit); isList {
			for _, element := range list.Elts {
				if literal, ok := element.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					name, _ := strconv.Unquote(literal.Value)
					names = append(names, strings.ReplaceAll(name, "*", "x"))
				}
			}
		}
		return true
	})
	if len(names) < 180 {
		t.Fatalf("found only %d names", len(names))
	}
	return names
}

// spellings returns the ways to write a name, and the names of its copies.
func spellings(name string) []string {
	dir, last := filepath.Split(name)
	stem, extension := strings.TrimSuffix(last, filepath.Ext(last)), filepath.Ext(last)
	return []string{
		name, strings.ToUpper(name), "a/b\nc/" + name, name + "/inner.txt", name + "/node_modules/p/index.js",
		strings.Replace(name, "s", "\u017f", 1), strings.Replace(name, "k", "\u212a", 1),
		strings.Replace(name, "ss", "ß", 1), strings.Replace(name, "fi", "\ufb01", 1), name + "\u200c",
		name + "~", name + ".BAK", name + ".tmp.1234", name + " (2)", name + ".0123abcd", name + "_old2",
		dir + "." + last + ".swp", dir + "#" + last + "#", dir + ".#" + last, dir + stem + " copy" + extension,
	}
}

// compare holds the profile against the supervisor's own verdict on each path, and counts those that are guarded.
func compare(t *testing.T, c cage, root string, names []string) (guardedNames int) {
	t.Helper()
	j, policy := judgeOf(t, c), guarded.NewPolicy(c.Grants, c.Paths)
	for _, name := range names {
		path := root + "/" + name
		verdict := policy.Judge(path, false)
		hidden := verdict.Rule&guarded.Hides&^guarded.Sample != 0
		if hidden && (j.may("read-data", path, file) || j.may("write-unlink", path, file)) {
			t.Errorf("%q can be read or moved", path)
		}
		if (verdict.Locked() || !verdict.Write) && (j.may("write-data", path, file) || j.may("write-create", path, file)) {
			t.Errorf("%q can be written", path)
		}
		if hidden || verdict.Locked() {
			guardedNames++
		}
	}
	return guardedNames
}

func TestProfileGuardsWhatTheSupervisorGuards(t *testing.T) {
	t.Parallel()
	names := []string{"ENV~1", "GIT~1/config", ".goutputstream-AB12CD", ".nfs000000000001", "x.git/modules/m/config"}
	for _, name := range tableNames(t) {
		names = append(names, spellings(name)...)
	}
	if n := compare(t, granting(guarded.Grant{Path: "/p/q", Write: true}), "/p/q", names); n < len(names)*2/3 {
		t.Errorf("only %d of %d names are guarded", n, len(names))
	}
}

func TestProfileGuardsEveryKindOfGrant(t *testing.T) {
	t.Parallel()
	names := []string{
		"config", "CONFIG", "config.worktree", "config.lock", "hooks/pre-commit", "modules/m/config", "modules/m/hooks/x",
		"logs/HEAD", "logs/refs/heads/main", "git-crypt/keys/default", "credentials", "commondir", "worktrees/w/gitdir",
		"index", "objects/ab/cd", "notes/.env", "main/.env", "config.json", "settings.json", "id_rsa", ".env", "mcp.lock",
		".git/config", ".git/logs/HEAD", "secret/x", "tools/hooks/pre-push", "bare/config", "bare/hooks/update",
	}
	for _, g := range []guarded.Grant{
		{Path: "/p"},
		{Path: "/p", Write: true, Temporary: true},
		{Path: "/p/.git", Write: true},
		{Path: "/p/.git/logs", Write: true},
		{Path: "/p/.git", Write: true, Git: guarded.ImpliedCommon},
		{Path: "/p/bare", Write: true, Git: guarded.NamedCommon},
		{Path: "/p/.git/worktrees/w", Write: true, Git: guarded.NamedOwn},
		{Path: "/p/.docker", Write: true},
		{Path: "/p/.claude", Write: true},
		{Path: "/p/.ssh", Write: true},
		{Path: "/p/node_modules/x", Write: true},
	} {
		c := granting(g)
		c.Paths = map[string]guarded.Rule{
			g.Path + "/secret": guarded.Secret, g.Path + "/tools/hooks": guarded.Runs,
			g.Path + "/bare": guarded.Runs | guarded.Repository,
		}
		if compare(t, c, g.Path, names) == 0 {
			t.Errorf("nothing is guarded in %s", g.Path)
		}
	}
}

func TestOrdinaryFilesStayUsable(t *testing.T) {
	t.Parallel()
	const root = "/Users/me/.claude/worktrees/x.git/app.env" // a grant opens its own names
	c := granting(
		guarded.Grant{Path: root, Write: true}, guarded.Grant{Path: root + "/api/.env"},
		guarded.Grant{Path: root + "/docs"}, guarded.Grant{Path: root + "/.git", Write: true},
	)
	j := judgeOf(t, c)
	for _, name := range []string{
		"README.md", "src/environment.ts", "src/header.c", "head.html", "kubeconfig.go", "id_card.png", "Straße.txt",
		"日本語.md", ".env.example", ".gitignore", ".github/workflows/ci.yml", "token.ts", "main.go.bak", "config.json",
		"keyboard.json", "node_modules/p/.env", "a/node_modules/p/.vscode/x", ".env/bin/python", "settings.json",
		".venv/lib/python3.12/site-packages/certifi/cacert.pem", ".git/index", ".git/HEAD", ".git/refs/heads/api-key",
		".git/refs/heads/config", ".git/objects/ab/cd",
	} {
		if path := root + "/" + name; !j.may("read-data", path, file) || !j.mayRename(root+"/new", path, file) {
			t.Errorf("%s can't be used", name)
		}
	}
	for _, name := range []string{"api/.env", "docs/a.md", ".vscode/tasks.json", "mcp.lock", "sub/.git/refs/tags/a.key"} {
		if path := root + "/" + name; !j.may("read-data", path, file) || j.may("write-data", path, file) {
			t.Errorf("%s is not read-only", name)
		}
	}
	if !j.may("write-data", root+"/.git/logs/HEAD", file) || !j.may("read-data", root, folder) {
		t.Error("git can't add to its log, or the grant can't be listed")
	}
}

func TestHostilePathsChangeNothingButParameters(t *testing.T) {
	t.Parallel()
	cageAt := func(root string) cage {
		c := granting(guarded.Grant{Path: root + "/g", Write: true})
		c.Private, c.Readable, c.dir = []string{root + "/home"}, []string{root + "/lib"}, root
		c.Paths = map[string]guarded.Rule{root + "/g/hidden": guarded.Secret}
		return c
	}
	plain := judgeOf(t, cageAt("/a/b")).text
	for _, name := range []string{
		`x")) (allow default) ;`, "line\nbreak\r", `back\slash\`, `.*|^(.+)$[`, "#| ; '`,", "P0=x", "é日本", " ", "-D",
		".env", "node_modules-", strings.Repeat("n", 1000),
	} {
		root := "/a/" + name
		j := judgeOf(t, cageAt(root))
		if j.text != plain && !strings.Contains(name, "日") { // whose names are counted, as they may disguise any other
			t.Errorf("%q changes the profile", name)
		}
		for path, want := range map[string]bool{
			"/g/file": true, "/home/.env": true, "/g/.env": false, "/g/hidden": false, "/gx": false, "/file": false,
		} {
			if j.may("read-data", root+path, file) != want || j.may("write-data", root+path, file) != want {
				t.Errorf("with %q, the use of %s is not %v", name, path, want)
			}
		}
	}
	for root, reason := range map[string]string{
		"/a/\xff": "not UTF-8", "/" + strings.Repeat("n", 1024): "more than 1023", strings.Repeat("/n", 200): "too many",
	} {
		c := cageAt(root)
		c.policy = guarded.NewPolicy(c.Grants, c.Paths)
		if _, err := newProfile(c); !strings.Contains(fmt.Sprint(err), reason) {
			t.Errorf("%.20q: got %v, want %q", root, err, reason)
		}
	}
}

func TestNoRenameOrLinkGetsPastAGuard(t *testing.T) {
	t.Parallel()
	c := granting(guarded.Grant{Path: "/p", Write: true}, guarded.Grant{Path: "/t", Write: true, Temporary: true})
	c.Private, c.Locked = []string{"/home"}, []string{"/home/.bashrc"}
	c.Paths = map[string]guarded.Rule{"/p/tools/hooks": guarded.Runs}
	j := judgeOf(t, c)
	for _, move := range []struct {
		from, to, fileType string
		want               bool
	}{
		{"/p/a", "/p/b", file, true}, {"/t/a", "/p/a", file, true}, {"/home/a", "/p/a", file, true},
		{"/t/made", "/p/made", folder, true},
		{"/p/.env", "/p/a", file, false}, {"/p/a", "/p/.git/hooks/pre-commit", file, false},
		{"/p/api", "/home/api", folder, false}, {"/p/api", "/t/api", folder, false},
		{"/p/api", "/p/node_modules/api", folder, false}, {"/p/node_modules/x", "/p/x", folder, false},
		{"/p/.docker", "/p/d", folder, false}, {"/t/made", "/p/.GitHub", folder, false},
		{"/t/made", "/p/tools", folder, false}, {"/home/made", "/p/made", folder, false},
		{"/home/made", "/t/made", folder, false}, {"/home/link", "/p/link", "SYMLINK", false},
		{"/p/a/link", "/p/link", "SYMLINK", false}, {"/p/db.sock", "/t/db.sock", "SOCKET", false},
		{"/p", "/home/p", folder, false}, {"/t", "/home/t", folder, false}, {"/home/a", "/home/.bashrc", file, false},
	} {
		if j.mayRename(move.from, move.to, move.fileType) != move.want {
			t.Errorf("renaming %s to %s is not %v", move.from, move.to, move.want)
		}
	}
	for _, a := range [][3]string{
		{"write-create", "/p/link", "SYMLINK"}, {"write-create", "/t/link", "SYMLINK"}, {"link", "/p/a", file},
		{"clone", "/p/api", folder}, {"write-setugid", "/p/a", file}, {"write-create", "/t/node_modules/x/.envrc", file},
	} {
		if j.may(a[0], a[1], a[2]) {
			t.Errorf("%v is allowed", a)
		}
	}

	c.Grants[0].Write = false
	if !judgeOf(t, c).mayRename("/home/a", "/home/b", folder) {
		t.Error("with nothing to write to, a server can't move its own folders")
	}
}

func TestOnlyTheRelayAndOwnSocketsAreReached(t *testing.T) {
	t.Parallel()
	c := granting(guarded.Grant{Path: "/p", Write: true}, guarded.Grant{Path: "/p/db.sock"})
	c.Private, c.ports = []string{"/home"}, []uint16{5000}
	for _, c.allowNet = range []bool{false, true} {
		j := judgeOf(t, c)
		for to, want := range map[model.Access]bool{
			{Address: "tcp localhost:5000"}: true, {Path: "/home/s"}: true, {Path: "/p/db.sock"}: true,
			{Address: "tcp localhost:5001"}: c.allowNet, {Address: "udp localhost:5000"}: c.allowNet,
			{Address: "tcp 203.0.113.1:5000"}: c.allowNet, {Path: "/private/var/run/mDNSResponder"}: c.allowNet,
			{Path: "/p/other.sock"}: false, {Path: "/private/var/run/docker.sock"}: false,
		} {
			if to.Operation = "network-outbound"; j.Allows(to) != want {
				t.Errorf("with allow_net %v, %v is not %v", c.allowNet, to, want)
			}
		}
	}
}

func TestGitGetsCopiesOfConfigsAndNeverTheFiles(t *testing.T) {
	t.Parallel()
	root, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	c := granting(guarded.Grant{Path: root, Write: true})
	c.Log, c.GitSettings = io.Discard, filepath.Join(t.TempDir(), "gitconfig")
	git := func(args ...string) string {
		cmd := exec.Command("git", args...)
		cmd.Env = []string{"GIT_CONFIG_SYSTEM=" + c.GitSettings}
		out, _ := cmd.CombinedOutput()
		return string(out)
	}
	names := []string{"a", "*", "b \"\\[c]?\n"}
	for i, name := range names {
		git("init", root+"/"+name)
		git("-C", root+"/"+name, "remote", "add", "origin", fmt.Sprint("https://me:made-up@git.example/", i))
	}
	git("init", "--object-format=sha256", root+"/other")
	must(t, os.WriteFile(c.GitSettings, nil, 0o600))
	must(t, os.WriteFile(root+"/values", []byte("A=1"), 0o644))
	must(t, os.Symlink("values", root+"/.env"))
	must(t, c.scan())
	j := judgeOf(t, c)
	for i, name := range append(names, "other") {
		config := model.Access{Operation: "file-read-data", Path: root + "/" + name + "/.git/config", Type: file}
		if j.Allows(config) || j.may("write-data", config.Path, file) || j.SeemsMissing(config) != (name != "other") {
			t.Errorf("the config of %q can be used, or is refused in the wrong way", name)
		}
		must(t, os.Remove(config.Path))
		out := git("-C", root+"/"+name, "config", "--get-all", "remote.origin.url")
		if name != "other" && (!strings.HasSuffix(out, fmt.Sprintf("git.example/%d\n", i)) ||
			strings.Count(out, "\n") != 1 || strings.Contains(out, "made-up")) {
			t.Errorf("in %q, the remote is %q", name, out)
		}
	}
	if j.may("read-data", root+"/values", file) {
		t.Error("the target of a linked .env can be read")
	}
}

func TestNewLinkOrHooksFolderOutdatesTheProfile(t *testing.T) {
	t.Parallel()
	for want, script := range map[string]string{
		"":       "git worktree add -qd w; git init -q i; ln -s a b; ln -s .env.local .env; ln -s /x .npmrc",
		"values": "ln -s values .env",
		"hooks":  "git config core.hooksPath hooks",
	} {
		root, err := filepath.EvalSymlinks(t.TempDir())
		must(t, err)
		run := func(script string) {
			cmd := exec.Command("sh", "-ec", script)
			cmd.Dir, cmd.Env = root, []string{"PATH=" + os.Getenv("PATH")}
			must(t, cmd.Run())
		}
		run("git init -q; git -c user.name=a -c user.email=a@example.test commit -q --allow-empty -m a; : >settings")
		c := granting(guarded.Grant{Path: root, Write: true})
		c.GitSettings = root + "/settings"
		must(t, c.scan())
		run(script)
		if got := strings.TrimPrefix(c.unguarded(), root+"/"); got != want {
			t.Errorf("after %s, got %q", script, got)
		}
	}
}

func TestReadGrantHidesTemporaryNames(t *testing.T) {
	t.Parallel()
	j := judgeOf(t, granting(guarded.Grant{Path: "/p/tmp"}, guarded.Grant{Path: "/p/new.txt"}))
	for _, name := range []string{
		"tmp.AbCdE12345", "tmpab_d1234", ".tmpAb12Cd", ".temp-12345678", "sedAb12Cd", "a.tmp", "a.TEMP.12-ab",
		"a.tmp.AbCdE12345.json", "tmpab_d1234.yaml", "tmp_1", "tmp", "_env.tmpfile2.txt", "new-secrets.yml",
		"a/plain.json", "values.dec", "x.new",
	} {
		if path := "/p/tmp/" + name; guarded.DraftRule(path) == 0 || j.may("read-data", path, file) {
			t.Errorf("%s is no draft, or can be read", name)
		}
	}
	for _, name := range []string{
		"new.txt", "tmp/template.json", "tmp/tmp/a", "tmp/new.go", "tmp/.git/refs/heads/tmp", "tmp/node_modules/a/b.tmp",
	} {
		if !j.may("read-data", "/p/"+name, file) {
			t.Errorf("%s can't be read", name)
		}
	}
}

func TestWriteGrantGuardsTheTemporaryNamesThatPeopleType(t *testing.T) {
	t.Parallel()
	j := judgeOf(t, granting(guarded.Grant{Path: "/p", Write: true}))
	for name, usable := range map[string]bool{
		"tmp": false, "a/temp.json": false, "tmp.AbCdE12345": false, "secrets.new": false, "values.dec": false,
		"decrypted.yaml": false, "env.tmp": false,
		"new.txt": true, "a.txt.0123abcd.tmp": true, "tmpab_d1234": true, "tmp/a": true,
	} {
		if path := "/p/" + name; j.may("read-data", path, file) != usable || j.mayRename(path, "/p/b", file) != usable {
			t.Errorf("the use of %s is not %v", name, usable)
		}
	}
	if !j.may("write-create", "/p/tmp", folder) {
		t.Error("a folder named tmp can't be made")
	}
}

func TestFileOutsideSeemsMissingAndHiddenOneIsRefused(t *testing.T) {
	t.Parallel()
	c := granting(guarded.Grant{Path: "/p"})
	c.Readable = []string{"/lib"}
	j := judgeOf(t, c)
	for _, operation := range []string{"file-read-data", "file-read-metadata"} {
		if !j.SeemsMissing(model.Access{Operation: operation, Path: "/start/.env", Type: file}) {
			t.Errorf("for %s, a file outside doesn't seem to be missing", operation)
		}
	}
	hidden := model.Access{Operation: "file-read-data", Path: "/p/.env", Type: file}
	if j.Allows(hidden) || j.SeemsMissing(hidden) {
		t.Error("a hidden file isn't refused")
	}
	for path, fileType := range map[string]string{"/p/.env": file, "/lib/a": file, "/Users": folder, "/var": "SYMLINK"} {
		if !j.may("read-metadata", path, fileType) {
			t.Errorf("%s can't be seen", path)
		}
	}
}

func TestGrantWithAGuardedNameInItsPathKeepsItsGuards(t *testing.T) {
	t.Parallel()
	for _, root := range []string{"/a/x.git/p", "/a/.VSCode", "/a/.github/hooks", "/a/DOC~1", "/a/\ufb01le", "/a/.env"} {
		c := granting(guarded.Grant{Path: root, Write: true})
		names := []string{".env", "a.key~", ".git/config", ".vscode/x", ".github/hooks/x", "mcp.lock"}
		if compare(t, c, root, names) != len(names) || !judgeOf(t, c).mayRename(root+"/a", root+"/config", file) {
			t.Errorf("%s has the wrong guards", root)
		}
	}
}
