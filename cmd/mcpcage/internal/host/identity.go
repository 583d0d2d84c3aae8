package host

import (
	"fmt"
	"slices"

	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/mcp"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// explainIdentity is asked about every answer. No block shows that a server reports on the machine, since every
// runtime asks for the host's name, so the answer is the only evidence.
func (w *blockWatch) explainIdentity(call monitor.BlockedCall) monitor.Note {
	shows := func(member mcp.Member) bool { return lack.ShowsCageName(member.Value) }
	if !slices.ContainsFunc(call.Result, shows) || lack.ShowsCageName(call.Arguments) {
		return monitor.Note{}
	}
	w.logIdentity.Do(func() {
		w.source.proxy.Log().Printf("the server answered with its cage's made-up host name or user, in place of yours")
	})
	return monitor.Note{Text: fmt.Sprintf("%q runs in a cage, where %q is the made-up name of the host and the user. "+
		"What this result says of those, or of processes, disks and networks, describes the cage and not the user's "+
		"machine. No grant shows the real names. Tell the user so.", w.name, lack.CageName)}
}
