package monitor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

func (m *Monitor) compilePolicies() {
	all := append([]lockfile.Policy{m.entry.Policy}, m.config.Policies...)
	places, server := m.config.Places, m.entry.Server
	places.Grants = slices.Concat(places.Grants, server.Read, server.Write)
	places.NewResolver = func() policy.Resolver { return m.ops.Resolver() }
	m.policies = policy.New(m.name(), places, all...)
}

func (m *Monitor) policiesChanged(policies []lockfile.Policy) {
	m.config.Policies = policies
	m.compilePolicies()
	m.reviewWatched()
	m.emit(Decision{Verdict: Allow, Rule: RuleReload, Reason: "reloaded a policy file"})
	why := refuse(RuleReload, CodeUnavailable, "the policy changed before this call was passed on.")
	m.refuseUnforwarded(why.advise("Try again."))
}

// subject names what a request calls. A URI may hold an argument, so it is left out.
func (m *Monitor) subject(r request) string {
	if r.kind != lockfile.Resource {
		return fmt.Sprintf("the %s %s of %q", r.kind, visible(mcp.Quote(brief(r.name))), m.name())
	}
	return fmt.Sprintf("a resource of %q", m.name())
}

// govern takes a call that has passed the entry's checks through policy and taint. given are its params as they came.
func (m *Monitor) govern(r request, params, given mcp.Object) {
	if q, denied := m.judge(&r); denied != nil {
		m.deny(r, *denied)
	} else if !m.resume(r, given) {
		m.submitIfApproved(r, params, given, q)
	}
}

// judgeQuietly is for a request that no person would expect to be asked about. If it needs approval, it is refused.
func (m *Monitor) judgeQuietly(r *request) *refusal {
	q, denied := m.judge(r)
	if q.why != "" {
		return new(refuseUnapproved(q.rule, "the user is never asked about a completion or a subscription"))
	}
	return denied
}

func (m *Monitor) judge(r *request) (q question, denied *refusal) {
	r.hits = m.policies.Judge(policy.Call{Kind: r.kind, Name: r.name, Arguments: r.arguments})
	switch hit := policy.Deciding(r.hits); {
	case hit == nil:
	case hit.Rule.Action == lockfile.Deny:
		list := []string{"policy", "test"}
		if hit.Path != "" {
			list = append(list, hit.Path)
		}
		why := refuse(RulePolicy, CodeDenied, "this call is denied by %s", ruleWords(hit)).advise("%s", shadowNote(hit))
		return q, new(why.advise("Don't try to get around that. The user can see the rules with %s.", m.command(list...)))
	case hit.Rule.Action == lockfile.Ask:
		q = question{RulePolicy, strings.TrimSpace("Approval is required by " + ruleWords(hit) + " " + shadowNote(hit))}
	}
	if m.entry.Server.IsSink(r.kind, r.name) {
		if source := m.taintOf(r.peer).Source(); source != "" {
			tainted := "This session has read untrusted text, from " + source + ", which may have steered this call."
			q = question{RuleTaint, strings.TrimSpace(q.why + " " + tainted)}
		}
	}
	return q, nil
}

func ruleWords(hit *policy.Hit) string {
	words := fmt.Sprintf("the policy rule %q", hit.Rule.ID)
	if hit.Path != "" {
		words += " in " + hit.Path
	}
	if reason := strings.Join(strings.Fields(hit.Rule.Reason), " "); reason != "" {
		words += ": " + visible([]byte(reason))
	}
	words = strings.TrimSuffix(words, ".") + "."
	if hit.Unfollowed {
		words += " " + policy.UnfollowedNote
	}
	return words
}

func shadowNote(hit *policy.Hit) string {
	if hit.Path == "" {
		return ""
	}
	return "A policy file is enforced unless the user gives it `mode: shadow`."
}

// taint stores the mark if the call is to a source. It reports whether the server's text may go on.
func (m *Monitor) taint(c *call) bool {
	source := c.source || m.entry.Server.IsSource(c.kind, c.name) // when it was forwarded, or under a newer entry
	return !source || m.taintOf(c.peer).Mark(m.subject(c.request)) == nil
}

// taintByMessage is taint for text that the server sends of its own accord, which any of its sources may have written.
func (m *Monitor) taintByMessage(p *peer) bool {
	return len(m.entry.Server.Sources) == 0 || m.taintOf(p).Mark(fmt.Sprintf("a message of %q", m.name())) == nil
}

func (m *Monitor) taintOf(p *peer) Taint {
	if p.client != nil && p.client.Taint != nil {
		return p.client.Taint
	}
	return m.ops.Taint()
}

// deliver passes on the server's answer to a call, once it is marked and recorded.
func (m *Monitor) deliver(c *call, r Record, answer ToClient) {
	r.Answer = answer.Line
	switch {
	case !m.taint(c):
		why := refuse(RuleTaint, CodeUnavailable,
			"the answer of %q was held back, because the session can't be marked as tainted.", m.name())
		m.denyAnswer(c, why.advise("Ask the user to run %s.", m.command("doctor")))
	case m.record(r):
		m.emit(answer)
	default:
		m.denyAnswer(c, m.unrecorded())
	}
}
