package host

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/monitor/upstream"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// Dial starts the server in its cage, or connects to its URL.
func (s *serving) Dial(ctx context.Context, o proxy.DialOptions) (proxy.Conn, error) {
	if s.IsRemote() {
		return s.dialRemote(ctx)
	}
	log := s.source.proxy.Log()
	stderr := &serverLog{redact: s.Variables().Redact, relay: log}
	tell := func(note string) { log.Printf("%s", note) }
	start := startOptions{permit: s.permit, stderr: stderr, connections: s.source.connections, tell: tell}
	start.blocked = s.watchBlocks(ctx)
	if o.UserLocale {
		start.locale, start.client = userLocale(s.Server), s.client()
	}
	process, err := s.start(ctx, start)
	if err != nil {
		return nil, &proxy.Failure{ServerFailed: startFailure(s.Server, err), Err: err}
	}
	if cage := process.Describe(); process.Runtime() != "" && s.source.cage.Swap(cage) != cage {
		tell("the cage is " + cage)
	}
	for _, line := range process.WhyWeaker() {
		tell(line)
	}
	conn := &processConn{Conn: proxy.Stream(ctx, process), ctx: ctx, server: s, process: process, stderr: stderr}
	conn.started = monitor.ServerStarted{
		UserLocale: len(start.locale) > 0 || process.FitsClient(), TemporaryFolder: process.TemporaryFolder(),
		CagePaths: process.RealPaths(),
	}
	return conn, nil
}

// A waitingError keeps a server from starting until a person has decided something.
type waitingError interface {
	error
	// forClient says what the person must do, in words that neither the server nor an unapproved lock chose.
	forClient() string
}

// startFailure tells the client little, since the error may quote a registry or a file's name.
func startFailure(s *Server, err error) monitor.ServerFailed {
	held, waits := errors.AsType[waitingError](err)
	unset, lacksValue := errors.AsType[noValueError](err)
	isMissing := func(grant string) bool {
		_, err := localfs.Stat(s.Memory().Resolve(grant))
		return err != nil
	}
	switch {
	case waits:
		return monitor.ServerFailed{Reason: held.forClient(), Waits: true}
	case lacksValue:
		return monitor.ServerFailed{Reason: unset.Error()}
	case errors.Is(err, install.ErrSilence):
		return monitor.ServerFailed{Reason: "the server's code can't be downloaded, because its registry doesn't answer"}
	case slices.ContainsFunc(s.Granted().Read, isMissing):
		return monitor.ServerFailed{Reason: "a granted file or folder is missing", Waits: true}
	}
	return monitor.ServerFailed{Reason: "the server couldn't be installed, caged or started"}
}

// A processConn is the connection to a server's process.
type processConn struct {
	proxy.Conn
	ctx        context.Context
	server     *serving
	process    *sandbox.Process
	stderr     *serverLog
	started    monitor.ServerStarted
	exitReason string // how the process ended, unless the proxy stopped it
	killed     bool
	answered   bool
}

func (c *processConn) Input() io.Writer               { return c.process.Input() }
func (c *processConn) Started() monitor.ServerStarted { return c.started }
func (c *processConn) Outdated() bool                 { return c.process.Outdated() }
func (c *processConn) LosesWrites() bool              { return c.process.LosesWrites() }

// Follow gives the latest relay the server's current hosts.
func (c *processConn) Follow() {
	if relay := c.server.source.connections.relay.Load(); relay != nil {
		relay.SetRules(c.server.source.current().Rules())
	}
}

func (c *processConn) Next() (monitor.Event, error) {
	ev, err := c.Conn.Next()
	if err == nil || c.ctx.Err() != nil {
		c.answered = true
		return ev, err
	}
	c.exitReason, c.killed = exitReason(c.process)
	missing := c.server.Variables().MissingSecrets()
	if len(missing) > 0 {
		c.exitReason += ", and there is no value for its secret " + strings.Join(missing, ", ")
	}
	// A server that can't start without a path, such as its script, is tried at each call until the path is there.
	waits := !c.answered && len(c.process.MissingGrants()) > 0
	if waits {
		c.exitReason += ", and a granted file or folder is missing"
	}
	return nil, &proxy.Failure{ServerFailed: monitor.ServerFailed{Reason: c.exitReason, Waits: waits}}
}

// Close logs the last lines of a server that has died, whatever the rate, since they may say why.
func (c *processConn) Close() error {
	err := c.process.Close()
	log, tail := c.server.source.proxy.Log(), c.stderr.tail()
	log.ReportDropped()
	if c.exitReason == "" {
		return err
	}
	for i, line := range c.stderr.unrelayed() {
		if i == 0 {
			log.Printf("the server's standard error ended with:")
		}
		log.ServerLine(line)
	}
	d := diagnose(c.server.Server, tail, nil)
	d.killed = c.killed
	log.Hints(d.remedies()...)
	return err
}

func exitReason(process *sandbox.Process) (reason string, killed bool) {
	ended := make(chan error, 1)
	go func() { ended <- process.Wait() }()
	select {
	case err := <-ended:
		switch {
		case wasKilled(err) && process.Runtime() != "":
			return "the server exited (signal: killed), perhaps at its limit on memory", true
		case err != nil:
			return "the server exited (" + err.Error() + ")", false
		}
		return "the server exited", false
	case <-time.After(time.Second):
		return "the server closed its output", false
	}
}

func (s *serving) dialRemote(ctx context.Context) (proxy.Conn, error) {
	p := s.source.proxy
	e, err := endpoint(ctx, s.Server, s.permit, s.source.browse)
	if err != nil {
		return nil, &proxy.Failure{ServerFailed: startFailure(s.Server, err), Err: err}
	}
	e.Locked = func() *lockfile.Definitions { return p.Entry().Definitions }
	return proxy.Remote(upstream.Connect(ctx, e), func(lost *upstream.LostError) string {
		refusal, needsLogin := errors.AsType[*loginError](lost)
		if needsLogin {
			p.Log().Problem(refusal.explain())
		}
		return s.Variables().Redact(lost.Detail)
	}), nil
}
