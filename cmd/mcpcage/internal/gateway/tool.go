package gateway

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/monitor"
)

var plainMeta = object("io.modelcontextprotocol/protocolVersion", quote(modernRevision), "io.modelcontextprotocol/clientCapabilities", value("{}"))

// fail answers a plain route with {"error": ...}.
func (r *reply) fail(status int, code int64, reason string) {
	r.json(status, unwrap(failure(nil, code, reason).Line))
}

// tool serves POST /servers/NAME/tools/TOOL.
func (s *Server) tool(w *reply, r *http.Request, o *owner) {
	server, tool, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/servers/"), "/tools/")
	switch i := s.index(server); {
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", "POST")
		w.fail(http.StatusMethodNotAllowed, codeInvalidRequest, "a tool is called with POST")
	case i < 0 || tool == "" || server == deskName:
		w.fail(http.StatusNotFound, codeInvalidParams, "no such server is served here; the path is /servers/NAME/tools/TOOL")
	default:
		s.callTool(w, r, &monitor.Client{Owner: o.session, Taint: o.taint, Tag: discard{}}, s.Proxies[i], tool)
	}
}

// callTool takes the body for the arguments. The answer is the tool's result or {"error": ...}.
func (s *Server) callTool(w *reply, r *http.Request, client *monitor.Client, p member, tool string) {
	body, done := s.readBody(w, r)
	if body == nil {
		return
	}
	defer done()
	arguments := value(bytes.TrimSpace(body))
	if len(arguments) == 0 {
		arguments = value("{}")
	}
	if arguments.Kind() != '{' || !arguments.IsValid() { // or it could add members of its own to the request
		w.fail(http.StatusBadRequest, codeParse, "the body must be the arguments, as one JSON object with no key twice")
		return
	}
	end, ok := s.beginCall(w, nil, false)
	if !ok {
		return
	}
	defer end()

	c, to := &caller{client: client}, newStream(&s.buffered, nil)
	defer c.leave()
	defer to.close()
	params := object("name", quote(s.prefix(p.Entry())+tool), "arguments", arguments, "_meta", plainMeta)
	c.send(p, object("jsonrpc", quote("2.0"), "id", value("1"), "method", quote("tools/call"), "params", params), false, to)
	for {
		select {
		case <-r.Context().Done():
			return
		case <-to.wake:
		}
		for _, a := range to.take() {
			if a.Last && a.Line == nil {
				w.fail(http.StatusServiceUnavailable, a.Code, "too much waits for slow clients. The call may have had its effect.")
				return
			} else if a.Last {
				w.json(toolStatus(a), withError(a, unwrap(a.Line)))
				return
			}
		}
	}
}

func unwrap(line []byte) []byte {
	var answer struct {
		Result value `json:"result"`
		Error  value `json:"error"`
	}
	if unmarshal(line, &answer); answer.Result != nil {
		return append(answer.Result, '\n')
	}
	return append(object("error", answer.Error), '\n')
}

// withError gives refused arguments an error too, as every other failure has.
func withError(a monitor.ToClient, body []byte) []byte {
	var result struct {
		Content []struct {
			Text string `json:"text"`
		} `json:"content"`
	}
	if a.Refused != monitor.RuleArguments {
		return body
	} else if unmarshal(body, &result); len(result.Content) == 0 {
		return body
	}
	return slices.Concat([]byte(`{"error":`), object("code", marshal(a.Code), "message", quote(result.Content[0].Text)), []byte(","), body[1:])
}

func toolStatus(a monitor.ToClient) int {
	switch {
	case a.Code == 0:
		return http.StatusOK
	case a.Refused == "":
		return http.StatusBadGateway
	case a.Refused == monitor.RuleUnknownItem:
		return http.StatusNotFound
	case a.Code == monitor.CodeDenied:
		return http.StatusForbidden
	case a.Code == monitor.CodeQuarantined:
		return http.StatusConflict
	case a.Code == monitor.CodeUnavailable:
		return http.StatusServiceUnavailable
	}
	return http.StatusBadRequest
}
