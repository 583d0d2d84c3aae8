package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// crun puts a container in a group below the scope that has its limits.
func TestLackingReadsVersion2UpToTheRoot(t *testing.T) {
	root := t.TempDir()
	own := filepath.Join(root, "user", "scope", "container")
	_ = os.MkdirAll(own, 0o755)
	for file, value := range map[string]string{
		"user/pids.max": "10000", "user/scope/memory.max": "1073741824", "user/scope/cpu.max": "max 100000",
		"user/scope/container/memory.max": "max", "user/scope/container/cpu.max": "50000 100000",
	} {
		if err := os.WriteFile(filepath.Join(root, file), []byte(value+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for limits, want := range map[Limits]string{
		{Memory: 1 << 30, CPUs: 0.5, Pids: 1024}:   "[pids]",
		{Memory: 1 << 29, CPUs: 0.25, Pids: 10000}: "[memory cpus]",
	} {
		if got := fmt.Sprint(lacking(map[string]place{"": {root, own}}, limits)); got != want {
			t.Errorf("%+v: got %s, want %s", limits, got, want)
		}
	}
	if got := Lacking(0, Limits{Memory: 1 << 30, Pids: 1}); len(got) != 2 {
		t.Errorf("for a process that can't be found, only %v are lacking", got)
	}
}
