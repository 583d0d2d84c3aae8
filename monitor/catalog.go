package monitor

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/schema"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

// A catalog is an entry of mcp.lock in the forms that serving needs.
type catalog struct {
	entry             *lockfile.Entry
	prefix, uriPrefix string // empty unless the server shares an endpoint
	serverInfo        mcp.Value
	instructions      mcp.Value
	capabilities      mcp.Object
	// Schemas are compiled at their first call: compiling all would hold up the start.
	schemas map[string]compiled
}

type compiled struct {
	*schema.Schema
	err error
}

func newCatalog(e *lockfile.Entry, prefixed bool) *catalog {
	defs := e.Definitions
	c := &catalog{entry: e, capabilities: mcp.Object{}, schemas: map[string]compiled{}}
	if prefixed {
		c.prefix, c.uriPrefix = e.Server.Prefix, e.Server.URIPrefix()
	}
	if defs.Instructions != "" {
		c.instructions = mcp.Quote(defs.Instructions)
	}

	// Clients require these two, which a modern server may leave out.
	info := mcp.Value(defs.ServerInfo).Members()
	if info.Get("name").Kind() != '"' {
		info = info.Without("name").With("name", mcp.Quote(e.Name))
	}
	if info.Get("version").Kind() != '"' {
		info = info.Without("version").With("version", mcp.Quote(""))
	}
	c.serverInfo = info.Value()

	// Only what the monitor lets through is offered.
	declared := mcp.Value(defs.Capabilities).Members()
	for _, l := range mcp.Lists {
		has := !declared.Get(l.Capability).Absent() || len(defs.List(l.Kind)) > 0
		switch {
		case !has || c.capabilities.Get(l.Capability) != nil:
		case l.Locked(e.Server.Resources) || e.Server.Resources == lockfile.ResourcesLive:
			offer := mcp.Value(`{"listChanged":true}`)
			if l.Capability == "resources" && c.takesSubscriptions() {
				offer = mcp.Value(`{"listChanged":true,"subscribe":true}`)
			}
			c.capabilities = c.capabilities.With(l.Capability, offer)
		}
	}
	for _, f := range []lockfile.Feature{lockfile.Logging, lockfile.Completions} {
		if e.Server.Allows(f) && !declared.Get(string(f)).Absent() {
			c.capabilities = c.capabilities.With(string(f), mcp.Value("{}"))
		}
	}
	return c
}

func (c *catalog) takesSubscriptions() bool {
	declared := mcp.Value(c.entry.Definitions.Capabilities).Members().Get("resources").Members().Get("subscribe")
	server := &c.entry.Server
	return server.Allows(lockfile.Subscriptions) && server.Resources != lockfile.ResourcesOff && declared.Kind() == 't'
}

// find returns the tool or prompt that a client knows by this name.
func (c *catalog) find(kind lockfile.Kind, name string) (lockfile.Item, bool) {
	item, ok := c.entry.Definitions.FindListed(kind, c.prefix, name)
	return item, ok && c.exposes(item)
}

// findResource returns a URI as the server knows it, and whether mcp.lock lets it be read.
func (c *catalog) findResource(uri string) (own string, ok bool) {
	own = strings.TrimPrefix(uri, c.uriPrefix)
	live := c.entry.Server.Resources == lockfile.ResourcesLive
	return own, own != "" && (live || HasResource(c.entry.Definitions, own))
}

// HasResource reports whether the definitions list a URI, or have a template that it fits.
func HasResource(defs *lockfile.Definitions, uri string) bool {
	_, listed := defs.Find(lockfile.Resource, uri)
	fits := func(template lockfile.Item) bool { return FitsTemplate(template.Name, uri) }
	return listed || slices.ContainsFunc(defs.List(lockfile.Template), fits)
}

func (c *catalog) exposes(item lockfile.Item) bool {
	if c.entry.Server.URL != "" && c.entry.Definitions.Protocol == mcp.Modern {
		if _, valid := mcp.Mirrors(item.JSON, nil); !valid {
			return false
		}
	}
	return item.Kind != lockfile.Tool || c.entry.Server.Exposes(item.Name)
}

// list leaves out the resources whose URIs are in gone.
func (c *catalog) list(kind lockfile.Kind, modern bool, gone []string) mcp.Value {
	var values []mcp.Value
	for _, item := range c.entry.Definitions.List(kind) {
		if !c.exposes(item) || kind == lockfile.Resource && slices.Contains(gone, item.Name) {
			continue
		}
		value := mcp.Value(item.JSON)
		if kind == lockfile.Tool && !modern && c.entry.Definitions.Protocol == mcp.Modern {
			value = forLegacyClient(value)
		}
		if c.prefix != "" && (kind == lockfile.Tool || kind == lockfile.Prompt) {
			name := mcp.Quote(lockfile.ListedName(c.prefix, item.Name))
			value = append(mcp.Object{}.With("name", name), value.Members().Without("name")...).Value()
		}
		values = append(values, value)
	}
	return mcp.Array(values...)
}

// The legacy era has output schemas only for objects, and its clients reject a
// whole list over a schema that describes anything else.
func forLegacyClient(tool mcp.Value) mcp.Value {
	members := tool.Members()
	output := members.Get("outputSchema")
	if output == nil || output.Members().Text("type") == "object" {
		return tool
	}
	return members.Without("outputSchema").Value()
}

func (c *catalog) schema(tool lockfile.Item) compiled {
	s, ok := c.schemas[tool.Name]
	if !ok {
		input := mcp.Value(tool.JSON).Members().Get("inputSchema")
		s.Schema, s.err = schema.Compile(input, c.entry.Server.OpenPointers(tool.Name))
		c.schemas[tool.Name] = s
	}
	return s
}

// DisabledTools returns the tools whose input schema won't compile, each with
// the reason, which may quote the schema. A monitor lists them but refuses their calls.
func DisabledTools(defs *lockfile.Definitions) map[string]error {
	c := newCatalog(&lockfile.Entry{Definitions: defs}, false)
	disabled := map[string]error{}
	for _, tool := range defs.List(lockfile.Tool) {
		if err := c.schema(tool).err; err != nil {
			disabled[tool.Name] = err
		}
	}
	return disabled
}
