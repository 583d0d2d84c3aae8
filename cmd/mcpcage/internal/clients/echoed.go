package clients

import (
	"errors"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render/problem"
)

// echoed returns the variable whose value kept the server from being locked, if that value was only withheld in doubt.
// It is then written in the entry, and doesn't look like a secret.
func (s *step) echoed() (_ variable, ok bool) {
	name, isEchoed := errors.AsType[host.EchoError](s.Err)
	i := slices.IndexFunc(s.variables, func(v variable) bool { return v.name == string(name) })
	if !isEchoed || i < 0 || !s.row.bare || !slices.Contains(s.Edit.Env, string(name)) {
		return variable{}, false
	}
	v := s.variables[i]
	return v, s.literal(v.value) == v.value && !strings.Contains(v.value, "$") && !s.looksSecret(v)
}

// offerEchoed asks whether such a value may go in mcp.lock, and reports whether it will.
func (s *step) offerEchoed(offer Offer) bool {
	v, ok := s.echoed()
	question := s.name + " repeats the value of " + v.name + " in its definitions, which go in mcp.lock."
	question = problem.Escape(question) + "\nThat file gets committed. Is the value no secret, so that it can go there?"
	if !ok || !offer(question) {
		return false
	}
	s.Edit.Env[slices.Index(s.Edit.Env, v.name)] += "=" + v.value
	return true
}

// echoedHint returns the command that asks that question, or "".
func (s *step) echoedHint() string {
	if _, ok := s.echoed(); !ok {
		return ""
	}
	return "if the value is no secret, run `mcpcage " + s.againWith(nil, nil) + " " + problem.ShellWord(s.name) +
		"` on a terminal, which asks about that"
}
