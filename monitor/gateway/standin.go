package gateway

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/mcp"
	"github.com/mcpcage/mcpcage/monitor/proxy"
)

// StandInTool is the one tool of a [StandIn].
const StandInTool = "mcpcage_server_unavailable"

// A StandIn answers a client in place of servers that can't be served, and tells it why. Clients show no more than
// "connection closed" of a process that exits, and show a server with no tools as connected. So the reason is the
// stand-in's instructions, the description of its one tool, and its answer to every call.
type StandIn struct {
	// Reason says what is wrong and what to do. It reaches the model, so it holds no text of a lock or a server.
	Reason string
	// Retry returns the servers once they can be served, or else the reason as it is now.
	Retry   func() (_ *proxy.Group, reason string)
	Out     *mcp.Writer
	Version string // mcpcage's
}

// Serve is like [Stdio]. If a retry succeeds, the servers take over the connection, and the client lists again.
func (s StandIn) Serve(ctx context.Context, in io.Reader) proxy.Outcome {
	const retryInterval = 2 * time.Second
	messages, ticks := make(chan *message), time.Tick(retryInterval)
	go func() {
		defer close(messages)
		readLines(in, func(line []byte, oversize bool) { messages <- readMessage(bytes.Clone(line), oversize) })
	}()
	// A monitor that waits forwards nothing, and knows both eras.
	m := monitor.New(s.entry(), monitor.Config{Waiting: s.Reason}, noOps{})
	var opening []*message
	for {
		var next *message // nil after a tick
		select {
		case <-ticks:
		case next = <-messages:
			if next == nil {
				return s.end(m)
			}
		case <-ctx.Done():
			return s.end(m)
		case <-s.Out.Done():
			return s.end(m)
		}
		group, reason := s.Retry()
		if group != nil {
			g := newGateway(group, nil, s.Version)
			g.replay(opening)
			s.announce(m, group)
			return g.serve(ctx, func() {
				if next != nil {
					g.take(next.line, next.oversize)
				}
				for later := range messages {
					g.take(later.line, later.oversize)
				}
			})
		}
		if reason != s.Reason {
			s.Reason = reason
			s.deliver(m.Step(monitor.LockChanged{Entry: s.entry(), Waiting: reason}))
		}
		if next != nil {
			opening = addOpening(opening, next)
			s.deliver(m.Step(monitor.FromClient{Line: next.line, Oversize: next.oversize}))
			s.Out.Wait(maxOwnBacklog)
		}
	}
}

// ReasonTool returns a tool that does nothing but show, in a client's list, why a server is not running.
func ReasonTool(name, reason string) lockfile.Item {
	tool := mcp.Object{}.
		With("name", mcp.Quote(name)).
		With("title", mcp.Quote("This server is NOT RUNNING: see why")).
		With("description", mcp.Quote("mcpcage: "+reason)).
		With("inputSchema", mcp.Value(`{"type":"object"}`)).
		With("annotations", mcp.Value(`{"readOnlyHint":true}`))
	return lockfile.Item{Kind: lockfile.Tool, Name: name, JSON: tool.Value()}
}

func (s StandIn) entry() *lockfile.Entry {
	return &lockfile.Entry{Name: "mcpcage", Definitions: &lockfile.Definitions{
		ServerInfo: ServerInfo(s.Version),
		// The servers that take over may have any of these, and a client learns of capabilities only once.
		Capabilities: []byte(`{"tools":{},"prompts":{},"resources":{}}`),
		Instructions: "mcpcage: " + s.Reason + " This holds as long as the tool " + StandInTool + " is listed.",
		Items:        []lockfile.Item{ReasonTool(StandInTool, s.Reason)},
	}}
}

func (s StandIn) deliver(actions []monitor.Action) {
	for _, action := range actions {
		if a, ok := action.(monitor.ToClient); ok {
			pipe{s.Out}.Deliver(a)
		}
	}
}

// announce tells the client, once each, which lists the group's servers change.
func (s StandIn) announce(m *monitor.Monitor, group *proxy.Group) {
	told := map[string]bool{}
	for _, p := range group.Proxies {
		for _, action := range m.Step(monitor.LockChanged{Entry: p.Entry(), Waiting: s.Reason}) {
			if a, ok := action.(monitor.ToClient); ok && !told[string(a.Line)] {
				told[string(a.Line)] = true
				pipe{s.Out}.Deliver(a)
			}
		}
	}
}

func (s StandIn) end(m *monitor.Monitor) proxy.Outcome {
	s.deliver(m.Step(monitor.Closing{}))
	s.Out.Close()
	select {
	case <-s.Out.Done():
	case <-time.After(time.Second): // nobody reads
	}
	return proxy.NotStarted
}

// addOpening keeps a message if it sets up the connection, and so matters to whoever takes over.
func addOpening(opening []*message, m *message) []*message {
	const maxMessages, maxBytes = 256, 64 << 10
	methods := []string{"initialize", "notifications/initialized", "subscriptions/listen", "notifications/cancelled"}
	if slices.Contains(methods, m.Method) && len(opening) < maxMessages && len(m.line) <= maxBytes {
		return append(opening, m)
	}
	return opening
}

// replay gives the servers messages that the client has had its answers to. What a subscription brings later passes.
func (g *gateway) replay(messages []*message) {
	var isLive atomic.Bool
	to := proxy.SinkFunc(func(a monitor.ToClient) {
		if isLive.Load() {
			pipe{g.Out}.Deliver(a)
		}
	})
	for _, m := range messages {
		g.route(&g.onStdio, m, to)
	}
	isLive.Store(true)
}

// noOps serves a monitor that allows no call, and so has nothing to record. The state folder may be what is wrong.
type noOps struct{}

func (noOps) Record(monitor.Record) error                       { return nil }
func (o noOps) Taint() monitor.Taint                            { return o }
func (noOps) Roots() []monitor.Root                             { return nil }
func (noOps) Resolver() policy.Resolver                         { return localfs.NewResolver() }
func (noOps) Question() *monitor.GrantQuestion                  { return nil }
func (noOps) MissingSecrets() []string                          { return nil }
func (noOps) AskOnTerminal(monitor.CallQuestion) (string, bool) { return "", false }
func (noOps) Now() time.Time                                    { return time.Now() }
func (noOps) HighFindings(_, _ *lockfile.Definitions) int       { return -1 }
func (noOps) Mark(string) error                                 { return nil }
func (noOps) Source() string                                    { return "" }
