package monitor

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

// A client on Windows says C:\work\a.txt, which a caged server would take for the name of a file in its working
// folder. So such an argument is forwarded in the cage's spelling. Results stay as they are, since nothing tells a path
// in one from a file's content.

// pathNames are the endings of the arguments' names that count. Any other argument may be content.
var pathNames = strings.Fields("path file filename dir directory directorie folder root cwd source src destination " +
	"dest dst target location repo repository workspace project uri url")

// withCagePaths returns a call's arguments as its server needs them. It comes before every check, so the schema, the
// policy, a person who is asked and the log all see what the server gets.
func (m *Monitor) withCagePaths(arguments mcp.Value) mcp.Value {
	const maxDepth = 4
	if !cagepath.Differs || m.entry.Server.Uncaged || m.remote() || m.config.Builtin {
		return arguments
	}
	return respellPaths("", arguments, maxDepth)
}

func respellPaths(name string, v mcp.Value, depth int) mcp.Value {
	switch {
	case depth > 0 && v.Kind() == '{':
		members := v.Members()
		for i, member := range members {
			members[i].Value = respellPaths(member.Name, member.Value, depth-1)
		}
		return members.Value()
	case depth > 0 && v.Kind() == '[':
		elements := v.Elements()
		for i, element := range elements {
			elements[i] = respellPaths(name, element, depth-1)
		}
		return mcp.Array(elements...)
	}
	name = strings.TrimSuffix(strings.ToLower(name), "s")
	if !slices.ContainsFunc(pathNames, func(ending string) bool { return strings.HasSuffix(name, ending) }) {
		return v
	}
	text, _ := v.Text()
	if inCage := cagepath.Argument(text); inCage != text {
		return mcp.Quote(inCage)
	}
	return v
}
