package gateway

import (
	"bytes"
	"mime"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/upstream"
)

const sessionHeader, revisionHeader = "Mcp-Session-Id", "Mcp-Protocol-Version"

var (
	legacyRevisions = []string{"", "2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	legacyMethods   = []string{"initialize", "ping", "logging/setLevel", "resources/subscribe", "resources/unsubscribe"}
)

// mcp is the Streamable HTTP endpoint. A modern request stands alone, and a legacy one belongs to a session.
func (s *Server) mcp(w *reply, r *http.Request, o *owner) {
	accept := strings.Join(r.Header.Values("Accept"), ",")
	w.takesEvents = strings.Contains(accept, eventStream)
	w.takesJSON, w.status = !w.takesEvents || strings.Contains(accept, "application/json") || strings.Contains(accept, "*/*"), legacyStatus
	kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	switch {
	case r.Method == http.MethodPost && kind != "application/json":
		w.refuse(http.StatusUnsupportedMediaType, nil, codeInvalidRequest, "the Content-Type must be application/json")
	case r.Method == http.MethodPost:
		s.post(w, r, o)
	case r.Method != http.MethodGet && r.Method != http.MethodDelete || r.Header.Get(sessionHeader) == "":
		w.Header().Set("Allow", "POST")
		w.refuse(http.StatusMethodNotAllowed, nil, codeInvalidRequest, "messages are posted here; only a session has GET and DELETE")
	default:
		s.inSession(w, r, o, nil, func(one *session) {
			if r.Method == http.MethodGet {
				s.push(w, r, one)
			} else {
				s.sessions.end(one)
			}
		})
	}
}

func (s *Server) inSession(w *reply, r *http.Request, o *owner, id value, do func(*session)) {
	if !slices.Contains(legacyRevisions, r.Header.Get(revisionHeader)) {
		w.refuse(http.StatusBadRequest, id, codeInvalidRequest, "that MCP-Protocol-Version is not one that has sessions here")
	} else if one := s.sessions.use(r.Header.Get(sessionHeader), o); one == nil {
		w.refuse(http.StatusNotFound, id, codeInvalidRequest, "that session has ended; begin another with initialize")
	} else {
		defer s.sessions.release(one)
		do(one)
	}
}

func (s *Server) push(w *reply, r *http.Request, one *session) {
	_ = http.NewResponseController(w.ResponseWriter).SetReadDeadline(time.Time{})
	to := newStream(&s.buffered, nil)
	defer to.close()
	if one.setPush(to); w.event(nil) == nil {
		w.takesEvents = true
		w.relay(to, r.Context().Done())
	}
}

func (s *Server) post(w *reply, r *http.Request, o *owner) {
	body, done := s.readBody(w, r)
	if body == nil {
		return
	}
	defer done()
	m := readMessage(body, false)
	revision, _ := m.meta()
	alone := &caller{client: &monitor.Client{Owner: o.session, Taint: o.taint, Tag: discard{}}}
	defer alone.leave()
	switch {
	case !m.sound:
		s.exchange(w, r, alone, m, nil)
	case !slices.Contains(legacyRevisions, revision), r.Header.Get(revisionHeader) == modernRevision && m.Method != "initialize":
		if w.status = modernStatus; s.checkModern(w, r, m) {
			s.exchange(w, r, alone, m, nil)
		}
	case m.Method == "initialize" && m.isRequest():
		s.initialize(w, r, o, m)
	case r.Header.Get(sessionHeader) == "":
		w.refuse(http.StatusBadRequest, m.ID, codeInvalidRequest, "there is no Mcp-Session-Id; begin with initialize, or send a request of revision "+modernRevision)
	default:
		s.inSession(w, r, o, m.ID, func(one *session) { s.exchange(w, r, &one.caller, m, one) })
	}
}

type discard struct{}

func (discard) send(monitor.ToClient) {}

func (s *Server) initialize(w *reply, r *http.Request, o *owner, m *message) {
	one := s.sessions.begin(o)
	if one == nil {
		w.refuse(http.StatusServiceUnavailable, m.ID, monitor.CodeUnavailable, "this token has too many sessions in use")
		return
	}
	defer s.sessions.release(one)
	began := false
	w.status = func(code int64) int {
		if began = code == 0; began {
			w.Header().Set(sessionHeader, one.id)
		}
		return legacyStatus(code)
	}
	if s.exchange(w, r, &one.caller, m, one); !began {
		s.sessions.end(one)
	}
}

// exchange routes a message, and writes what comes of it.
func (s *Server) exchange(w *reply, r *http.Request, c *caller, m *message, spill sink) {
	end, ok := s.beginCall(w, m.ID, !m.isRequest() || text(m.Params.State) != "")
	if !ok {
		return
	}
	if m.Method == "subscriptions/listen" { // which never ends by itself
		w.takesEvents = true
		end()
	} else {
		defer end()
	}
	to := newStream(&s.buffered, spill)
	defer to.close()
	if s.route(c, m, to); !m.isRequest() { // its refusal, if it has one, has come by now
		to.put(monitor.ToClient{Last: true})
	}
	w.relay(to, r.Context().Done())
}

// checkModern refuses a request whose headers and body disagree, since something on the way may have gone by the headers.
func (s *Server) checkModern(w *reply, r *http.Request, m *message) bool {
	revision, hasCapabilities := m.meta()
	switch {
	case !m.isRequest():
		return true
	case revision == "" || !hasCapabilities:
		w.refuse(http.StatusBadRequest, m.ID, codeInvalidParams, "_meta lacks the protocol version or the client's capabilities")
	case len(r.Header.Values(revisionHeader)) != 1 || r.Header.Get(revisionHeader) != revision:
		w.refuse(http.StatusBadRequest, m.ID, codeHeaderMismatch, "the header MCP-Protocol-Version doesn't match the body")
	case revision != modernRevision:
		return true // a monitor says which there are
	default:
		arguments, tool := s.mirrored(m)
		if err := upstream.CheckHeaders(r.Header, m.Method, m.name(), arguments, tool); err != nil {
			w.refuse(http.StatusBadRequest, m.ID, codeHeaderMismatch, err.Error())
		} else if slices.Contains(legacyMethods, m.Method) {
			w.refuse(http.StatusNotFound, m.ID, codeMethodNotFound, "revision "+modernRevision+" has no such method")
		} else {
			return true
		}
	}
	return false
}

// mirrored returns a call's arguments and its tool's definition, if that wants some of them in headers.
func (s *Server) mirrored(m *message) (arguments, tool []byte) {
	if m.Method != "tools/call" {
		return nil, nil
	}
	entry := s.Proxies[0].Entry()
	if owners := s.owners(lockfile.Tool, m.name()); len(owners) == 1 {
		entry = owners[0].Entry()
	}
	item, _ := entry.Definitions.Find(lockfile.Tool, strings.TrimPrefix(m.name(), s.prefix(entry)))
	if !bytes.Contains(item.JSON, []byte("x-mcp-header")) {
		return nil, nil
	}
	var call struct {
		Params struct {
			Arguments value `json:"arguments"`
		} `json:"params"`
	}
	unmarshal(m.line, &call)
	return call.Params.Arguments, item.JSON
}

func (g *gateway) prefix(e *lockfile.Entry) string {
	if !g.Prefixed {
		return ""
	}
	return e.Server.Prefix
}

func legacyStatus(code int64) int {
	if code == codeParse || code == codeInvalidRequest {
		return http.StatusBadRequest
	}
	return http.StatusOK
}

func modernStatus(code int64) int {
	switch code {
	case codeMethodNotFound:
		return http.StatusNotFound
	case codeMissingCapability, codeUnsupportedRevision:
		return http.StatusBadRequest
	}
	return legacyStatus(code)
}
