package supervisor

import (
	"os"
	"testing"
)

func TestAncestorsReusedNumberMakesNoProcessCaged(t *testing.T) {
	self := os.Getpid()
	process, ancestor, reaper := self+1, self+2, self+3
	parents := map[int]int{process: ancestor, ancestor: self}
	if !descends(process, func(pid int) int { return parents[pid] }) {
		t.Error("a grandchild is not caged")
	}
	endsMeanwhile := func(pid int) int {
		parent := parents[pid]
		parents[process] = reaper
		return parent
	}
	if descends(process, endsMeanwhile) {
		t.Error("a process is caged by the number of its dead parent")
	}
}
