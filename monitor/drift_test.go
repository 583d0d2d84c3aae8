package monitor

import (
	"slices"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

var (
	toolV    = lockfile.Item{Kind: lockfile.Tool, Name: "v", JSON: []byte(`{"name":"v","inputSchema":{"type":"object"}}`)}
	changedT = lockfile.Item{Kind: lockfile.Tool, Name: "t", JSON: []byte(`{"name":"t","inputSchema":{"type":"object"}}`)}
)

func TestQuarantineNamesTheSettingThatWouldHelp(t *testing.T) {
	for advice, live := range map[string][]lockfile.Item{
		"": {changedT, toolU, promptP, resourceA},
		" Only its resources changed; if they are data, `mcpcage lock --name s --resources live` allows that.": {toolT,
			toolU, promptP},
		` It only made additions; on_drift = \"isolate\" in mcp.lock hides them and keeps the rest working.`: {toolT,
			toolU, toolV, promptP, resourceA},
	} {
		r := stocked(t, "2025-11-25", lockfile.Server{OnDrift: lockfile.DriftQuarantine})
		r.want(callWithID("1"), "StartServer")
		r.starts(live, "quarantine comparison", "StopServer", "deny quarantined",
			"run `mcpcage diff s` and review the change."+advice+`"}}`)
	}
}

func TestIsolateRefusesOnlyWhatChanged(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{OnDrift: lockfile.DriftIsolate})
	r.want(callWithID("1"), "StartServer")
	r.starts([]lockfile.Item{changedT, toolU, toolV, promptP}, "allow comparison", "deny quarantined",
		`"code":-31001,"message":"mcpcage: this tool of \"s\" is quarantined`)
	r.want(client(`"id":1,"method":"resources/read","params":{"uri":"db://a"}`), "deny quarantined",
		`this resource of \"s\" is quarantined`)
	r.want(client(`"id":1,"method":"tools/call","params":{"name":"v"}`), "deny unknown-item", "-32602")
	r.want(client(`"id":1,"method":"tools/call","params":{"name":"u"}`), "allow lock", `server "id":6`)
}

func TestIsolateRefusesWhatFitsAMissingTemplate(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{OnDrift: lockfile.DriftIsolate})
	template := lockfile.Item{Kind: lockfile.Template, Name: "log://{day}",
		JSON: []byte(`{"uriTemplate":"log://{day}","name":"log"}`)}
	if err := r.entry.Definitions.SetItems(slices.Concat(stock, []lockfile.Item{template})); err != nil {
		t.Fatal(err)
	}
	r.want(client(`"id":1,"method":"resources/read","params":{"uri":"log://1"}`), "StartServer")
	r.starts(stock, "allow comparison", "deny quarantined", "-31001")
	r.want(client(`"id":1,"method":"resources/read","params":{"uri":"db://a"}`), "allow lock", `server "id":6`)
}

func TestWarnRecordsTheDriftAndGoesOn(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{OnDrift: lockfile.DriftWarn})
	records := r.recording()
	r.want(callWithID("1"), "StartServer")
	r.starts([]lockfile.Item{changedT}, "allow comparison", "allow lock", `server "id":6`)
	got := (*records)[0]
	if got.Reason != `its definitions no longer match mcp.lock; under on_drift = "warn", calls go on` ||
		got.Live == nil || len(got.Live.Items) != 1 {
		t.Errorf("got %+v", got.Decision)
	}
}

// findingOps counts a fixed number of high findings in any change.
type findingOps struct {
	testOps
	high int
}

func (o *findingOps) HighFindings(_, _ *lockfile.Definitions) int { return o.high }

func TestAddedItemStaysHiddenAndTheRestWorks(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{})
	r.ops = &findingOps{}
	r.want(callWithID("1"), "StartServer")
	r.starts(slices.Concat(stock, []lockfile.Item{toolV}), "allow comparison", "allow lock", `server "id":6`)
	r.want(client(`"id":2,"method":"tools/call","params":{"name":"v"}`), "deny unknown-item", "-32602")
	r.want(client(`"id":2,"method":"tools/list"`), "allow lock", string(toolU.JSON)+"]")
}

var changedA = lockfile.Item{Kind: lockfile.Resource, Name: "db://a", JSON: []byte(`{"uri":"db://a","name":"renamed"}`)}

func TestAResourceThatChangesOrGoesCostsOnlyItself(t *testing.T) {
	for _, live := range [][]lockfile.Item{{toolT, toolU, promptP}, {toolT, toolU, promptP, changedA}} {
		r := stocked(t, "2025-11-25", lockfile.Server{})
		r.ops = &findingOps{}
		r.want(callWithID("1"), "StartServer")
		r.starts(live, "allow comparison", "allow lock", `server "id":6`)
		r.want(client(`"id":2,"method":"resources/read","params":{"uri":"db://a"}`), "deny quarantined", "--resources live")
		listed := `"resources":[]`
		if slices.ContainsFunc(live, func(item lockfile.Item) bool { return item.Kind == lockfile.Resource }) {
			listed = string(resourceA.JSON) + "]"
		}
		r.want(client(`"id":2,"method":"resources/list"`), "allow lock", listed)
	}
}

func TestOnlyAHarmlessAdditionIsLetPass(t *testing.T) {
	added := slices.Concat(stock, []lockfile.Item{toolV})
	for _, c := range []struct {
		mode lockfile.DriftMode
		high int
		live []lockfile.Item
	}{
		{lockfile.DriftQuarantine, 0, added},
		{lockfile.DriftUnset, 1, added},
		{lockfile.DriftUnset, -1, added},
		{lockfile.DriftUnset, 1, []lockfile.Item{toolT, toolU, promptP, changedA}},
		{lockfile.DriftUnset, 0, []lockfile.Item{changedT, toolU, promptP}},
		{lockfile.DriftUnset, 0, []lockfile.Item{changedT, toolU, toolV, promptP, resourceA}},
		{lockfile.DriftUnset, 0, []lockfile.Item{toolT, toolV, promptP, resourceA}},
	} {
		r := stocked(t, "2025-11-25", lockfile.Server{OnDrift: c.mode})
		r.ops = &findingOps{high: c.high}
		r.want(callWithID("1"), "StartServer")
		r.starts(c.live, "quarantine comparison", "StopServer", "deny quarantined", "-31001")
	}
	if lockfile.OnlyAddsItems([]lockfile.Change{{Kind: lockfile.Instructions, Op: lockfile.Added}}) {
		t.Error("new instructions count as an item")
	}
}

func TestOnlyTheTimeOfTheServersRunIsExcusedInADefault(t *testing.T) {
	with := func(value string) []lockfile.Item {
		definition := `{"name":"t","inputSchema":{"type":"object","properties":{"p":{"default":` + value + `}}}}`
		return []lockfile.Item{{Kind: lockfile.Tool, Name: "t", JSON: []byte(definition)}, toolU, promptP, resourceA}
	}
	for value, want := range map[string][]string{
		"1798876095670": {"allow comparison", "allow lock", `server "id":6`},
		"1700000000002": {"quarantine comparison", "StopServer", "deny quarantined", "-31001"},
	} {
		r := stocked(t, "2025-11-25", lockfile.Server{})
		if err := r.entry.Definitions.SetItems(with("1700000000001")); err != nil {
			t.Fatal(err)
		}
		r.use(testOps{now: time.UnixMilli(1798876095000)})
		r.want(callWithID("1"), "StartServer")
		r.starts(with(value), want...)
	}
}
