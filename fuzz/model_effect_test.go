package fuzz

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// The peers put these words wherever the docs say that their text doesn't get through.
const (
	poison  = "POISON"  // the server's
	private = "PRIVATE" // a client's
)

const (
	theServer   = -1
	ownQuestion = "mcpcage's own question"

	resourcesNote = "mcpcage's note on changed resources"
)

// An effect is something that leaves the monitor, without what the docs leave
// to it: the wording of its refusals, and the ids that it makes up.
type effect struct {
	to             int // a client's number, or theServer
	kind, id, body string
}

func (e effect) String() string {
	to := "server"
	if e.to != theServer {
		to = fmt.Sprint("client ", e.to)
	}
	return strings.Join(strings.Fields(fmt.Sprintf("to %s: %s %s %s", to, e.kind, e.id, e.body)), " ")
}

// An expectation is an effect that must happen. learn, if set, takes the made-up ids from its line.
type expectation struct {
	effect
	learn func(line)
}

func (o object) without(keys ...string) object {
	o = maps.Clone(o)
	for _, key := range keys {
		delete(o, key)
	}
	return o
}

func (o object) canonical() string {
	if len(o) == 0 {
		return "{}"
	}
	return canonical(encode(o))
}

func effectOnServer(l line) effect {
	e := effect{to: theServer, kind: l.Method}
	switch {
	case l.Error != nil && l.Error.Code == codeMethod:
		e.kind, e.id = "no such method", string(l.ID)
	case l.Error != nil:
		e.kind, e.id = "error", string(l.ID)
	case l.Method == "":
		e.kind, e.id, e.body = "result", string(l.ID), l.Result.canonical()
	case l.ID == nil:
		e.body = l.Params.canonical()
	default:
		given := as[meta](l.Params["_meta"])
		e.body = forwardedBody(l.Params.without("_meta"), given.Revision == modernRevision, given.ProgressToken != nil)
	}
	return e
}

func forwardedBody(params object, modern, progress bool) string {
	return fmt.Sprintf("%s modern=%t progress=%t", params.canonical(), modern, progress)
}

func effectOnClient(to int, l line) effect {
	e := effect{to: to, kind: l.Method, id: string(l.ID)}
	switch {
	case l.Method != "" && l.ID != nil:
		e.id, e.body = "", inputRequest{l.Method, l.Params}.summary()
	case l.Method != "":
		e.body = l.Params.canonical()
	case l.Error != nil && l.Error.Code == codeParse: // the docs give both codes one meaning
		e.kind, e.body = "refusal", strconv.Itoa(codeMalformed)
	case l.Error != nil && strings.HasPrefix(l.Error.Message, "mcpcage: "):
		e.kind, e.body = "refusal", strconv.Itoa(l.Error.Code)
	case l.Error != nil:
		e.kind, e.body = "error", fmt.Sprint(l.Error.Code, " ", l.Error.Message)
	case string(l.Result["resultType"]) == `"input_required"`:
		e.kind, e.body = "input required", summaries(slices.Collect(maps.Values(inputRequestsOf(l))))
	case string(l.Result["isError"]) == "true" && strings.Contains(string(l.Result["content"]), `"mcpcage refused`):
		e.kind = "bad arguments"
	default:
		e.kind = "result"
		content := as[[]any](l.Result["content"])
		if n := len(content); n > 0 && strings.Contains(fmt.Sprint(content[n-1]), "--resources live") {
			l.Result = l.Result.without()
			l.Result["content"] = encode(append(content[:n-1], resourcesNote))
		}
		e.body = l.Result.without("ttlMs", "cacheScope", "capabilities", "protocolVersion", "supportedVersions").canonical()
	}
	return e
}

// An inputRequest is a question for a client, in the form of either era.
type inputRequest struct {
	Method string
	Params object
}

func inputRequestsOf(l line) map[string]inputRequest {
	return as[map[string]inputRequest](l.Result["inputRequests"])
}

func (r inputRequest) summary() string {
	message := as[string](r.Params["message"])
	if strings.HasPrefix(message, "mcpcage: ") && !strings.Contains(message, hiddenCharacter) {
		return ownQuestion
	}
	params := r.Params.without("mode")
	if strings.Contains(as[string](params["systemPrompt"]), `"s"`) {
		params["systemPrompt"] = encode("names the server")
	}
	return r.Method + params.canonical()
}

func summaries(requests []inputRequest) string {
	var all []string
	for _, r := range requests {
		all = append(all, r.summary())
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}
