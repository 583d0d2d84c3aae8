package monitor

import (
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/monitor/internal/capture"
)

// short returns a rig with a waiting call, whose server has listed no tool and is being asked again.
func short(t *testing.T, after time.Duration) rig {
	t.Helper()
	r := newRig(t, "2025-11-25")
	r.config.AwaitsLateItems = true
	r.want(callWithID("1"), "StartServer")
	r.Step(ServerStarted{})
	r.Step(server(`"id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`))
	r.want(listed(2, ""))
	r.want(server(`"method":"notifications/tools/list_changed"`))
	r.want(Tick{Elapsed: after}, `"id":3,"method":"tools/list"`)
	r.want(Tick{Elapsed: time.Millisecond})
	return r
}

func TestCallsWaitForAnItemThatIsListedLate(t *testing.T) {
	r := short(t, time.Second)
	r.want(listed(3, ""))
	r.want(Tick{Elapsed: time.Second}, `"id":4,"method":"tools/list"`)
	r.want(listed(4, tool), "allow comparison", "allow lock tools/call t", `server "id":5`)

	// Only a new process gets that time.
	r.want(server(`"method":"notifications/tools/list_changed"`), `"id":6,"method":"tools/list"`)
	r.want(listed(6, ""), "quarantine comparison", "StopServer", "deny quarantined", "-31001")
}

func TestLateItemMustComeInTimeAndAsLocked(t *testing.T) {
	stops := []string{"quarantine comparison", "StopServer", "deny quarantined", "-31001"}
	short(t, capture.Grace).want(listed(3, ""), stops...)
	short(t, time.Second).want(listed(3, string(changedT.JSON)), stops...)
}
