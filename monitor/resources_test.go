package monitor

import (
	"fmt"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestVanishedResourceIsUnlistedAndOneResultSaysSo(t *testing.T) {
	const changed = `"method":"notifications/resources/list_changed"`
	list := client(`"id":2,"method":"resources/list"`)
	r := stocked(t, "2025-11-25", lockfile.Server{})
	r.ops = &findingOps{}
	r.Step(client(`"id":0,"method":"initialize"`))
	r.want(callWithID("1"), "StartServer")
	r.starts(withoutResource, "allow comparison", changed, "allow lock", `server "id":6`)
	r.want(list, "allow lock", `"resources":[]`)
	answer := func(id int) Event { return server(fmt.Sprintf(`"id":%d,"result":{"content":[]}`, id)) }
	r.want(answer(6), "allow answer", "`mcpcage lock --name s --resources live`")

	r.Step(server(changed))
	r.relists(7, withoutResource, "allow comparison")
	r.Step(callWithID("3"))
	r.want(answer(11), "allow answer", `"content":[]`)

	r.Step(server(changed))
	r.relists(12, stock, "allow comparison", changed)
	r.want(list, "allow lock", string(resourceA.JSON)+"]")
}

func TestNoteForTheNextCallOutlastsAListing(t *testing.T) {
	r := stocked(t, "2025-11-25", lockfile.Server{Resources: lockfile.ResourcesLive})
	r.want(callWithID("1"), "StartServer")
	r.starts(stock, "allow comparison", "allow lock", `server "id":5`)
	r.Step(server(`"id":5,"result":{}`))
	once := blocked("a", Note{Text: "Why."})
	once.Scope = NextCall
	r.Step(once)
	r.Step(client(`"id":2,"method":"resources/list"`))
	r.Step(callWithID("3"))
	r.want(server(`"id":7,"result":{}`), "allow answer", "mcpcage: Why.")
}
