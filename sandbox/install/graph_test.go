package install

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

func TestRangesTakeOnlyWhatTheyCertainlyDo(t *testing.T) {
	for _, c := range []struct {
		python               bool
		spec, takes, refuses string
	}{
		{false, "^1.2.3", "1.2.3 1.10.0", "1.2.2 2.0.0 1.3.0-rc.1"},
		{false, "^0.2.3", "0.2.9", "0.3.0"},
		{false, "^0.0.3", "0.0.3", "0.0.4"},
		{false, "~1.2.3", "1.2.9", "1.3.0"},
		{false, "~1", "1.9.0", "2.0.0"},
		{false, "1.2", "1.2.7", "1.3.0"},
		{false, "1.x || >= 3.1 <4", "1.5.0 3.1.0 3.9.9", "2.0.0 3.0.9 4.0.0"},
		{false, "1.0.0 - 2", "2.9.0", "3.0.0"},
		{false, ">1.2", "1.3.0", "1.2.5"},
		{false, "*", "9.0.0", ""},
		{false, "next", "", "1.0.0"},
		{false, "https://example.test/a.tgz", "", "1.0.0"},
		{true, ">=1.2, <2,!=1.5", "1.2 1.5.1", "1.5.0 2.0 2.0rc1"},
		{true, "==1.2", "1.2.0", "1.2.1"},
		{true, "==1.2.*", "1.2.1", "1.3"},
		{true, "~=1.2", "1.9", "2.0"},
		{true, "~=1.2.0", "1.2.5", "1.3"},
		{true, "", "3.0rc1", ""},
	} {
		for version := range strings.FieldsSeq(c.takes + " " + c.refuses) {
			want := strings.Contains(" "+c.takes+" ", " "+version+" ")
			if got := rangeTakes(c.spec, version, c.python); got != want {
				t.Errorf("%q takes %s: got %t", c.spec, version, got)
			}
		}
	}
}

func TestGraphFollowsNodesResolution(t *testing.T) {
	type needs = map[string]string
	g := NewGraph(launcher.Request{Name: "server", Spec: "1.0.0"}, []lockfile.Package{
		{Path: "node_modules/a", Version: "1.0.0", Dependencies: needs{"old": "npm:b@1.0.0", "server": "*"}},
		{Path: "node_modules/a/node_modules/old", Name: "b", Version: "1.0.0"},
		{Path: "node_modules/b", Version: "2.0.0"},
		{Path: "node_modules/server", Version: "1.0.0", Dependencies: needs{"a": "^1"}, Peers: needs{"b": "^2"}},
	}, "")
	got := fmt.Sprint(g.Path(1), g.Path(2), g.CanMove(1, "1.0.1"), g.CanMove(2, "2.1.0"), g.CanMove(3, "1.0.1"))
	if want := "[server@1.0.0 a@1.0.0 b@1.0.0] [server@1.0.0 b@2.0.0] false true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestPythonGraphHasGapsUntilInstalled(t *testing.T) {
	r, dir := launcher.Request{Name: "Server", Python: true}, t.TempDir()
	packages := []lockfile.Package{
		{Name: "a-b", Version: "1"}, {Name: "c", Version: "1"}, {Name: "server", Version: "1", Python: ">=3.10"},
	}
	for name, text := range map[string]string{
		"server": "Name: Server\nRequires-Dist: A_B[x]>=1\nRequires-Dist: c==1; extra == 'test'\n\n",
		"a_b":    "Name: a.b\nRequires-Dist: c (<2)\n\nRequires-Dist: prose",
	} {
		file := filepath.Join(dir, "lib", "python3", "site-packages", name+"-1.dist-info", "METADATA")
		if err := store.Write(file, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	bare, full := NewGraph(r, packages, ""), NewGraph(r, packages, dir)
	got := fmt.Sprint(bare.Path(1), bare.CanMove(1, "1.5"), full.Path(1), full.CanMove(1, "1.5"), full.CanMove(1, "2"))
	if want := "[server@1 ... c@1] false [server@1 a-b@1 c@1] true false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
