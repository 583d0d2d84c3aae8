package sandbox

import (
	"os"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

func TestRecordOfASelfTestKeepsItsFormat(t *testing.T) {
	const path = "testdata/self-test-v1.json"
	var r testRecord
	_, err := testFormat.Read(path, &r)
	frozen, _ := os.ReadFile(path)
	if err != nil || string(store.JSON(r)) != string(frozen) {
		t.Errorf("got %s, %v", store.JSON(r), err)
	}
}
