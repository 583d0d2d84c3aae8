package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/monitor/upstream"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// A startOptions holds what differs between the starts of one server.
type startOptions struct {
	permit      approval.Permit
	stderr      io.Writer
	connections *connections
	// tell is given what a person should know of the server's home or cage.
	tell func(note string)
	// blocked is told what the process lacks.
	blocked func(supervisor.Block)
	// forCapture says that the process only lists its definitions; see homeForCapture.
	forCapture bool
	// locale holds the variables that take the place of UTC and C.UTF-8; see userLocale.
	locale []string
	// client is nil if the process must run as it does for a capture.
	client *sandbox.Client
	// exec, if not empty, is run in place of the server.
	exec []string
}

// start is the one way in which lock, verify, proxy and exec start a server.
func (s *Server) start(ctx context.Context, o startOptions) (*sandbox.Process, error) {
	cage, err := s.Code().Install(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.beforeStart(o.permit); err != nil {
		return nil, err
	}
	cage.Stderr, cage.Exec, cage.Blocked = o.stderr, o.exec, o.blocked
	cage.Client = o.client
	if !o.forCapture { // which must not take a port from a server that is in use
		cage.Listen, cage.BeforeListen = s.Granted().Ports(), o.connections.recordPort
	}
	cage.BeforeFallback = func(lack *sandbox.NoSupervisorError) error {
		if err := s.checkFallback(lack); err != nil {
			return err
		}
		return s.Memory().MarkWritable(s.name, s.writable(), false)
	}
	if o.forCapture {
		cage.Home, err = homeForCapture(ctx, s, o.tell)
	} else {
		cage.Home, err = claimHome(ctx, s, o.tell)
	}
	if err != nil {
		return nil, s.named(err)
	}
	cage.Env = slices.Concat(o.locale, cage.Env)
	s.Progress("starting")
	bound, err := giveSecrets(ctx, s, &cage)
	if err == nil {
		err = s.Variables().fillReferences(&cage)
	}
	if err == nil && !cage.Uncaged && !cage.AllowNet {
		cage.Relay, err = o.connections.newRelay(s, bound)
	}
	if err != nil {
		return nil, s.named(err)
	}
	process, err := sandbox.Start(ctx, cage)
	if err != nil {
		return nil, s.named(err)
	}
	if process.NoSupervisor() != nil {
		o.tell(FallbackNote(process.NoSupervisor()))
	}
	for _, path := range process.MissingGrants() {
		o.tell("the granted path " + path + " doesn't exist, so the server does without it until it appears")
	}
	return process, nil
}

// client describes whoever started this process.
func (s *Server) client() *sandbox.Client {
	dir, _ := os.Getwd() // if it is gone, the server starts in the project folder
	return &sandbox.Client{Dir: dir, AnyProject: s.lock.Path() == s.machine.PersonalLock()}
}

// A Capture is what one start of a server showed. After a failure, it may still have notes and failed connections.
type Capture struct {
	Definitions *lockfile.Definitions
	Runtime     string   // that built the cage
	Unenforced  []string // the limits that didn't hold
	// These are as the methods of [sandbox.Process] give them.
	Engine          string
	Gaps, WhyWeaker []string

	Notes  []string
	Egress EgressFailures
}

// Capture starts the server and lists its definitions. locked is what those are expected to be, or nil.
func (s *Server) Capture(ctx context.Context, p approval.Permit, locked *lockfile.Definitions) (c Capture, err error) {
	o := upstream.Options{
		Resources: s.config.Resources, Allow: s.config.Allow, Era: s.config.Era, Locked: locked, Timeout: s.machine.Timeout,
	}
	began := time.Now()
	if s.IsRemote() {
		c.Definitions, err = captureRemote(ctx, s, p, o)
		if err == nil {
			c.Definitions = c.Definitions.ListedDuring(began, time.Now())
		}
		return c, err
	}
	for _, root := range s.Roots() {
		o.Roots = append(o.Roots, root.Inside)
	}
	var process *sandbox.Process
	var log *serverLog
	logs := map[io.ReadWriteCloser]*serverLog{}
	var noting sync.Mutex
	var failures EgressFailures
	lacks := &startLacks{lackLog: newLackLog(s)}
	connections, end := ownConnections(s, func(e egress.Event) {
		if s.listensOn(e.Host) {
			return
		}
		if diagnose(s, nil, nil).launcherHint() == "" { // a cage is not to be opened to a registry
			s.notice(EgressFailures{e}.Lines()[0])
			if causeOf(e) == egress.Unlisted && e.Host.Name != "" && s.machine.Unlisted != nil {
				s.machine.Unlisted(s.name, e.Host.String())
			}
		}
		noting.Lock()
		defer noting.Unlock()
		failures = failures.With(e)
	})
	stalls := watchStalls(connections)
	o.Stalled, lacks.stalls = stalls.check, stalls
	note := func(text string) { c.Notes = lockfile.AddOnce(c.Notes, text) }
	o.Start = func(ctx context.Context) (_ io.ReadWriteCloser, err error) {
		log = &serverLog{redact: s.Variables().Redact}
		process, err = s.start(ctx, startOptions{
			permit: p, stderr: log, connections: connections, tell: note, blocked: lacks.note, forCapture: true,
		})
		if err != nil {
			return nil, err
		}
		s.Progress("reading definitions")
		logs[process] = log
		stalls.add(process, log)
		return process, nil
	}
	o.Decided = func(decided io.ReadWriteCloser) { process, log = decided.(*sandbox.Process), logs[decided] }
	defs, err := upstream.Capture(ctx, o)
	end()
	noting.Lock()
	c.Egress = lacks.withoutOwnPorts(failures)
	noting.Unlock()
	if failure, ok := errors.AsType[*upstream.Error](err); ok {
		for _, line := range failure.Stray {
			fmt.Fprint(log, "\n"+proxy.StrayExcerpt(line, log.redact)+"\n")
		}
		d := diagnose(s, log.excerpt(), c.Egress)
		d.lacks, d.refused = lacks.hints()
		if d.launcherHint() != "" {
			c.Egress = nil // a cage is not to be opened to a registry
		}
		return c, d.explain(ctx, failure, process)
	}
	if err != nil {
		return c, err
	}
	defs = defs.WithCagePaths(process.RealPaths())
	c.Definitions = defs.WithoutTemporaryFolder(process.TemporaryFolder()).ListedDuring(began, time.Now())
	c.Runtime, c.Unenforced = string(process.Runtime()), process.Unenforced()
	c.Engine, c.Gaps, c.WhyWeaker = process.Engine(), process.Gaps(), process.WhyWeaker()
	return c, nil
}

// A Client is the other side of a command in a cage.
type Client struct {
	In       io.Reader
	Out, Log io.Writer
}

// Exec runs a command in the server's cage, in place of the server, and returns how it ended.
func (s *Server) Exec(ctx context.Context, command []string, c Client) error {
	if s.IsRemote() {
		return NotCaged(s)
	}
	permit, err := s.Admit()
	if err != nil {
		return err
	}
	if err := s.Check(); err != nil {
		return err
	}
	tell := func(note string) { fmt.Fprint(c.Log, "mcpcage: "+problem.Escape(note)+"\n") }
	connections, end := ownConnections(s, func(e egress.Event) {
		tell(strings.TrimSuffix(DescribeEgressFailure(e)+"; "+EgressRemedy(s, e), "; "))
	})
	defer end()
	process, err := s.start(ctx, startOptions{
		permit: permit, stderr: c.Log, connections: connections, tell: tell, exec: command,
		locale: userLocale(s), client: s.client(),
		blocked: func(b supervisor.Block) {
			if b.Kind == supervisor.Browser {
				tell(describeAddress(s, b.Name))
			}
		},
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	go func() {
		_, _ = io.Copy(process, c.In)
		_ = process.CloseWrite()
	}()
	if _, err := io.Copy(c.Out, process); err != nil {
		_ = process.Close() // nobody reads on
	}
	err = process.Wait()
	_ = process.Close()
	return err
}
