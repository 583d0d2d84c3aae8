package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor/upstream"
	"github.com/mcpcage/mcpcage/monitor/upstream/oauth"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// Under this name, a login's tokens are kept out of logs and locks.
const loginSecret = "its login"

// openAccount returns the server's OAuth account. address, the URL with its secrets, is needed only to sign in.
func openAccount(s *Server, address string, browse func() *oauth.Options) *oauth.Account {
	return oauth.Open(oauth.Config{
		Store: s.machine.Store(), StateDir: s.machine.StateDir, Lock: s.lock.AbsPath(), URL: s.config.URL,
		Address: address, Browse: browse,
		Seen: func(token string) { s.fetched.add(loginSecret, token) },
	})
}

// A loginError says why a request has no token. Its text is for a client, so it quotes neither server nor issuer.
type loginError struct {
	server *Server
	err    error
}

func (e *loginError) Error() string {
	if errors.Is(e.err, oauth.ErrNeedsLogin) {
		return "the server needs a login, for which the user can run " + e.server.Command("login")
	}
	return "the server's login can't be read or renewed just now"
}

func (e *loginError) Unwrap() error { return e.err }

// explain returns the error as a person should see it, with the details and hints.
func (e *loginError) explain() error {
	s := e.server
	if errors.Is(e.err, context.Canceled) {
		return e.err
	}
	shown := problem.New("%q: %.*s", s.name, maxQuotedError, s.Variables().Redact(e.err.Error())).Kind(ErrServerFailed)
	if errors.Is(e.err, oauth.ErrNeedsLogin) {
		shown = shown.Kind(ErrNeedsLogin)
	}
	const header = "if the server takes a token, add --header 'Authorization: Bearer ${TOKEN}'"
	switch {
	case len(s.config.Headers) > 0 && (errors.Is(e.err, oauth.ErrNoOAuth) || errors.Is(e.err, oauth.ErrNeedsLogin)):
		return shown.Hint("if a header is the server's credential, check that value").
			Hint("if the server uses OAuth, run %s, and then this command again", s.Command("login"))
	case errors.Is(e.err, oauth.ErrNoOAuth):
		return shown.Hint("%s", header)
	case errors.Is(e.err, oauth.ErrNoClient):
		const register = "register a client there, with the redirect http://127.0.0.1:PORT/callback, and run %s"
		return shown.Hint(register, s.Command("login", "--client-id ID --port PORT")).Hint("%s", header)
	}
	return shown.Hint("run %s, and then this command again", s.Command("login")).Hint("%s", header)
}

// LoginName returns the name that a remote server's login has in the store.
func LoginName(s *Server) string { return openAccount(s, "", nil).SecretName() }

// HasLogin reports whether the store has tokens for the server.
func HasLogin(s *Server) bool { return s.IsRemote() && openAccount(s, "", nil).Exists() }

// Login has a person sign in, and returns where the tokens are kept.
func Login(ctx context.Context, s *Server, permit approval.Permit, o oauth.Options) (secrets.Place, error) {
	isAuthorization := func(h lockfile.Header) bool { return strings.EqualFold(h.Name, "Authorization") }
	if slices.ContainsFunc(s.config.Headers, isAuthorization) {
		return "", problem.New("%q has an Authorization header, which takes the place of a login", s.name).
			Hint("to sign in, remove that header from mcp.lock")
	}
	e, err := fillAddress(ctx, s, permit)
	if err != nil {
		return "", err
	}
	// The server's refusal says where to sign in, and for what.
	var refused *upstream.Refusal
	e.NoPush = true
	e.Token = func(_ context.Context, r *upstream.Refusal) (string, error) {
		if r == nil {
			return "", nil
		}
		refused = r
		return "", oauth.ErrNeedsLogin
	}
	probe := upstream.Options{Remote: &e, Resources: lockfile.ResourcesOff, Timeout: s.machine.Timeout}
	_, err = upstream.Capture(ctx, probe)
	if lost, ok := errors.AsType[*upstream.LostError](err); ok && lost.Final && lost.Err == nil {
		failure, _ := errors.AsType[*upstream.Error](err)
		return "", explainRemote(s, failure)
	}
	if !errors.Is(err, oauth.ErrNeedsLogin) {
		refused = nil
	}
	visit := o.Visit
	o.Visit = func(address string) error {
		if err := s.machine.Record(ApprovalRecord(s.lock, s.name, "login", "a login was begun")); err != nil {
			return err
		}
		return visit(address)
	}
	account := openAccount(s, e.URL, nil)
	err = account.SignIn(ctx, refused, o)
	if errors.Is(err, oauth.ErrNoOAuth) && refused != nil {
		err = fmt.Errorf("the server answered HTTP %d %s, and %w", refused.Status, http.StatusText(refused.Status), err)
	}
	if err != nil {
		return "", (&loginError{s, err}).explain()
	}
	_ = os.Remove(pendingPath(s))
	kept, err := s.machine.Store().Find(account.SecretName())
	return kept.In, err
}

// Logout removes the tokens from this machine, and reports whether there were any.
func Logout(ctx context.Context, s *Server) (bool, error) {
	if !HasLogin(s) {
		return false, nil
	}
	return true, s.machine.Store().Remove(ctx, LoginName(s))
}

// signInToCapture lets `login` find a server that is not in the lock yet, in case this attempt fails.
func signInToCapture(ctx context.Context, s *Server, permit approval.Permit, needed error) error {
	_ = store.Write(pendingPath(s), []byte(s.config.URL))
	s.Progress("waiting for you to sign in")
	var promptErr error
	_, err := Login(ctx, s, permit, oauth.Options{Timeout: s.machine.Timeout, Visit: func(address string) error {
		promptErr = s.machine.Prompt(s.name, address)
		return promptErr
	}})
	if promptErr != nil {
		refusal, _ := errors.AsType[*loginError](needed)
		return refusal.explain()
	}
	return err
}

func pendingPath(s *Server) string {
	id := sha256.Sum256([]byte(s.lock.AbsPath() + "\n" + s.name))
	return store.Logins.In(s.machine.StateDir, fmt.Sprintf("%.6x.url", id))
}

// PendingURL returns the address at which `lock` lacked a login for this name within the last hour, or "".
func PendingURL(s *Server) string {
	if info, err := localfs.Stat(pendingPath(s)); err != nil || time.Since(info.ModTime()) > time.Hour {
		return ""
	}
	address, _ := localfs.ReadFile(pendingPath(s))
	return string(address)
}

// browse opens a page only for a call, which a person has caused, and never under serve, whose users may be elsewhere.
func (src *source) browse() *oauth.Options {
	p := src.proxy
	if p.OpenCalls() == 0 || src.group.Shared || !oauth.HasBrowser() {
		return nil
	}
	return &oauth.Options{Unasked: true, Timeout: src.first.machine.Timeout, Visit: func(address string) error {
		s := src.current()
		if err := p.Record(ApprovalRecord(s.lock, s.name, "login", "a call began a login")); err != nil {
			return err
		}
		// The query names the server's URL, where a secret is then encoded twice, and the log would miss it.
		shown := address
		if plain, _ := url.QueryUnescape(address); s.Variables().Redact(plain) != plain {
			shown, _, _ = strings.Cut(address, "?")
		}
		p.Log().Printf("waiting for you to sign in at %s", shown)
		if !oauth.Browse(address) {
			return errors.New("no browser could be opened")
		}
		return nil
	}}
}
