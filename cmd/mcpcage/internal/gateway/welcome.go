package gateway

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/render"
)

type clientEntry struct {
	Type    string            `json:"type"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
}

// Welcome says how to reach the endpoint. variables are those of --token-env, and kept is the store's name for a token that was made here.
func (s *Server) Welcome(variables []string, kept string) *render.Answer {
	value := struct {
		URL     string      `json:"url"`
		Servers []string    `json:"servers"`
		Agents  []string    `json:"agents,omitempty"`
		Token   string      `json:"token,omitempty"`
		Entry   clientEntry `json:"entry"`
	}{URL: s.URL().String(), Servers: []string{}, Agents: s.Agents}
	value.Entry = clientEntry{Type: "http", URL: value.URL}
	for _, p := range s.Proxies {
		if p.Entry().Name != deskName {
			value.Servers = append(value.Servers, p.Entry().Name)
		}
	}
	served := slices.Clone(value.Servers)
	for _, name := range s.Agents {
		served = append(served, "the agent "+name)
	}
	answer := &render.Answer{Value: &value}
	answer.Add(render.Good, fmt.Sprintf("serving %s at %s", strings.Join(served, ", "), value.URL))
	switch {
	case kept != "":
		value.Token = s.Tokens[0].Value
		value.Entry.Headers = map[string]string{"Authorization": "Bearer " + value.Token}
		answer.Add(render.Plain, "token: "+value.Token)
		answer.Hints = []string{"the token is kept for this lock; for a new one, run `mcpcage secrets rm " + kept + "` and start again"}
	case !s.NoAuth:
		value.Entry.Headers = map[string]string{"Authorization": "Bearer ${" + variables[0] + "}"}
	default:
		s.Logf("WARNING: NO TOKEN (--no-auth): every program and user on this machine can call these servers")
	}
	answer.Add(render.Plain, "for a client's config:")
	answer.Add(render.Plain, `  {"mcpServers": {"mcpcage": `+string(marshal(value.Entry))+"}}")

	if !s.onLoopback && s.TLS == nil {
		s.Logf("WARNING: NOT ENCRYPTED: anyone on the way can read the tokens and calls; add --tls-cert and --tls-key, or keep it behind a proxy that has TLS")
	}
	if !s.NoAuth && slices.ContainsFunc(s.Tokens, func(t Token) bool { return len(t.Value) < minToken }) {
		s.Logf("WARNING: a token is shorter than %d characters, and could be guessed", minToken)
	}
	return answer
}
