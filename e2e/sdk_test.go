//go:build linux

package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const allFeatures = "roots,elicitation,sampling,logging,completions,subscriptions"

func (w *workspace) lockSDK(name string, flags ...string) string {
	w.t.Helper()
	return w.mcpcage(0, append(append([]string{"lock", "--name", name}, flags...), "--", "sdk-server", name)...)
}

// A user is the official Go client. It answers every question with its own name, and keeps all that it is sent.
type user struct {
	*mcp.ClientSession
	t    testing.TB
	name string

	mu    sync.Mutex
	heard []string
}

func (u *user) hear(params any) {
	spelled, _ := json.Marshal(params)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.heard = append(u.heard, string(spelled))
}

func (u *user) all() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return strings.Join(u.heard, "\n")
}

func (u *user) wantToHear(wanted ...string) {
	u.t.Helper()
	for _, text := range wanted {
		eventually(patience/10, func() bool { return strings.Contains(u.all(), text) })
	}
	wantText(u.t, u.all(), wanted...)
}

func connectUser(t testing.TB, name string, modern bool, transport mcp.Transport, roots ...string) *user {
	t.Helper()
	u := &user{t: t, name: name}
	client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, &mcp.ClientOptions{
		ElicitationHandler: func(_ context.Context, r *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			u.hear(r.Params)
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"word": name}}, nil
		},
		CreateMessageHandler: func(_ context.Context, r *mcp.CreateMessageRequest) (*mcp.CreateMessageResult, error) {
			u.hear(r.Params)
			return &mcp.CreateMessageResult{
				Role:    "assistant",
				Model:   "none",
				Content: &mcp.TextContent{Text: name + " thinks"},
			}, nil
		},
		LoggingMessageHandler:       func(_ context.Context, r *mcp.LoggingMessageRequest) { u.hear(r.Params) },
		ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { u.hear(r.Params) },
		ResourceUpdatedHandler:      func(_ context.Context, r *mcp.ResourceUpdatedNotificationRequest) { u.hear(r.Params) },
	})
	for _, root := range roots {
		client.AddRoots(&mcp.Root{URI: "file://" + root})
	}
	revision := map[bool]string{true: "2026-07-28", false: "2025-11-25"}[modern]
	var err error
	u.ClientSession, err = client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision})
	must(t, err)
	t.Cleanup(func() { _ = u.Close() })
	if got := u.InitializeResult().ProtocolVersion; got != revision {
		t.Fatalf("the client speaks %s", got)
	}
	_, err = u.ListTools(t.Context(), nil) // which says what headers a call needs
	must(t, err)
	return u
}

func (w *workspace) onStdio() mcp.Transport {
	return stdioOf(w.command("mcpcage", "proxy"))
}

// stdioOf gives a proxy time to end. By default the SDK signals it after five seconds.
func stdioOf(cmd *exec.Cmd) mcp.Transport {
	return &mcp.CommandTransport{Command: cmd, TerminateDuration: patience}
}

// try returns a tool's text, or else the error's.
func (u *user) try(tool, text string, meta ...mcp.Meta) string {
	params := &mcp.CallToolParams{Name: tool, Arguments: map[string]string{"text": text}}
	if meta != nil {
		params.Meta = meta[0]
	}
	result, err := u.CallTool(u.t.Context(), params)
	if err != nil {
		return "error: " + err.Error()
	}
	return result.Content[0].(*mcp.TextContent).Text
}

// A bearer is a transport that sends one token.
type bearer struct {
	token string
	next  http.RoundTripper
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+b.token)
	return cmp.Or(b.next, http.DefaultTransport).RoundTrip(r)
}
