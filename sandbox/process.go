package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
)

const (
	// How long a runtime may take to bring init up.
	readyTimeout = time.Minute
	// How long Close waits for init and the runtime to end on their own.
	exitTimeout = 2*cageinit.Grace + 2*time.Second
)

// A RuntimeCommand is the command on the host that runs init: a runtime, or init itself.
type RuntimeCommand struct {
	Cmd       *exec.Cmd
	Transport string // cageinit.Descriptors or cageinit.Multiplexed
	// Listener, if not nil, is the socket that the cage shows at grant.CageSocket.
	Listener *net.UnixListener
	// Limit is called once init is up, before the program starts. It is nil only without a cage.
	Limit func() AppliedLimits
	// Amend, if not nil, fits the launch to the cage that was built. It must copy what it changes behind a pointer.
	Amend func(*cageinit.Launch) error
	// Kill, if not nil, ends what killing Cmd wouldn't.
	Kill func()
	// CleanUp, if not nil, is called once Cmd has ended, or has failed to start.
	CleanUp func()
	Claims  Claims
	// Engine names what really builds the cage, such as "rootless Podman", where the runtime's name doesn't say.
	Engine string
	// OnlyMounts is for a runtime whose own settings can add mounts. Init refuses a cage that has any but these.
	OnlyMounts []string
}

// A Process is a running program. Reading and writing reach its standard output and input.
type Process struct {
	runtime    Runtime
	command    RuntimeCommand
	stdio      io.ReadWriteCloser
	control    io.ReadWriteCloser
	reports    *json.Decoder
	hangUp     func() // closes init's inputs
	endInput   func() error
	stderr     *earlyOutput
	session    *yamux.Session // nil unless the transport is multiplexed
	afterClose []func()
	ordering   sync.Mutex // held while an order is written
	blocked    func(supervisor.Block)

	// Init passes the program's connections on the channel, or on one that it makes to the command's listener,
	// or else as streams of the session.
	channel      *net.UnixConn
	initsChannel *os.File

	limits       AppliedLimits
	mounted      []mountedFile
	missing      []missingGrant
	homeChanged  func() bool
	fitsClient   bool
	temporary    string
	realPaths    map[string]string
	noSupervisor *NoSupervisorError
	passedOver   []*RuntimeError
	init         cageinit.State

	commandDone chan struct{}
	launched    atomic.Bool
	ended       chan struct{}
	failure     error
	closeOnce   sync.Once
}

// Runtime returns the runtime that built the cage, or "" if there is no cage.
func (p *Process) Runtime() Runtime { return p.runtime }

// Engine names what stands behind the runtime, such as "rootless Podman", or is "" if the runtime's name says it.
func (p *Process) Engine() string { return p.command.Engine }

// Unenforced names the default limits that the runtime couldn't set: "memory" or "pids".
func (p *Process) Unenforced() []string { return p.limits.Unenforced }

// TemporaryFolder returns the program's TMPDIR, which has the same path on the host, or "" if it has none.
func (p *Process) TemporaryFolder() string { return p.temporary }

// NoSupervisor returns why the cage has no supervisor, or nil if it has one or there is no cage.
func (p *Process) NoSupervisor() *NoSupervisorError { return p.noSupervisor }

func (p *Process) Read(b []byte) (int, error) { return p.stdio.Read(b) }

func (p *Process) Write(b []byte) (int, error) { return p.stdio.Write(b) }

// Input returns what Write writes to: a pipe, unless the runtime has only one stream for everything.
func (p *Process) Input() io.Writer {
	if pipes, ok := p.stdio.(cageinit.Stdio); ok {
		return pipes.WriteCloser
	}
	return p.stdio
}

// CloseWrite ends the program's input.
func (p *Process) CloseWrite() error { return p.endInput() }

// An ExitError is a program's failure.
type ExitError struct {
	Code int // its exit status, or 128 plus the signal that ended it
	text string
}

func (e *ExitError) Error() string { return e.text }

// Wait returns when the program has ended, with an [*ExitError] if it failed.
func (p *Process) Wait() error {
	<-p.ended
	return p.failure
}

// Close ends the program and all that it started, and removes the cage. The
// program gets half a second after its input closes, and another after SIGTERM.
// When Close returns, all of its standard error has been written.
func (p *Process) Close() error {
	p.closeOnce.Do(func() {
		p.hangUp()
		select {
		case <-p.commandDone:
		case <-time.After(exitTimeout):
			if p.command.Kill != nil {
				p.command.Kill()
			}
			_ = p.command.Cmd.Process.Kill()
			<-p.commandDone
		}
		if p.launched.Load() {
			select {
			case <-p.ended:
			case <-time.After(cageinit.Grace):
			}
		}
		_, _ = p.stdio.Close(), p.control.Close()
		p.cleanUp()
	})
	return nil
}

func (p *Process) cleanUp() {
	if p.command.CleanUp != nil {
		p.command.CleanUp()
	}
	for _, release := range p.afterClose {
		release()
	}
}

func newProcess(command RuntimeCommand, stderr io.Writer) *Process {
	return &Process{
		command: command, stderr: &earlyOutput{later: stderr},
		commandDone: make(chan struct{}), ended: make(chan struct{}),
	}
}

// startInit runs the command until init reports in. Nothing of the program has run yet.
func (p *Process) startInit(ctx context.Context) error {
	cmd := p.command.Cmd
	cmd.Stderr, cmd.WaitDelay = p.stderr, time.Second
	if cmd.SysProcAttr == nil {
		// A signal to mcpcage's process group must leave the runtime alive to clean up.
		cmd.SysProcAttr = cageinit.OwnSession()
	}
	if err := p.connect(); err != nil {
		p.closeOnce.Do(p.cleanUp) // unless connect has closed the process
		return err
	}
	p.reports = json.NewDecoder(p.control)
	return p.report(ctx)
}

// connect starts the command with its pipes.
func (p *Process) connect() error {
	var ours, theirs, writing []*os.File
	var failure error
	channel := func() (io.ReadWriteCloser, *os.File, *os.File) {
		in, toInit, inErr := os.Pipe()
		fromInit, out, outErr := os.Pipe()
		ours, theirs, writing = append(ours, toInit, fromInit), append(theirs, in, out), append(writing, toInit)
		failure = errors.Join(failure, inErr, outErr)
		return cageinit.Stdio{ReadCloser: fromInit, WriteCloser: toInit}, in, out
	}
	cmd := p.command.Cmd
	stdio, in, out := channel()
	if p.command.Transport == cageinit.Multiplexed {
		cmd.Stdin, cmd.Stdout = in, out
	} else {
		control, controlIn, controlOut := channel()
		cmd.ExtraFiles = []*os.File{controlIn, controlOut, in, out}
		if f := p.initsChannel; f != nil {
			cmd.ExtraFiles, theirs = append(cmd.ExtraFiles, f), append(theirs, f)
		}
		p.stdio, p.control, p.endInput = stdio, control, writing[0].Close
	}
	if failure == nil {
		failure = cmd.Start()
	}
	closeAll(theirs...)
	if failure != nil {
		closeAll(ours...)
		return failure
	}
	go func() {
		_ = cmd.Wait() // init reports how the program ended
		close(p.commandDone)
	}()

	// The reading ends stay open: init has a last report to make, and the docker
	// command must live on, undisturbed by a broken pipe, until its container is removed.
	p.hangUp = func() { closeAll(writing...) }
	if p.command.Transport == cageinit.Descriptors {
		return nil
	}
	p.stdio, p.control = stdio, stdio // until the streams are open, for Close
	session, err := yamux.Client(keepReading{stdio}, cageinit.MuxConfig())
	if err != nil {
		return errors.Join(err, p.Close())
	}
	p.session = session
	go func() {
		<-p.commandDone
		<-session.CloseChan()
		closeAll(ours...)
	}()
	control, controlErr := session.Open()
	data, dataErr := session.Open()
	if controlErr == nil && dataErr == nil { // if not, the command has died, which report explains
		p.control, p.stdio, p.endInput = control, data, data.Close // which for yamux ends only the writing
	}
	return nil
}

// keepReading stops yamux from closing the pipes when a write fails.
type keepReading struct{ io.ReadWriter }

func (keepReading) Close() error { return nil }

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// report waits for init's next report. On any failure it closes the process.
func (p *Process) report(ctx context.Context) error {
	tooSlow := errors.New("the cage didn't start within " + readyTimeout.String())
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, tooSlow)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = p.Close() })
	var r cageinit.Report
	err := p.reports.Decode(&r)
	if stop() && err == nil && r.Failure == "" {
		p.init = cmp.Or(r.State, p.init)
		return nil
	}
	_ = p.Close()
	switch said := p.stderr.String(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case r.NoSupervisor:
		return FinalError{&NoSupervisorError{r.Failure}}
	case r.BadCage:
		return errors.New(r.Failure)
	case r.Failure != "":
		return FinalError{problem.New("the program didn't start: %s", r.Failure).
			Hint("check that the program is built for this machine; " +
				"if it needs a file outside the system's folders, grant that with --read")}
	case said != "":
		return errors.New(said)
	}
	return errors.New("the runtime ended and gave no reason: " + p.command.Cmd.ProcessState.String())
}

// A NoSupervisorError says why this machine can't run the supervisor, which guards the files in granted folders.
type NoSupervisorError struct{ Reason string }

func (e *NoSupervisorError) Error() string {
	return "this machine can't run the supervisor that guards granted folders: " + e.Reason
}

// launch has init start the program.
func (p *Process) launch(ctx context.Context, l cageinit.Launch) (*Process, error) {
	p.stderr.release()
	_ = json.NewEncoder(p.control).Encode(l) // if init is gone, report says so
	if err := p.report(ctx); err != nil {
		return nil, err
	}
	p.launched.Store(true)
	go func() {
		const killed = 128 + 9
		r := p.awaitEnd()
		if r.Failure != "" {
			p.failure = &ExitError{cmp.Or(r.Code, killed), r.Failure}
		}
		close(p.ended)
	}()
	return p, nil
}

// order writes to init. An error means that init is gone.
func (p *Process) order(o cageinit.Order) error {
	p.ordering.Lock()
	defer p.ordering.Unlock()
	return json.NewEncoder(p.control).Encode(o)
}

// awaitEnd passes on each block, and returns the report of how the program ended.
func (p *Process) awaitEnd() cageinit.Report {
	for {
		var r cageinit.Report
		if p.reports.Decode(&r) != nil {
			return cageinit.Report{Failure: "signal: killed"} // nothing else keeps init from reporting
		}
		if r.Block == nil {
			return r
		}
		if p.blocked != nil {
			p.blocked(*r.Block)
		}
		_ = p.order(cageinit.Order{Noted: true})
	}
}

// earlyOutput keeps what a runtime says before the program starts, which
// explains its failure, and passes on the rest.
type earlyOutput struct {
	mu       sync.Mutex
	kept     []byte
	later    io.Writer
	released bool
}

func (e *earlyOutput) Write(b []byte) (int, error) {
	const limit = 4 << 10
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.released {
		_, _ = e.later.Write(b) // a failure here mustn't give the program a broken pipe
	} else {
		e.kept = append(e.kept, b[:min(len(b), limit-len(e.kept))]...)
	}
	return len(b), nil
}

func (e *earlyOutput) release() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.released = true
}

func (e *earlyOutput) String() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return strings.Join(strings.Fields(string(e.kept)), " ")
}
