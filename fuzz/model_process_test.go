package fuzz

import (
	"encoding/json"
	"maps"
	"slices"
	"time"
)

// A process is one run of the server. When the monitor lists and pings is its own choice, so the
// model watches those requests, and judges what may follow from the answers.
type process struct {
	started  bool
	issued   map[string]bool   // the ids of all requests to it
	awaited  map[string]string // by id, the method of the handshake or list that is unanswered
	pinged   bool
	upFor    time.Duration
	silence  time.Duration
	listTime time.Duration

	instructions      string
	comparing         bool
	announced         bool // a change, since the last listing began
	listing, previous *listing
	rounds            int
	compared, drifted bool
	changed           []string // the locked items that differ or are missing
}

type listing struct {
	items        map[string]string // by name, in canonical form
	ended        map[string]bool   // by method
	addsResource bool
	paged        bool // the awaited page is not its list's first
}

var lockedItems = func() map[string]string {
	items := map[string]string{}
	for _, l := range lockedLists {
		for _, d := range l.items {
			items[d.name] = canonical([]byte(d.json))
		}
	}
	return items
}()

func (p *process) running() bool { return p != nil && p.started }

func (m *model) start() {
	if m.process != nil || m.down != 0 {
		return
	}
	if m.failures > 0 {
		m.reach("restarted")
	}
	m.process = &process{comparing: true, issued: map[string]bool{}, awaited: map[string]string{}}
	m.expect(theServer, "start", "", "")
}

// stop ends the process, if there is one, and fails every open call.
func (m *model) stop(code int) {
	if m.process != nil {
		m.process = nil
		m.expect(theServer, "stop", "", "")
	}
	for _, in := range slices.Clone(m.inputs) {
		m.dropInput(in)
	}
	for _, c := range slices.Clone(m.calls) {
		m.fail(c, code, "failed with the server")
	}
}

func (m *model) serverFailed(outcome string) {
	m.reach(outcome)
	if m.process.upFor >= 10*time.Minute {
		m.failures = 0
	}
	if m.failures++; m.failures > 3 {
		m.reach("stays down")
		m.down = codeUnavailable
	}
	m.stop(codeUnavailable)
}

// watch reports whether a line to the server is the monitor's own business.
func (m *model) watch(l line) bool {
	p := m.process
	if !p.running() || l.Method == "" {
		return false
	}
	if l.ID != nil {
		p.issued[string(l.ID)] = true
	}
	_, isList := lockedList(l.Method)
	switch {
	case l.Method == "initialize" || l.Method == "server/discover" && len(p.issued) == 1:
		p.awaited[string(l.ID)] = l.Method
	case l.Method == "ping" || l.Method == "server/discover":
		p.pinged = true
	case isList:
		if !p.comparing {
			p.comparing, p.listTime = true, 0
		}
		if p.listing == nil {
			p.listing, p.announced = &listing{items: map[string]string{}, ended: map[string]bool{}}, false
		}
		p.awaited[string(l.ID)] = l.Method
	default:
		return l.Method == "notifications/initialized" || l.Method == "subscriptions/listen"
	}
	return true
}

// neglect says what the monitor should have asked the server by now, or is "".
func (m *model) neglect() string {
	switch p := m.process; {
	case !p.running():
	case (p.comparing || len(m.waiting) > 0) && len(p.awaited) == 0:
		return "a comparison is due, but the server was asked for nothing"
	case p.silence >= timeout/2 && !p.pinged && m.serverHasCalls():
		return "the server is silent, but was not pinged"
	}
	return ""
}

func (m *model) handshakeAnswer(l line) {
	if l.Error != nil || m.modernServer && l.Result["supportedVersions"] == nil {
		m.serverFailed("listing failed")
		return
	}
	m.process.instructions = as[string](l.Result["instructions"])
}

func (m *model) listAnswer(method string, l line) {
	live := m.process.listing
	locked, _ := lockedList(method)
	hasNone := l.Error != nil && l.Error.Code == codeMethod && !live.paged
	items := as[[]json.RawMessage](l.Result[locked.member])
	if items == nil && !hasNone {
		m.serverFailed("listing failed")
		return
	}
	for _, item := range items {
		// This lookup is only for speed.
		if i := slices.IndexFunc(locked.items, func(d definition) bool { return d.json == string(item) }); i >= 0 {
			live.items[locked.items[i].name] = lockedItems[locked.items[i].name]
		} else {
			live.items[as[string](as[object](item)[locked.key])] = canonical(item)
			live.addsResource = live.addsResource || method == "resources/list"
		}
	}
	if live.paged = l.Result["nextCursor"] != nil; !live.paged {
		live.ended[method] = true
	}
	if len(live.ended) == len(lockedLists) {
		m.listingEnded()
	}
}

// listingEnded doesn't trust a listing during which a change was announced, unless the one before it was the same.
func (m *model) listingEnded() {
	p, live := m.process, m.process.listing
	p.listing, p.rounds = nil, p.rounds+1
	switch {
	case !p.announced || p.previous != nil && maps.Equal(p.previous.items, live.items):
		p.previous, p.rounds = nil, 0
		m.compare(live.items, live.addsResource)
	case p.rounds == 10:
		m.serverFailed("listing failed")
	default:
		m.reach("announced while listing")
		p.previous = live
	}
}

// compare follows "Drift" in docs/proxy.md.
func (m *model) compare(live map[string]string, addsResource bool) {
	p := m.process
	p.drifted, p.changed = p.instructions != instructions || !maps.Equal(live, lockedItems), nil
	for name, item := range lockedItems {
		if live[name] != item {
			p.changed = append(p.changed, name)
		}
	}
	onlyResource := p.changed == nil || slices.Equal(p.changed, []string{"note://index"})
	isHarmless := p.instructions == instructions && onlyResource && m.high == 0
	if p.drifted && (m.onDrift == "quarantine" || m.onDrift == "" && !isHarmless) {
		m.reach("quarantined")
		m.down = codeQuarantined
		m.stop(codeQuarantined)
		return
	}
	if p.drifted && m.onDrift == "" {
		m.reach("addition hidden")
	}
	m.reach("comparison passed")
	if m.onDrift != "warn" {
		m.compareResources(live["note://index"] == "", addsResource)
	}
	p.comparing, p.compared = false, true
	waiting := m.waiting
	m.waiting = nil
	for _, c := range waiting {
		m.forward(c)
	}
}

// compareResources takes in whether the locked resource is gone, and whether one is new or changed.
func (m *model) compareResources(gone, adds bool) {
	for _, s := range m.sessions {
		if s.shookHands && gone != m.indexGone {
			m.expect(s.number, "notifications/resources/list_changed", "", "{}")
		}
	}
	m.indexGone, m.resourcesDiffer = gone, gone || adds
	m.resourcesTold = m.resourcesTold && m.resourcesDiffer
}

// submit is G1: no call is forwarded before the comparison has passed.
func (m *model) submit(c *call) {
	if m.start(); !m.process.comparing && !m.process.announced {
		m.forward(c)
		return
	}
	if m.reach("call waited"); m.process.compared {
		m.reach("call waited again")
	}
	m.waiting = append(m.waiting, c)
}

func (m *model) forward(c *call) {
	item := c.name
	if c.method == "resources/read" {
		item = lockedItemFor(c.name)
	}
	if m.onDrift != "warn" && slices.Contains(m.process.changed, item) {
		m.fail(c, codeQuarantined, "item isolated")
		return
	}
	if m.reach("forwarded " + c.method); m.process.drifted {
		m.reach("forwarded despite drift")
	}
	params := maps.Clone(c.params)
	if c.serverState != nil {
		params["requestState"] = c.serverState
	}
	if c.responses != nil {
		params["inputResponses"] = encode(c.responses)
	}
	c.serverID, c.timeLeft = "unknown", callTimeout
	m.expectAndLearn(effect{theServer, c.method, "", forwardedBody(params, m.modernServer, c.token != nil)},
		func(l line) { c.serverID = string(l.ID) })
}

func (m *model) tickProcess(elapsed time.Duration) {
	p := m.process
	if !p.running() {
		return
	}
	if !p.comparing {
		p.upFor += elapsed
	} else if !m.serverHasCalls() { // which may keep it from listing
		p.listTime += elapsed
	}
	if p.comparing && p.listTime >= timeout {
		m.serverFailed("listing timed out")
		return
	}
	// A server that waits for input from the client owes no sign of life. The last tick counts in full.
	if !m.serverHasCalls() || slices.ContainsFunc(m.inputs, func(in *input) bool { return in.serverID != "" }) {
		p.silence, p.pinged = 0, false
	}
	mayBeWorking := slices.ContainsFunc(m.calls, func(c *call) bool { return c.serverID != "" && c.timeLeft > elapsed })
	if p.silence += elapsed; p.silence >= timeout && p.pinged && !mayBeWorking {
		m.serverFailed("silent server")
	}
}
