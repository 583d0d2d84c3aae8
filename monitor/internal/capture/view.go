package capture

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

var (
	// Servers change their definitions by the client's name, so it never changes, not even with mcpcage's own version.
	clientInfo     = mcp.Value(`{"name":"mcpcage","version":"1"}`)
	modernRevision = mcp.Quote(mcp.Modern)
)

// A View is the client that a server is shown. It follows from the server's entry alone.
type View struct {
	Resources lockfile.ResourceMode
	Allow     []string
	Era       lockfile.Era
	Roots     Roots
}

func (v View) allows(f lockfile.Feature) bool { return slices.Contains(v.Allow, string(f)) }

// Abilities returns what the entry lets the server ask for.
func (v View) Abilities() mcp.Abilities {
	return mcp.Abilities{
		Form:     v.allows(lockfile.Elicitation),
		URL:      v.allows(lockfile.Elicitation),
		Sampling: v.allows(lockfile.Sampling),
		Roots:    v.allows(lockfile.Roots),
	}
}

func (v View) capabilities(modern bool, client mcp.Abilities) mcp.Value {
	client.Roots = true // the grants answer for a client that can't
	all := v.Abilities().And(client).Capabilities()
	if !modern && v.allows(lockfile.Roots) {
		all = all.Without("roots").With("roots", mcp.Value(`{"listChanged":true}`))
	}
	return all.Value()
}

// A Root is a granted folder, as absolute paths outside the cage and inside.
type Root struct{ Outside, Inside string }

// Roots are a server's granted folders.
type Roots []Root

// All returns a result of roots/list that has every granted folder.
func (rs Roots) All() mcp.Object { return rs.within([]string{"/"}) }

// Narrow returns a result of roots/list that has what a client's own result and the grants have in common.
func (rs Roots) Narrow(result mcp.Object) mcp.Object {
	const maxRoots = 1000
	var dirs []string
	for _, root := range result.Get("roots").Elements() {
		u, err := url.Parse(root.Members().Text("uri"))
		isLocal := err == nil && u.Scheme == "file" && (u.Host == "" || u.Host == "localhost")
		if isLocal && path.IsAbs(u.Path) && len(dirs) < maxRoots {
			dirs = append(dirs, cagepath.FromURL(path.Clean(u.Path)))
		}
	}
	return rs.within(dirs)
}

func (rs Roots) within(dirs []string) mcp.Object {
	below := func(inner, outer string) (string, bool) {
		return strings.CutPrefix(strings.TrimSuffix(inner, "/")+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	var shown []string
	var list []mcp.Value
	for _, dir := range dirs {
		for _, grant := range rs {
			outside := cagepath.Of(grant.Outside)
			rest, inGrant := below(dir, outside)
			if _, holdsGrant := below(outside, dir); holdsGrant {
				rest = ""
			} else if !inGrant {
				continue
			}
			if seen := path.Join("/", grant.Inside, rest); !slices.Contains(shown, seen) {
				shown = append(shown, seen)
				address := url.URL{Scheme: "file", Path: seen}
				object := mcp.Object{}.With("uri", mcp.Quote(address.String())).With("name", mcp.Quote(path.Base(seen)))
				list = append(list, object.Value())
			}
		}
	}
	return mcp.Object{}.With("roots", mcp.Array(list...))
}
