package sandbox

import (
	"os"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/store"

	"github.com/mcpcage/mcpcage/sandbox/canary"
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

func TestCageInAVirtualMachineFailsIfItHasANetwork(t *testing.T) {
	for layer, isSafe := range map[canary.Layer]bool{canary.NetworkNamespace: false, canary.MaskedProc: true} {
		test := SelfTest{claims: Claims{TestFirst: true}}
		test.Missing = map[canary.Layer]string{layer: "for a reason"}
		if test.judgeNetwork(); test.IsSafe() != isSafe {
			t.Errorf("safe is %t after: %s", test.IsSafe(), test.Faults())
		}
	}
}
