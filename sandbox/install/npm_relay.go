package install

import (
	"context"
	"crypto/rand"
	_ "embed" // for npmRelay
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/render/problem"
)

// Left alone, npm fetches any address that a package or a lock names, follows its redirects anywhere, and adds the
// user's login for that host. So it gets such tarballs from a relay, which uses [openTarball].
//
//go:embed npm_relay.cjs
var npmRelay string

// npm also looks at any path that a package names, which may be a file of the user's or a stranger's network share.
//
//go:embed npm_confine.cjs
var npmConfine string

// npmOutside is in npm's error for a path that npmConfine kept from it.
const npmOutside = "MCPCAGE_OUTSIDE"

// unguarded is the flag that npmRelay takes off npm's command line, so an npm that doesn't load it fetches nothing.
const unguarded = "--offline=true"

// A relay serves one run of npm.
type relay struct {
	resolving bool // otherwise, all that is needed has a hash already
	secret    string
	port      int // 0 if it can't listen

	mu      sync.Mutex
	failure error // the first
}

// startRelay never fails, since most trees need no relay. npmRelay reports it if one does.
func startRelay(ctx context.Context, resolving bool) (r *relay, stop func()) {
	r = &relay{resolving: resolving, secret: rand.Text()}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return r, func() {}
	}
	r.port = listener.Addr().(*net.TCPAddr).Port
	server := &http.Server{
		Handler: r, ReadHeaderTimeout: time.Minute, BaseContext: func(net.Listener) context.Context { return ctx },
	}
	go func() { _ = server.Serve(listener) }()
	return r, func() { _ = server.Close() }
}

// script returns the code that has npm use the relay, and keep to its own folders.
func (r *relay) script(ctx context.Context) string {
	registries := []string{}
	if own, err := url.Parse(ownRegistry(ctx, generalKey)); err == nil && own.Host != "" {
		registries = append(registries, own.Scheme+"://"+own.Host)
	}
	list, _ := json.Marshal(registries)
	return fmt.Sprintf("%s\nconfine(%q);\n%s\nrelay(%d, %q, %s, %q);\n",
		npmConfine, npmOutside, npmRelay, r.port, r.secret, list, unguarded)
}

func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.URL.Path != "/"+r.secret {
		http.NotFound(w, request)
		return
	}
	w.Header().Set("Cache-Control", "max-age=0") // npm hashes only what it may store
	body, err := r.open(request.Context(), request.URL.Query())
	if err != nil {
		r.fail(err)
		w.WriteHeader(http.StatusForbidden) // which npm doesn't retry
		return
	}
	defer func() { _ = body.Close() }()
	if _, err := io.Copy(w, body); err != nil {
		r.fail(errDownload(request.URL.Query().Get("url"), err))
		panic(http.ErrAbortHandler) // or npm would take a part for the whole
	}
}

func (r *relay) open(ctx context.Context, query url.Values) (io.ReadCloser, error) {
	switch {
	case query.Get("kind") == "git": // npm takes a forge's commit as a tarball, with no git
		return nil, errGitDependency()
	case query.Get("kind") != "remote":
		return nil, errUnknownRequest()
	case !r.resolving && query.Get("integrity") == "":
		return nil, problem.New("refusing to install: a package asks for %.200q, which mcp.lock doesn't pin",
			query.Get("url")).Hint(updateRemedy)
	}
	return openTarball(ctx, query.Get("url"))
}

func (r *relay) fail(err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = err
	}
}

// failed returns why a request got no tarball, or nil.
func (r *relay) failed() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure
}

func errUnknownRequest() error {
	return problem.New("npm made a request that mcpcage doesn't know, so it can't check where that leads").
		Hint("use another version of npm, and check that NODE_OPTIONS loads nothing into it")
}

func errLocalDependency() error {
	return problem.New("a dependency comes from a file or a folder, so it can't be pinned by hash").Hint(publishedRemedy)
}

func errGitDependency() error {
	return problem.New("a dependency comes from git, so it can't be pinned by hash, " +
		"and npm would run its scripts outside a cage").
		Hint(publishedRemedy + "; or install the server yourself and lock its program, which is then caged but not pinned")
}
