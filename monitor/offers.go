package monitor

import (
	"bytes"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const (
	// A server can't wear the user down: each grant is offered once, and only this many in all.
	maxOffers = 16
	// Clients give up on a call after a minute, of which a held connection may have taken a third.
	// The form stays open after that, and a late yes counts.
	offerWait     = 30 * time.Second
	maxHeldAnswer = 4 << 20

	// The server brought the question about, so the form has no default, and accepting it is no yes.
	offerSchema = `{"type":"object","properties":{"allow":{"type":"string",` +
		`"title":"Allow this on this machine from now on","enum":["no","yes"]}},"required":["allow"]}`
)

// An offer asks the user for a grant that a call has lacked. The call is never repeated, since it may have had its
// effect. Its answer waits for the user, and then says whether to call again.
type offer struct {
	*GrantQuestion
	peer     *peer
	question mcp.Value // of the request to a legacy client
	state    string    // that a modern client repeats the call with
	answered bool

	call    *call // whose answer waits, or nil
	askedAt time.Duration
}

// offer reports whether it has asked the user.
func (m *Monitor) offer(c *call, note Note) bool {
	isSame := func(o *offer) bool { return o.Text == note.Offer.Text }
	if note.Offer == nil || !c.abilities.Form || !c.clientWaits() || c.offered || m.closed ||
		len(m.offers) >= maxOffers || slices.ContainsFunc(m.offers, isSame) ||
		!m.record(c.decision(Ask, RuleUnapproved, "the user is offered a grant that the call lacked")) {
		return false
	}
	o := &offer{GrantQuestion: note.Offer, peer: c.peer, askedAt: m.now}
	m.offers, c.offered = append(m.offers, o), true
	form := grantForm(o.Text).Without("requestedSchema").With("requestedSchema", mcp.Value(offerSchema))
	o.question, o.state = m.sendForm(c.request, form)
	return true
}

// offerBeforeAnswer takes a call that the server has answered, and reports whether it keeps the answer back.
func (m *Monitor) offerBeforeAnswer(c *call, msg *mcp.Message) bool {
	if !c.abilities.Form || c.offered {
		return false
	}
	notes := c.notes(msg.Error != nil || msg.Result.Get("isError").Kind() == 't', nil)
	if !slices.ContainsFunc(notes, func(note Note) bool { return note.Offer != nil }) {
		return false
	}
	line := answerLine(msg)
	if len(line) > maxHeldAnswer || !slices.ContainsFunc(notes, func(note Note) bool { return m.offer(c, note) }) {
		return false
	}
	c.kept, c.serverID, c.size = line, 0, 0
	m.offers[len(m.offers)-1].call = c
	if !c.modern {
		m.reopen(c)
	}
	return true
}

// reopen counts a call whose answer waits among the open ones, so that its client can cancel it.
func (m *Monitor) reopen(c *call) { m.calls.all[c], c.peer.calls[c.id.Key()] = true, c }

func (m *Monitor) awaitsOffer(c *call) bool {
	return slices.ContainsFunc(m.offers, func(o *offer) bool { return o.call == c })
}

// resumeOffer takes a modern client's call, and reports whether it brings the answer to an offer.
func (m *Monitor) resumeOffer(r request, given mcp.Object) bool {
	if len(m.offers) == 0 {
		return false
	}
	state := given.Text("requestState")
	i := slices.IndexFunc(m.offers, func(o *offer) bool { return o.state != "" && o.state == state })
	if i < 0 {
		return false
	}
	o, c := m.offers[i], m.offers[i].call
	if o.answered || c == nil || o.peer.owner() != r.peer.owner() || c.method != r.method {
		m.deny(r, refuse(RuleUnrequested, mcp.CodeInvalidParams, "that requestState was used already, or is another call's.").
			advise("Make the call again without it."))
		return true
	}
	c.peer, c.tag, c.id = r.peer, r.tag, bytes.Clone(r.id)
	m.reopen(c)
	m.settleOffer(o, given.Get("inputResponses").Members().Get(inputKey).Members())
	return true
}

func (m *Monitor) settleOffer(o *offer, answer mcp.Object) {
	o.answered = true
	if choice, _ := allowField(answer).Text(); choice == "yes" && !m.closed {
		m.grants.storing++
		m.emit(StoreApproval{o.GrantQuestion})
	}
}

// releaseAnswers passes on the answers that need wait no longer.
func (m *Monitor) releaseAnswers() {
	for _, o := range m.offers {
		c := o.call
		switch isUnclaimed := o.state != "" && !o.answered; {
		case c == nil:
		case isUnclaimed && m.closed:
			o.call = nil
			m.emit(c.decision(Drop, RuleCancelled, ""))
		case isUnclaimed:
		case !m.calls.all[c]: // it was cancelled
			o.call = nil
		case m.closed || o.answered && m.grants.storing == 0 || !o.answered && m.since(o.askedAt) >= offerWait:
			o.call = nil
			msg, _ := mcp.ParseServer(c.kept) // it was built from a message that parsed
			m.passAnswer(c, msg)
		}
	}
}
