package install

import (
	"reflect"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestARepositorysLockLosesAvoidedReleases(t *testing.T) {
	locked := []lockfile.Package{
		{Path: "node_modules/a", Version: "1.0.0"},
		{Path: "node_modules/a-b", Version: "1.0.0"},
		{Path: "node_modules/a-b/node_modules/a", Version: "2.0.0"},
		{Path: "node_modules/a/node_modules/c", Version: "1.0.0"},
		{Path: "node_modules/alias", Name: "a", Version: "1.0.0"},
	}
	if kept := (Avoided{"a@1.0.0"}).dropFrom(locked); !reflect.DeepEqual(kept, locked[1:3]) {
		t.Errorf("kept %v", kept)
	}
}
