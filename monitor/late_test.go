package monitor

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
	"github.com/mcpcage/mcpcage/monitor/mcp"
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

var withoutResource = []lockfile.Item{toolT, toolU, promptP}

// lacksResource returns a rig whose first call has been answered, though the server listed no resource.
func lacksResource(t *testing.T) rig {
	t.Helper()
	r := stocked(t, "2025-11-25", lockfile.Server{})
	r.ops, r.config.AwaitsLateItems = &findingOps{}, true
	r.want(callWithID("1"), "StartServer")
	r.starts(withoutResource, "allow comparison", "allow lock", `server "id":6`)
	r.want(server(`"id":6,"result":{}`), "allow answer", `client "id":1`)
	r.want(Tick{Elapsed: time.Second})
	if r.changes != nil {
		t.Errorf("it was too early to report %v", r.changes)
	}
	return r
}

// relists answers each list, from the request with that id on, and wants the patterns of the last.
func (r rig) relists(id int, live []lockfile.Item, patterns ...string) {
	r.t.Helper()
	for i, l := range mcp.Lists {
		var page []string
		for _, item := range live {
			if item.Kind == l.Kind {
				page = append(page, string(item.JSON))
			}
		}
		answer := server(fmt.Sprintf(`"id":%d,"result":{%q:[%s]}`, id+i, l.Member, strings.Join(page, ",")))
		if i < len(mcp.Lists)-1 {
			r.Step(answer)
		} else {
			r.want(answer, patterns...)
		}
	}
}

func TestOnlyResourcesWaitForAMissingResource(t *testing.T) {
	read := client(`"id":2,"method":"resources/read","params":{"uri":"db://a"}`)
	late := lacksResource(t)
	late.want(read)
	late.Step(Tick{Elapsed: time.Millisecond})
	late.relists(7, withoutResource)
	late.Step(Tick{Elapsed: time.Millisecond})
	late.relists(11, stock, "allow comparison", "allow lock", `"method":"resources/read"`)

	gone := lacksResource(t)
	gone.Step(Tick{Elapsed: capture.Grace})
	gone.relists(7, withoutResource, "allow comparison")
	gone.want(read, "deny quarantined", "--resources live")
	gone.want(Tick{Elapsed: time.Second})

	strict := stocked(t, "2025-11-25", lockfile.Server{OnDrift: lockfile.DriftQuarantine})
	strict.config.AwaitsLateItems = true
	strict.want(callWithID("1"), "StartServer")
	strict.starts(withoutResource)
}
