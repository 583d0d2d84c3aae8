package monitor

import (
	"strings"
	"testing"
)

func blocked(key string, note Note) Blocked {
	return Blocked{Key: key, Explain: func(BlockedCall) Note { return note }}
}

func lastLine(actions []Action) string { return string(actions[len(actions)-1].(ToClient).Line) }

func TestBlockIsAddedToEveryKindOfAnswer(t *testing.T) {
	const text = `{"type":"text","text":"no"}`
	const both = `mcpcage: Theirs.\nmcpcage: Why."`
	for ev, want := range map[*Event]string{
		new(server(`"id":3,"result":{"content":[` + text + `],"isError":true}`)): text + `,{"type":"text","text":"` + both,
		new(server(`"id":3,"result":{"content":[]}`)):                            `[{"type":"text","text":"` + both,
		new(server(`"id":3,"error":{"code":1,"message":"no"}`)):                  `"no\n` + both,
		new(Event(ServerFailed{Reason: "it exited"})):                            `its effect. Why."`,
	} {
		r := running(t)
		r.want(blocked("older", Note{Text: "Older.", Rank: Exact, Subject: "x"}))
		r.want(blocked("a", Note{Text: "Why.", Rank: Exact}))
		r.want(blocked("b", Note{Text: "Why.", Rank: Exact, Subject: "x"}))
		r.want(blocked("vague", Note{Text: "Something."}))
		r.want(blocked("gone", Note{Text: "Gone.", Rank: Exact}))
		r.want(Blocked{Key: "gone"})
		r.want(blocked("address", Note{Text: "Theirs.", Rank: Quotation}))
		if line := lastLine(r.Step(*ev)); !strings.Contains(line, want) {
			t.Errorf("%s is missing from %s", want, line)
		}
	}
}

func TestBlockOutsideACallHasItsScope(t *testing.T) {
	r := running(t)
	r.want(server(`"id":3,"result":{"content":[]}`), "allow answer", `{"content":[]}`)
	for scope, text := range map[Scope]string{NoCall: "Never.", NextCall: "Once."} {
		ev := blocked(text, Note{Text: text})
		ev.Scope = scope
		r.want(ev)
	}
	r.want(callWithID("1"), "allow lock", `server "id":4`)
	r.want(server(`"id":4,"result":{"content":[]}`), "allow answer", `"mcpcage: Once."`)

	r.want(Blocked{Key: "start", Scope: LaterCalls, Explain: func(call BlockedCall) Note {
		if !call.Later || len(call.Arguments) > 2*excerptSize+1 {
			t.Errorf("got %+v", call)
		}
		return Note{Text: string(call.Arguments[len(call.Arguments)-5 : len(call.Arguments)-2])}
	}})
	for _, id := range []string{"5", "6"} {
		arguments := `{"a":"` + strings.Repeat("x", 3*excerptSize) + `end"}`
		r.Step(client(`"id":1,"method":"tools/call","params":{"name":"t","arguments":` + arguments + `}`))
		r.want(server(`"id":`+id+`,"result":{"content":[]}`), "allow answer", `"mcpcage: end"`)
	}
}

func TestPromptAndResourceGetTheNoteToo(t *testing.T) {
	for method, want := range map[string]string{
		"prompts/get":    `"messages":[{"role":"user","content":{"type":"text","text":"mcpcage: Why."}}]`,
		"resources/read": `"contents":[{"text":"mcpcage: Why.","uri":"t","mimeType":"text/plain"}]`,
		"resources/list": `"resources":[]`,
	} {
		r := running(t)
		r.calls.byServerID[3].method = method
		r.want(blocked("a", Note{Text: "Why."}))
		r.want(server(`"id":3,"result":{}`), "allow answer", want)
	}
}

func TestAnswerHasEightNotesAtMost(t *testing.T) {
	r := running(t)
	for key := range 2 * maxBlocks { // noise takes no note's place
		noise := blocked(strings.Repeat("#", key), Note{})
		noise.Expendable = true
		r.want(noise)
	}
	for key := 'a'; key <= 'z'; key++ {
		r.want(blocked(string(key), Note{Text: string(key)}))
	}
	if line := lastLine(r.Step(server(`"id":3,"result":{}`))); strings.Count(line, "mcpcage: ") != maxNotes {
		t.Errorf("got %s", line)
	}
}

func TestStructuredContentGetsTheNoteIfItsSchemaAllows(t *testing.T) {
	const open, closed = `{"n":1,"mcpcage":"Why."}`, `{"n":1}`
	for schema, want := range map[string]string{
		`{"type":"object","properties":{"n":{}},"required":["n"]}`: open,
		`{"type":"object","additionalProperties":true}`:            open,
		`{"type":"object","additionalProperties":false}`:           closed,
		`{"additionalProperties":{"type":"integer"}}`:              closed,
		`{"unevaluatedProperties":false}`:                          closed,
		`{"maxProperties":1}`:                                      closed,
		`{"propertyNames":{"enum":["n"]}}`:                         closed,
		`{"patternProperties":{"^m":false}}`:                       closed,
		`{"anyOf":[{"additionalProperties":false}]}`:               closed,
		`{"type":"object","$ref":"#/$defs/a"}`:                     closed,
		`{"type":"object","properties":{"mcpcage":{}}}`:            closed,
	} {
		r := running(t)
		r.entry.Definitions.Items[0].JSON = []byte(`{"name":"t","outputSchema":` + schema + `}`)
		r.want(blocked("a", Note{Text: "Why."}))
		r.want(server(`"id":3,"result":{"structuredContent":{"n":1}}`), "allow answer", `"structuredContent":`+want)
	}
}

const (
	yesToOffer = `{"action":"accept","content":{"allow":"yes"}}`
	kept       = `"text":"kept"},{"type":"text","text":"mcpcage: Why."}`
)

func offering() Blocked {
	return blocked("a", Note{Text: "Why.", Offer: &GrantQuestion{Text: "s may read /data.\n"}})
}

func keptAnswer(id string) Event {
	return server(`"id":` + id + `,"result":{"content":[{"type":"text","text":"kept"}]}`)
}

// mayBeAsked returns a rig whose legacy client can show a form, and whose server has its call 1 under id 4.
func mayBeAsked(t *testing.T) rig {
	t.Helper()
	r := running(t)
	r.want(offering())
	r.want(keptAnswer("3"), "allow answer", kept) // that call's client couldn't be asked
	r.want(client(`"id":0,"method":"initialize","params":{"capabilities":{"elicitation":{}}}`), "allow", "client")
	r.want(callWithID("1"), "allow lock", `server "id":4`)
	return r
}

func offered(t *testing.T) rig {
	t.Helper()
	r := mayBeAsked(t)
	r.want(offering())
	r.want(keptAnswer("4"), "ask unapproved", `"enum":["no","yes"]`)
	return r
}

func (r rig) answerOffer(result string) Event {
	return client(`"id":` + string(r.offers[0].question) + `,"result":` + result)
}

func TestAnswerOutlastsTheRestartThatAYesCauses(t *testing.T) {
	r := offered(t)
	r.want(r.answerOffer(yesToOffer), "StoreApproval")
	r.want(r.answerOffer(yesToOffer), "drop unrequested")
	r.want(LockChanged{Entry: r.entry, Restart: true}, "allow reload", "StopServer")
	r.want(ApprovalStored{}, "allow answer", kept)
}

func TestOnlyAnExplicitYesGrantsAndNothingIsOfferedTwice(t *testing.T) {
	for _, answer := range []string{
		`{"action":"accept"}`, `{"action":"accept","content":{"allow":"no"}}`, `{"action":"cancel"}`,
		`{"action":"decline","content":{"allow":"yes"}}`, `{"action":"accept","content":{"allow":"yes","Allow":"no"}}`,
	} {
		r := offered(t)
		r.want(r.answerOffer(answer), "allow answer", kept)
		r.want(callWithID("2"), "allow lock", `server "id":5`)
		r.want(offering())
		r.want(keptAnswer("5"), "allow answer", kept)
	}
}

func TestOfferNeverLosesTheAnswer(t *testing.T) {
	r := offered(t)
	r.want(Tick{offerWait}, "allow answer", kept)
	r.want(r.answerOffer(yesToOffer), "StoreApproval")

	offered(t).want(Closing{}, "StopServer", "allow answer", kept)

	r = offered(t)
	r.want(client(`"method":"notifications/cancelled","params":{"requestId":1}`), "drop cancelled")
	r.want(Tick{offerWait})
}

func TestHeldConnectionIsOfferedAtOnce(t *testing.T) {
	r := mayBeAsked(t)
	held := offering()
	held.Waits = true
	r.want(held, "ask unapproved", "elicitation/create")
	r.want(held)
	r.want(r.answerOffer(yesToOffer), "StoreApproval")
	r.want(Blocked{Key: held.Key})
	r.want(keptAnswer("4"), "allow answer", `"text":"kept"}]`)
}

func TestModernClientsRetryGetsTheKeptAnswer(t *testing.T) {
	r := running(t)
	r.want(keptAnswer("3"), "allow answer", "kept")
	call := func(id, more string) Event {
		meta := strings.Replace(modernMeta, `Capabilities":{}`, `Capabilities":{"elicitation":{}}`, 1)
		return client(`"id":` + id + `,"method":"tools/call","params":{"name":"t",` + more + meta + `}`)
	}
	r.want(call("1", ""), "allow lock", `server "id":4`)
	r.want(offering())
	r.want(keptAnswer("4"), "ask unapproved", `"id":1,"result":{"resultType":"input_required"`)
	r.want(Tick{DefaultCallTimeout})
	answer := `"requestState":"` + r.offers[0].state + `","inputResponses":{"mcpcage":` + yesToOffer + `},`
	r.want(call("2", answer), "StoreApproval")
	r.want(ApprovalStored{}, "allow answer", `"id":2,"result":{"content":[{"type":"text",`+kept)
	r.want(call("3", answer), "deny unrequested", "used already")
}
