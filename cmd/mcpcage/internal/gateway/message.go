package gateway

import (
	"bytes"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpcage/mcpcage/monitor"
)

const (
	modernRevision = "2026-07-28"

	codeParse               = -32700
	codeInvalidRequest      = -32600
	codeMethodNotFound      = -32601
	codeInvalidParams       = -32602
	codeHeaderMismatch      = -32020
	codeMissingCapability   = -32021
	codeUnsupportedRevision = -32022
)

// A value is JSON as it came, or nil.
type value = jsontext.Value

// A message is as much of a client's line as says where it goes. Only a monitor's reading of it decides what happens there.
type message struct {
	line     []byte
	oversize bool
	sound    bool // it is strict JSON of this shape

	ID     value  `json:"id"`
	Method string `json:"method"`
	Params struct {
		Name   value `json:"name"`
		URI    value `json:"uri"`
		Cursor value `json:"cursor"`
		State  value `json:"requestState"`
		Ref    value `json:"ref"`
		Filter value `json:"notifications"`
		Meta   value `json:"_meta"`
	} `json:"params"`
}

func readMessage(line []byte, oversize bool) *message {
	m := &message{line: line, oversize: oversize}
	m.sound = !oversize && json.Unmarshal(line, m) == nil
	return m
}

func (m *message) isRequest() bool { return m.sound && m.Method != "" && m.ID != nil }

// name returns that of the tool or prompt, or the resource's URI.
func (m *message) name() string {
	if m.Method == "tools/call" || m.Method == "prompts/get" {
		return text(m.Params.Name)
	}
	return text(m.Params.URI)
}

// meta returns the revision that a request names, and whether it has the client's capabilities.
func (m *message) meta() (revision string, hasCapabilities bool) {
	var meta struct {
		Revision     string `json:"io.modelcontextprotocol/protocolVersion"`
		Capabilities value  `json:"io.modelcontextprotocol/clientCapabilities"`
	}
	_ = json.Unmarshal(m.Params.Meta, &meta) // a monitor refuses one that is malformed
	return meta.Revision, meta.Capabilities.Kind() == '{'
}

// with returns the request's line, with one member beside _meta for its params.
func (m *message) with(key string, v value) []byte {
	return object("jsonrpc", quote("2.0"), "id", m.ID, "method", quote(m.Method), "params", object(key, v, "_meta", m.Params.Meta))
}

// text returns a string's content, and "" for any other value.
func text(v value) (s string) {
	_ = json.Unmarshal(v, &s)
	return s
}

func quote(s string) value {
	v, _ := jsontext.AppendQuote(nil, s) // what is not UTF-8 is replaced
	return v
}

// object takes each key before its value, and leaves out those that are nil.
func object(members ...any) value {
	b := value{'{'}
	for i := 0; i < len(members); i += 2 {
		if v := members[i+1].(value); v != nil {
			b = append(append(append(append(b, quote(members[i].(string))...), ':'), v...), ',')
		}
	}
	return append(bytes.TrimSuffix(b, []byte(",")), '}')
}

// marshal is for this package's own types, which hold only strings and checked JSON.
func marshal(v any) value {
	out, _ := json.Marshal(v, json.Deterministic(true), jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true))
	return out
}

// unmarshal is for a monitor's line, in which a server's text may hold half a surrogate pair.
func unmarshal(line []byte, into any) {
	_ = json.Unmarshal(line, into, jsontext.AllowInvalidUTF8(true))
}

func envelope(members ...any) []byte {
	return append(object(append([]any{"jsonrpc", quote("2.0")}, members...)...), '\n')
}

func success(id, result value) monitor.ToClient {
	return monitor.ToClient{Line: envelope("id", id, "result", result), Last: true}
}

func failure(id value, code int64, reason string) monitor.ToClient {
	if kind := id.Kind(); kind != '"' && kind != '0' {
		id = nil
	}
	return monitor.ToClient{Line: envelope("id", id, "error", object("code", marshal(code), "message", quote("mcpcage: "+reason))), Last: true, Code: code}
}
