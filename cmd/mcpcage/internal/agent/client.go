package agent

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/monitor"
)

// An Outlet is the [host.Outlet] that takes the monitors' lines for agents.
type Outlet struct{}

// An inbox is the tag of one request, and has room for its answer.
type inbox chan monitor.ToClient

// Send drops all but answers.
func (Outlet) Send(a monitor.ToClient, _ bool) {
	if to, ok := a.Tag.(inbox); ok && a.Last {
		select {
		case to <- a:
		default:
		}
	}
}

// Backlog is always 0.
func (Outlet) Backlog() int { return 0 }

// Wait never has to.
func (Outlet) Wait(int) {}

// Close has nothing to do.
func (Outlet) Close() {}

type params struct {
	Name      string                    `json:"name,omitempty"`
	Arguments jsontext.Value            `json:"arguments,omitzero"`
	State     string                    `json:"requestState,omitempty"`
	Responses map[string]jsontext.Value `json:"inputResponses,omitempty"`
	Meta      struct {
		Revision     string         `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities jsontext.Value `json:"io.modelcontextprotocol/clientCapabilities"`
		Progress     int64          `json:"progressToken"` // with which a slow call can stay open
	} `json:"_meta"`
}

// An answer has no Result if it is an error.
type answer struct {
	Result jsontext.Value `json:"result"`
	Error  struct {
		Message string `json:"message"`
	} `json:"error"`
	line monitor.ToClient
}

// decode is for a monitor's line, in which a server's text may hold half a surrogate pair.
func decode(data []byte, into any) error {
	return json.Unmarshal(data, into, jsontext.AllowInvalidUTF8(true))
}

// request waits for a monitor's answer, or for ctx to end. The run's leaving then cancels it.
func (r *Run) request(ctx context.Context, p *host.Proxy, method string, with params) (a answer) {
	id := r.requests.Add(1)
	with.Meta.Revision, with.Meta.Capabilities, with.Meta.Progress = "2026-07-28", jsontext.Value("{}"), id
	if r.Confirm != nil {
		with.Meta.Capabilities = jsontext.Value(`{"elicitation":{"form":{}}}`)
	}
	line, err := json.Marshal(struct {
		Version string `json:"jsonrpc"`
		ID      int64  `json:"id"`
		Method  string `json:"method"`
		Params  params `json:"params"`
	}{"2.0", id, method, with}, jsontext.PreserveRawStrings(true))
	if a.Error.Message = "mcpcage: no answer came"; err != nil || ctx.Err() != nil {
		return a
	}
	in := make(inbox, 1)
	p.Send(monitor.FromClient{Line: line, Client: r.client, Tag: in})
	select {
	case <-ctx.Done():
	case a.line = <-in:
		_ = decode(a.line.Line, &a) // one that was cancelled has no line
	}
	return a
}
