// Package policy decides which of a policy's rules a call matches. It does no I/O, and learns of links from
// a [Resolver].
//
// A server may read one value in several ways, so a rule errs on the safe side.
// One that denies or asks matches if any element, in any reading, fits its
// pattern. One that allows matches only if every element does, in every reading.
package policy

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
)

// A Call is a request for a server's tool, prompt or resource.
type Call struct {
	Kind      lockfile.Kind
	Name      string // a resource's is its URI
	Arguments []byte // a JSON object, or nil
}

// Places say what ${root} and ~ mean in a pattern, and where a relative path starts.
type Places struct {
	Root, Home string
	// Grants are the server's, as a lockfile spells them. It may take a relative path from any of them.
	Grants []string
	// NewResolver, unless it is nil, is called once for each call that a rule needs to know links for.
	NewResolver func() Resolver

	memo memo
}

// A Hit is the first rule of one policy that a call matches.
type Hit struct {
	Path   string // as in lockfile.Policy
	Shadow bool
	Rule   lockfile.Rule
	// Unfollowed is true if the rule may match only because a path could not be followed.
	Unfollowed bool
}

// UnfollowedNote explains a hit that is [Hit.Unfollowed].
const UnfollowedNote = "A path could not be followed, so it may be any file. " +
	"The cause may be a loop of links, or a network folder that isn't mounted or doesn't answer."

// A Set holds the policies that a server's calls must all pass. It is not safe for concurrent use.
type Set struct {
	policies [][]rule
	places   Places
	lookups  lookups // of the call that is being judged
}

type lookups struct {
	resolver          Resolver
	known             map[string]lookup
	hasFailed, isLate bool
}

type lookup struct {
	names []string
	err   error
}

type rule struct {
	Hit
	tool, uri func(string) bool // nil for any
	args      map[string]func(string) bool
}

// New returns the set for one server.
func New(server string, places Places, policies ...lockfile.Policy) *Set {
	places.Root, places.Home = cagepath.Of(places.Root), cagepath.Of(places.Home)
	places.memo = memo{map[string][]string{}, map[string][2]string{}}
	s := &Set{places: places}
	for _, p := range policies {
		var rules []rule
		written := p.For(server).Rules
		for i, r := range written {
			// Where a link leads matters to a rule that allows only if a later one would stop the call.
			restricts := slices.ContainsFunc(written[i:], func(r lockfile.Rule) bool { return r.Action != lockfile.Allow })
			hit := Hit{Path: p.Path, Shadow: p.Shadow, Rule: r}
			rules = append(rules, s.compile(hit, restricts && places.NewResolver != nil))
		}
		if rules != nil {
			s.policies = append(s.policies, rules)
		}
	}
	return s
}

func (s *Set) resolve(path string) ([]string, error) {
	l := &s.lookups
	if l.resolver == nil {
		l.resolver, l.known = s.places.NewResolver(), map[string]lookup{}
	}
	found, isKnown := l.known[path]
	if !isKnown {
		found.names, found.err = l.resolver(path)
		l.known[path] = found
		l.hasFailed = l.hasFailed || found.err != nil
		l.isLate = l.isLate || errors.Is(found.err, context.DeadlineExceeded)
	}
	return found.names, found.err
}

func (s *Set) compile(h Hit, followsLinks bool) rule {
	r, m := rule{Hit: h, args: map[string]func(string) bool{}}, h.Rule.Match
	byText, byName := s.places.anyReading, s.places.anyName
	if h.Rule.Action == lockfile.Allow {
		byText, byName = s.places.everyReading, s.places.everyName
	}
	values := func(patterns []string) func(string) bool {
		if !followsLinks || !mayNameFiles(patterns) {
			return byText(patterns)
		}
		fits := byName(patterns, s.resolve)
		return func(value string) bool {
			// The place that wasn't reached in time may be the rule's own, and lead to any file.
			if matches := fits(value); !s.lookups.isLate {
				return matches
			}
			return h.Rule.Action != lockfile.Allow
		}
	}
	if len(m.Tool) > 0 {
		r.tool = anyOf(m.Tool, func(pattern string) func(string) bool { return glob.Compile(pattern, false) })
	}
	if len(m.ResourceURI) > 0 {
		r.uri = values(m.ResourceURI)
	}
	for key, patterns := range m.Args {
		r.args[key] = values(patterns)
	}
	return r
}

func anyOf(patterns []string, compile func(pattern string) func(string) bool) func(string) bool {
	var tests []func(string) bool
	for _, pattern := range patterns {
		tests = append(tests, compile(pattern))
	}
	return func(text string) bool {
		return slices.ContainsFunc(tests, func(fits func(string) bool) bool { return fits(text) })
	}
}

// Judge returns a hit for each policy that has one.
func (s *Set) Judge(c Call) (hits []Hit) {
	if len(s.policies) == 0 {
		return nil
	}
	defer func() {
		s.lookups = lookups{}
		clear(s.places.memo.spellings)
		clear(s.places.memo.heads)
	}()
	arguments := sync.OnceValue(func() *jsontree.Node { return jsontree.ParseLoosely(c.Arguments) })
	for _, rules := range s.policies {
		if i := slices.IndexFunc(rules, func(r rule) bool { return r.matches(c, arguments) }); i >= 0 {
			hit := rules[i].Hit
			hit.Unfollowed = s.lookups.hasFailed && hit.Rule.Action != lockfile.Allow
			hits = append(hits, hit)
		}
	}
	return hits
}

func (r rule) matches(c Call, arguments func() *jsontree.Node) bool {
	if r.tool != nil && (c.Kind != lockfile.Tool || !r.tool(c.Name)) {
		return false
	}
	if r.uri != nil && (c.Kind != lockfile.Resource || !r.uri(c.Name)) {
		return false
	}
	for key, fits := range r.args {
		allows := r.Rule.Action == lockfile.Allow
		if allows && !allFit(arguments(), key, fits) || !allows && !anyFits(arguments(), key, fits) {
			return false
		}
	}
	return true
}

func strictness(a lockfile.Action) int {
	return slices.Index([]lockfile.Action{lockfile.Allow, lockfile.Ask, lockfile.Deny}, a)
}

// Deciding returns the strictest hit that is enforced, or nil.
func Deciding(hits []Hit) (deciding *Hit) {
	for i, h := range hits {
		if !h.Shadow && (deciding == nil || strictness(h.Rule.Action) > strictness(deciding.Rule.Action)) {
			deciding = &hits[i]
		}
	}
	return deciding
}

// descend returns what is left of a dotted key below a member, if the key starts with it or with "*".
// Case is ignored, as a server written in Go ignores it.
func descend(key, member string) (rest string, ok bool) {
	if key == "" || key == "*" || key == "**" {
		return "", true
	}
	if rest, ok := strings.CutPrefix(key, "*."); ok {
		return rest, true
	}
	for end := range len(key) + 1 {
		if (end == len(key) || key[end] == '.') && strings.EqualFold(key[:end], member) {
			return key[min(end+1, len(key)):], true
		}
	}
	return "", false
}

// anyFits reports whether some scalar at or below the key fits. Lists are looked into at every level.
func anyFits(n *jsontree.Node, key string, fits func(string) bool) bool {
	switch {
	case n.Kind == jsontree.Array:
		return slices.ContainsFunc(n.Values, func(item *jsontree.Node) bool { return anyFits(item, key, fits) })
	case n.Kind == jsontree.Object:
		for i, member := range n.Keys {
			if rest, ok := descend(key, member); ok && anyFits(n.Values[i], rest, fits) || key == "" && fits(member) {
				return true
			}
		}
		return false
	case key == "" && (fits(n.Text) || n.Kind == jsontree.Number && fits(plainNumber(n.Text))):
		return true
	}
	// Some servers parse a string where they expect a list or an object.
	text := strings.TrimSpace(n.Text)
	return text != "" && (text[0] == '[' || text[0] == '{') && anyFits(jsontree.ParseLoosely([]byte(text)), key, fits)
}

// allFit reports whether there is a scalar at or below the key in each element of each list, and every one fits.
func allFit(n *jsontree.Node, key string, fits func(string) bool) bool {
	if n.Kind != jsontree.Array && n.Kind != jsontree.Object {
		return key == "" && fits(n.Text)
	}
	found := false
	for i, inner := range n.Values {
		rest, ok := key, true
		if n.Kind == jsontree.Object {
			rest, ok = descend(key, n.Keys[i])
		}
		if ok && !allFit(inner, rest, fits) {
			return false
		}
		// To most servers, a key in another case is no such key, and they would use a default.
		found = found || ok && (n.Kind == jsontree.Array || key == "" || key[0] == '*' || strings.HasPrefix(key, n.Keys[i]))
	}
	return found
}

// plainNumber spells 5.0 and 5e0 as 5.
func plainNumber(text string) string {
	f, _ := strconv.ParseFloat(text, 64)
	if f == 0 {
		return "0" // and not -0
	}
	return strconv.FormatFloat(f, 'f', -1, 64)
}
