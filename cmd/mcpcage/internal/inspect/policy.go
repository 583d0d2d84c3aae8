package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/policy"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

func fileOf(path string, lock *lockfile.File) string {
	if path == "" {
		return lock.Path()
	}
	return path
}

type jsonPolicy struct {
	File  string     `json:"file"`
	Mode  string     `json:"mode"`
	Rules []jsonRule `json:"rules"`
}

type jsonRule struct {
	ID       string          `json:"id"`
	Line     int             `json:"line"`
	Match    lockfile.Match  `json:"match"`
	Action   lockfile.Action `json:"action"`
	Reason   string          `json:"reason,omitempty"`
	Annotate []string        `json:"annotate,omitempty"`
}

func newJSONRule(r lockfile.Rule) jsonRule {
	return jsonRule{r.ID, r.Line, r.Match, r.Action, r.Reason, r.Annotate}
}

// TestedPolicies is the JSON of policy test.
type TestedPolicies struct {
	Policies []jsonPolicy     `json:"policies"`
	Warnings []policy.Warning `json:"warnings"`
}

func modeOf(shadow bool) string {
	if shadow {
		return "shadow"
	}
	return "enforce"
}

// addLockNotes adds to an answer what keeps a lock's rules and labels from being those in force.
func addLockNotes(answer *render.Answer, m host.Machine, lock *lockfile.File) {
	servers, _ := m.Servers(lock, nil, nil)
	tested, isTest := answer.Value.(*TestedPolicies)
	for _, s := range servers {
		_, err := s.Entry()
		if flaw, ok := errors.AsType[*lockfile.Error](err); ok && isTest {
			answer.Add(render.Warn, "warning: "+flaw.Error())
			tested.Warnings = append(tested.Warnings, policy.Warning{File: lock.Path(), Line: flaw.Line, Message: flaw.Problem})
		}
		if wait, ok := errors.AsType[*host.WaitError](s.Approved()); ok && wait.Cause == approval.Wider {
			note := "note: " + wait.Error() + ". Until " + s.Command("approve --grants") +
				", a running proxy keeps its old rules and a new proxy refuses calls"
			answer.Add(render.Warn, note)
		}
	}
}

// TestPolicies lists one or more valid policies, with their warnings. lock may be nil.
func TestPolicies(m host.Machine, policies []lockfile.Policy, lock *lockfile.File) *render.Answer {
	tested := &TestedPolicies{Warnings: []policy.Warning{}}
	answer := &render.Answer{Value: tested}
	for _, p := range policies {
		listed := jsonPolicy{fileOf(p.Path, lock), modeOf(p.Shadow), []jsonRule{}}
		answer.Add(render.Good, fmt.Sprintf("%s: valid (mode %s; rules: %d)", listed.File, listed.Mode, len(p.Rules)))
		for _, r := range p.Rules {
			listed.Rules = append(listed.Rules, newJSONRule(r))
			answer.Add(render.Plain, "  "+r.String())
		}
		if p.Shadow && len(p.Rules) > 0 {
			answer.Add(render.Warn, "WARNING: "+render.ShadowWarning(p))
			shadow := policy.Warning{File: listed.File, Line: 1, Message: render.ShadowWarning(p)}
			tested.Warnings = append(tested.Warnings, shadow)
		}
		against := lock
		if p.Path != "" && p.Path == host.PersonalPolicy() { // which is for other locks too, with other names
			against = nil
		}
		for _, w := range policy.Warnings(p, against) {
			answer.Add(render.Warn, "warning: "+w.String())
			tested.Warnings = append(tested.Warnings, w)
		}
		tested.Policies = append(tested.Policies, listed)
	}
	if policies[0].Path == "" { // the lock's own
		addLockNotes(answer, m, lock)
	}
	return answer
}

// A PolicyQuestion is a call to explain.
type PolicyQuestion struct {
	Server    string
	Kind      lockfile.Kind
	Name      string
	Arguments []string // each KEY=VALUE
	Tainted   bool
}

type jsonExplanation struct {
	Decision lockfile.Action `json:"decision"`
	Rule     string          `json:"rule,omitempty"`
	Matches  []jsonMatch     `json:"matches"`
	Source   bool            `json:"source"`
	Sink     bool            `json:"sink"`
	Notes    []string        `json:"notes,omitempty"`

	unreached bool
}

type jsonMatch struct {
	File string `json:"file"`
	Mode string `json:"mode"`
	jsonRule
}

// arguments takes a value for JSON if it is that, and makes a list of a key's several values.
// Dotted keys stay as they are, since rules match them either way.
func (q PolicyQuestion) arguments() ([]byte, error) {
	values := map[string][]json.RawMessage{}
	for _, argument := range q.Arguments {
		key, value, ok := strings.Cut(argument, "=")
		if !ok || key == "" {
			return nil, problem.New("--arg has %q, which is not KEY=VALUE", argument).
				Hint(`write the argument like path=/etc/hosts, options.force=true or 'paths=["a","b"]'`)
		}
		raw := json.RawMessage(value)
		if !json.Valid(raw) {
			raw, _ = json.Marshal(value)
		}
		values[key] = append(values[key], raw)
	}
	members := map[string]any{}
	for key, list := range values {
		members[key] = list
		if len(list) == 1 {
			members[key] = list[0]
		}
	}
	return json.Marshal(members)
}

// ExplainPolicy says what a proxy would do with a call whose arguments pass the schema. lock may be nil.
func ExplainPolicy(
	m host.Machine, q PolicyQuestion, lock *lockfile.File, policies []lockfile.Policy,
) (*render.Answer, error) {
	arguments, err := q.arguments()
	if err != nil {
		return nil, err
	}
	e := &jsonExplanation{Decision: lockfile.Allow, Matches: []jsonMatch{}}
	why := "no rule that is enforced matches"
	places := host.Places(lock)
	places.NewResolver = func() policy.Resolver { return localfs.NewResolver() }
	if lock != nil {
		server, _ := lock.Server(q.Server)
		places.Grants = slices.Concat(server.Read, server.Write)
	}
	hits := policy.New(q.Server, places, policies...).Judge(policy.Call{Kind: q.Kind, Name: q.Name, Arguments: arguments})
	if hit := policy.Deciding(hits); hit != nil {
		e.Decision, e.Rule = hit.Rule.Action, hit.Rule.ID
		why = strings.TrimSuffix(fmt.Sprintf("by the rule %q: %s", hit.Rule.ID, hit.Rule.Reason), ": ")
		if hit.Unfollowed {
			e.Notes = append(e.Notes, policy.UnfollowedNote)
		}
	}
	if lock != nil {
		e.noteLock(q, lock)
	}
	if e.Sink && q.Tainted && e.Decision != lockfile.Deny {
		e.Decision, e.Rule, why = lockfile.Ask, "taint", "the call is a sink, and the session is tainted"
	}

	answer := &render.Answer{Value: e}
	if e.unreached && e.Decision != lockfile.Deny {
		why += ", but a proxy of this mcp.lock would not get as far as the rules"
	}
	tones := map[lockfile.Action]render.Tone{
		lockfile.Allow: render.Good,
		lockfile.Ask:   render.Warn,
		lockfile.Deny:  render.Bad,
	}
	answer.Add(tones[e.Decision], fmt.Sprintf("%s: %s", e.Decision, why))
	for _, p := range policies {
		file, i := fileOf(p.Path, lock), slices.IndexFunc(hits, func(h policy.Hit) bool { return h.Path == p.Path })
		if i < 0 {
			answer.Add(render.Plain, "  "+file+": no rule matches")
			continue
		}
		line := fmt.Sprintf("  %s:%d: %s", file, hits[i].Rule.Line, hits[i].Rule)
		if p.Shadow {
			line += fmt.Sprintf("; the rule would %s, but shadow mode only records that", hits[i].Rule.Action)
		}
		answer.Add(render.Plain, line)
		e.Matches = append(e.Matches, jsonMatch{file, modeOf(p.Shadow), newJSONRule(hits[i].Rule)})
	}
	for _, note := range e.Notes {
		answer.Add(render.Plain, "note: "+note)
	}
	if lock != nil {
		addLockNotes(answer, m, lock)
	}
	return answer, nil
}

func (e *jsonExplanation) noteLock(q PolicyQuestion, lock *lockfile.File) {
	note := func(format string, args ...any) { e.Notes = append(e.Notes, fmt.Sprintf(format, args...)) }
	server, err := lock.Server(q.Server)
	e.unreached = err != nil
	if e.unreached {
		note("%s has no server named %q, so no proxy of this mcp.lock would get the call", lock.Path(), q.Server)
		return
	}
	e.Source, e.Sink = server.IsSource(q.Kind, q.Name), server.IsSink(q.Kind, q.Name)
	if entry, err := lock.Entry(q.Server); err == nil && q.Kind != lockfile.Resource {
		item, locked := entry.Definitions.Find(q.Kind, q.Name)
		if !locked || q.Kind == lockfile.Tool && !server.Exposes(q.Name) {
			note("%q has no such %s, so a proxy would refuse the call before any rule", q.Server, q.Kind)
		}
		for _, argument := range q.Arguments {
			if key, _, _ := strings.Cut(argument, "="); locked && !policy.MayTake(item, key) {
				note("there is no argument %q, so a proxy would refuse the call before any rule", key)
			}
		}
	}
	e.unreached = len(e.Notes) > 0
	if e.Source {
		note("the call is a source, so its answer taints the session")
	}
	if e.Sink && !q.Tainted && e.Decision == lockfile.Allow {
		note("the call is a sink, so in a tainted session the user is asked")
	}
}

type suggestion struct {
	Name    string   `json:"name"`
	Sources []string `json:"sources"`
	Sinks   []string `json:"sinks"`
	// Unannotated tools are in both lists, by the protocol's defaults.
	Unannotated []string `json:"unannotated"`
}

func suggest(e *lockfile.Entry) suggestion {
	s := suggestion{e.Name, append([]string{}, e.Server.Sources...), append([]string{}, e.Server.Sinks...), []string{}}
	escape := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace
	opensWorld := false
	for _, tool := range e.Definitions.List(lockfile.Tool) {
		if !e.Server.Exposes(tool.Name) {
			continue
		}
		d, arguments := policy.ReadDefinition(tool)
		hints := d.Annotations
		openWorld := hints.OpenWorldHint == nil || *hints.OpenWorldHint
		readOnly := hints.ReadOnlyHint != nil && *hints.ReadOnlyHint
		// Fetching changes nothing, but an address can carry data out.
		takesAddress := slices.ContainsFunc(arguments, func(name string) bool {
			name = strings.TrimSuffix(strings.ToLower(name), "s")
			return strings.HasSuffix(name, "url") || strings.HasSuffix(name, "uri")
		})
		opensWorld = opensWorld || openWorld
		if openWorld && !e.Server.IsSource(lockfile.Tool, tool.Name) {
			s.Sources = append(s.Sources, escape(tool.Name))
		}
		if (!readOnly || openWorld && takesAddress) && !e.Server.IsSink(lockfile.Tool, tool.Name) {
			s.Sinks = append(s.Sinks, escape(tool.Name))
		}
		if hints.OpenWorldHint == nil && hints.ReadOnlyHint == nil {
			s.Unannotated = append(s.Unannotated, tool.Name)
		}
	}
	resources := len(e.Definitions.List(lockfile.Resource)) + len(e.Definitions.List(lockfile.Template))
	hasResources := resources > 0 || e.Server.Resources == lockfile.ResourcesLive
	if opensWorld && hasResources && !e.Server.IsSource(lockfile.Resource, "") {
		s.Sources = append(s.Sources, "resources:*")
	}
	return s
}

// SuggestPolicy proposes taint labels, as TOML to paste. It keeps those that the lock has.
func SuggestPolicy(servers []*host.Server) (*render.Answer, error) {
	answer := &render.Answer{}
	answer.Add(render.Plain, "# From the servers' own annotations, which may be wrong or a lie. Nothing was changed: "+
		"edit these, and put them in mcp.lock.")
	var all []suggestion
	for _, server := range servers {
		entry, err := server.Entry()
		if err != nil {
			return nil, err
		}
		s := suggest(entry)
		all = append(all, s)
		answer.Add(render.Plain, "")
		answer.Add(render.Plain, "# Under [servers."+s.Name+"]")
		if len(s.Unannotated) > 0 {
			answer.Add(render.Plain, "# Not annotated, so taken for both: "+strings.Join(s.Unannotated, ", "))
		}
		for i, labels := range [][]string{s.Sources, s.Sinks} {
			quoted := make([]string, len(labels))
			for j, label := range labels {
				quoted[j] = fmt.Sprintf("%+q", label)
			}
			answer.Add(render.Plain, []string{"sources", "sinks"}[i]+" = ["+strings.Join(quoted, ", ")+"]")
		}
	}
	answer.Value = map[string][]suggestion{"servers": all}
	return answer, nil
}
