package monitor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/rpc"
	"github.com/mcpcage/mcpcage/monitor/policy"
)

// Oversight is what a monitor needs from outside to record and govern calls.
// Its functions run during [Monitor.Step], before any of that step's actions.
type Oversight struct {
	// Record writes a decision down. If it fails, the call or result is not passed on. It may be nil.
	Record func(Record) error
	// Taint is shared with the client's other monitors. If it is nil, this one keeps its own.
	Taint  Taint
	Places policy.Places
	// Policies hold in addition to the entry's own. See also [PoliciesChanged].
	Policies []lockfile.Policy
}

// Taint is the mark that a client has been given untrusted text.
type Taint interface {
	// Mark stores it, with words that name the source for a person.
	Mark(source string) error
	// Source returns those words, or "" if there is no mark. A mark that can't be read counts as set.
	Source() string
}

type ownTaint struct{ source string }

func (t *ownTaint) Source() string { return t.source }

func (t *ownTaint) Mark(source string) error {
	t.source = source
	return nil
}

// Oversee must be called before the first step.
func (m *Monitor) Oversee(o Oversight) {
	if o.Taint == nil {
		o.Taint = &ownTaint{}
	}
	m.oversight = o
	m.compilePolicies()
}

func (m *Monitor) compilePolicies() {
	all := append([]lockfile.Policy{m.config.Entry.Policy}, m.oversight.Policies...)
	places, server := m.oversight.Places, m.config.Entry.Server
	places.Grants = slices.Concat(places.Grants, server.Read, server.Write)
	m.policies = policy.New(m.name(), places, all...)
}

func (m *Monitor) policiesChanged(policies []lockfile.Policy) {
	m.oversight.Policies = policies
	m.compilePolicies()
	m.emit(Decision{Verdict: Allow, Rule: RuleReload, Reason: "took up a change of a policy file"})
	m.refuseUnforwarded(refuse(RuleReload, CodeUnavailable, "the policy changed before this call was passed on. Try again."))
}

var kinds = map[string]lockfile.Kind{
	"tools/call": lockfile.Tool, "prompts/get": lockfile.Prompt, "resources/read": lockfile.Resource, "resources/list": lockfile.Resource,
}

// subject names what a request calls. A URI may hold an argument, so it is left out.
func (m *Monitor) subject(r request) string {
	if kind := kinds[r.method]; kind != lockfile.Resource {
		return fmt.Sprintf("the %s %s of %q", kind, visible(rpc.Quote(brief(r.name))), m.name())
	}
	return fmt.Sprintf("a resource of %q", m.name())
}

// govern takes a call that has passed the lock's checks through policy and taint. given are its params as they came.
func (m *Monitor) govern(r request, params, given rpc.Object) {
	kind := kinds[r.method]
	r.hits = m.policies.Judge(policy.Call{Kind: kind, Name: r.name, Arguments: r.arguments})
	var q question
	switch hit := policy.Deciding(r.hits); {
	case hit == nil:
	case hit.Rule.Action == lockfile.Deny:
		list := []string{"policy", "test"}
		if hit.Path != "" {
			list = append(list, hit.Path)
		}
		m.deny(r, refuse(RulePolicy, CodeDenied, "this call is denied by %s Don't try to get around that. The user can see the rules with %s.",
			ruleWords(hit), m.command(list...)))
		return
	case hit.Rule.Action == lockfile.Ask:
		q = question{RulePolicy, "It needs a yes under " + ruleWords(hit)}
	}
	if m.config.Entry.Server.IsSink(kind, r.name) {
		if source := m.oversight.Taint.Source(); source != "" {
			q = question{RuleTaint, strings.TrimSpace(q.why + " This session has read untrusted text, from " + source + ", which may have steered this call.")}
		}
	}
	m.submitIfApproved(r, params, given, q)
}

func ruleWords(hit *policy.Hit) string {
	words := fmt.Sprintf("the policy rule %q", hit.Rule.ID)
	if hit.Path != "" {
		words += " in " + hit.Path
	}
	if reason := strings.Join(strings.Fields(hit.Rule.Reason), " "); reason != "" {
		words += ": " + visible([]byte(reason))
	}
	return strings.TrimSuffix(words, ".") + "."
}

// taint stores the mark if the call is to a source. It reports whether the server's text may go on.
func (m *Monitor) taint(c *call) bool {
	source := c.source || m.config.Entry.Server.IsSource(kinds[c.method], c.name) // then, or in a newer lock
	return !source || m.oversight.Taint.Mark(m.subject(c.request)) == nil
}

// deliver passes on the server's answer to a call, once it is marked and recorded.
func (m *Monitor) deliver(c *call, r Record, answer ToClient) {
	switch r.Answer = answer.Line; {
	case !m.taint(c):
		m.denyAnswer(c, refuse(RuleTaint, CodeUnavailable, "the answer of %q was held back, because the session can't be marked as tainted. Ask the user to run %s.", m.name(), m.command("doctor")))
	case m.record(r):
		m.emit(answer)
	default:
		m.denyAnswer(c, m.unrecorded())
	}
}
