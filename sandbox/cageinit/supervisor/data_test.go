package supervisor

import "testing"

func TestOnlyDataMayStandBesideCode(t *testing.T) {
	pinned := []string{"index.js", "Store.js", "a.config.json", "lib", "addon.node", "data.js"}
	for name, want := range map[string]bool{
		"memory.jsonl.1f.tmp": false, "a.db-wal": false, "store.json": false, "db/LOCK": false, ".env": false,
		"data/": false, "db/store": false,
		"data": true, "store": true, "a.config": true, "lib.json": true, "addon.json": true, "db/a.PY": true,
		"a.js/": true, "db/package.json": true, "db/node_modules/": true, "liba.so.1": true, "__pycache__/a": true,
	} {
		isFolder := name[len(name)-1] == '/'
		if isFolder {
			name = name[:len(name)-1]
		}
		if got := MayBeCode(name, isFolder, pinned); got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
