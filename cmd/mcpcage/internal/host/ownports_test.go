package host

import (
	"slices"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// The events are constructed: nothing is resolved or dialled.
func TestTryingItsOwnPortLacksNoGrant(t *testing.T) {
	dir := t.TempDir()
	draft, err := lockfile.OpenDraft(dir + "/mcp.lock")
	if err != nil {
		t.Fatal(err)
	}
	config := lockfile.Server{Command: []string{"server"}, Listen: []string{"4001"}}
	s := Machine{StateDir: dir}.Propose(draft.File, "own", config, Options{})
	if err := lack.Save(dir, s.lock.AbsPath(), "own", lack.Lack{Kind: supervisor.Listening, Path: "4002"}); err != nil {
		t.Fatal(err)
	}
	var failures EgressFailures
	for _, entry := range []string{"localhost:4001", "localhost:4002", "chosen.example:4001", "chosen.example:4002"} {
		h, err := lockfile.ParseHost(entry)
		if err != nil {
			t.Fatal(err)
		}
		e := egress.Event{Host: h, Verdict: egress.Refused, Cause: egress.Unlisted}
		failures = append(failures, e)
		note := servedAlone(s).explainEgress(e, monitor.BlockedCall{})
		if isGranted := entry == "localhost:4001"; (note.Text == "") != isGranted || NowAllows(s, e) != isGranted {
			t.Errorf("%s: got the note %q", entry, note.Text)
		}
		if s.HasListenedOn(h) != (entry == "localhost:4002") {
			t.Errorf("%s: wrong about the ports that were saved", entry)
		}
	}
	atStart := &startLacks{lackLog: newLackLog(s)}
	atStart.note(supervisor.Block{Kind: supervisor.Listening, Name: "4002"})
	if left := atStart.withoutOwnPorts(failures).Unlisted(); len(left) != 3 || slices.Contains(left, "localhost:4002") {
		t.Errorf("a capture reports %q", left)
	}
}
