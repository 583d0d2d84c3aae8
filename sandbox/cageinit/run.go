package cageinit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

// A link is init's side of the connection to mcpcage.
type link struct {
	control       io.ReadWriter
	session       *yamux.Session // nil unless the transport is multiplexed
	stdin, stdout *os.File       // for the program
	drained       chan struct{}  // closed when the program's output has been passed on
}

// Run acts as init until the program or the control channel ends.
func Run(transport string) error {
	if err := errors.Join(harden(), holdDescendants()); err != nil {
		return err
	}
	// A collection signals the other threads. On the confined one, that call would wait for a supervisor which the
	// collection has stopped. No other goroutine runs yet, so none can be about to begin one.
	usualGC := debug.SetGCPercent(-1)
	reserveThreads()
	// Catching these, unlike ignoring them, is not inherited by the program.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	stop := make(chan os.Signal, 2)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	l, err := connect(transport)
	if err != nil {
		return err
	}
	reports, orders := newReporter(json.NewEncoder(l.control)), json.NewDecoder(l.control)
	var launch Launch
	if reports.send(Report{State: ownState()}) != nil || orders.Decode(&launch) != nil {
		return nil //nolint:nilerr // mcpcage is gone, so there is nothing to do and nobody to tell
	}
	follow := func(intercept.Listeners) error { return nil }
	var route supervisor.Route
	if launch.Network != nil {
		follow, route, err = openNetwork(launch, l)
		if err != nil {
			return reports.send(Report{Failure: "relaying connections: " + err.Error(), BadCage: true})
		}
	}
	if err := checkCage(launch); err != nil {
		return reports.send(Report{Failure: err.Error(), BadCage: true})
	}
	if launch.Supervisor != nil && launch.Supervisor.Watch != nil {
		launch.Supervisor.Watch.Report = reports.reportBlock
	}
	program, started := startConfined(launch, route, l)
	debug.SetGCPercent(usualGC)
	if program == nil {
		return reports.send(started)
	}
	_ = reports.send(started) // a closed channel is noticed below
	close(reports.started)

	go func() {
		reports.takeOrders(orders, follow)
		stop <- syscall.SIGHUP
	}()
	exited := make(chan Report, 1)
	go func() { exited <- wait(program) }()

	report := awaitEnd(program, exited, stop)
	killAll(program)
	if launch.Mark != "" {
		KillMarked(launch.Mark)
	}
	select {
	case <-l.drained:
	case <-reports.hangUp:
	}
	_ = reports.send(report)
	return nil
}

func awaitEnd(program *os.Process, exited <-chan Report, stop <-chan os.Signal) Report {
	var deadline <-chan time.Time
	for warned := false; ; {
		select {
		case report := <-exited:
			return report
		case <-stop:
			stop, deadline = nil, time.After(Grace)
		case <-deadline:
			if warned {
				return Report{Failure: "killed by mcpcage"}
			}
			terminate(program)
			warned, deadline = true, time.After(Grace)
		}
	}
}

// startConfined starts the program, if there is one, from a thread that has the program's restrictions and then ends.
// Init's other threads stay free to work on the program's behalf.
func startConfined(launch Launch, route supervisor.Route, l *link) (program *os.Process, report Report) {
	if err := locateInTree(&launch); err != nil {
		return nil, Report{Failure: err.Error()}
	}
	runtime.LockOSThread() // so that the other goroutine can't get the first thread, which never ends
	defer runtime.UnlockOSThread()
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		var serve func()
		serve, report = confineThread(launch, route)
		if report.Failure != "" || len(launch.Args) == 0 {
			return
		}
		serve()
		var err error
		program, err = start(launch, l)
		if err != nil {
			report.Failure = err.Error()
		}
	}()
	<-done
	return program, report
}

func start(launch Launch, l *link) (*os.Process, error) {
	defer l.stdin.Close()
	defer l.stdout.Close()
	if _, err := os.Stat(launch.Dir + "/."); errors.Is(err, os.ErrPermission) {
		return nil, fmt.Errorf("the working folder %s can't be entered; run mcpcage as that folder's owner", launch.Dir)
	}
	path, err := lookUp(launch)
	if err != nil {
		return nil, err
	}
	if len(launch.Wrapper) > 0 {
		path, launch.Args = launch.Wrapper[0], slices.Concat(launch.Wrapper, []string{path}, launch.Args[1:])
	}
	return startProcess(path, launch.Args, &os.ProcAttr{
		Dir:   launch.Dir,
		Env:   launch.Env,
		Files: []*os.File{l.stdin, l.stdout, os.Stderr},
		Sys:   OwnSession(),
	})
}

func lookUp(launch Launch) (string, error) {
	name := cmp.Or(launch.file, launch.Args[0])
	if filepath.Base(name) != name {
		return name, nil
	}
	for _, entry := range launch.Env {
		if dirs, ok := strings.CutPrefix(entry, "PATH="); ok {
			for _, dir := range filepath.SplitList(dirs) {
				if !filepath.IsAbs(dir) {
					dir = filepath.Join(launch.Dir, dir)
				}
				if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
					return path, nil
				}
			}
		}
	}
	return "", fmt.Errorf("there is no %q on the cage's PATH", name)
}

// reserveThreads starts the threads that init will need. They count against the
// limit on processes, which the program may use up, and Go can't go on without one.
func reserveThreads() {
	const threads = 8
	runtime.GOMAXPROCS(2)
	var locked, done sync.WaitGroup
	locked.Add(threads)
	for range threads {
		done.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			locked.Done()
			locked.Wait()
		})
	}
	done.Wait()
}

func connect(transport string) (*link, error) {
	l := &link{drained: make(chan struct{})}
	if transport == Descriptors {
		l.control, l.stdin, l.stdout = Stdio{inherited(3), inherited(4)}, inherited(5), inherited(6)
		close(l.drained)
		return l, nil
	}

	session, err := yamux.Server(Stdio{os.Stdin, os.Stdout}, MuxConfig())
	if err != nil {
		return nil, err
	}
	control, controlErr := session.Accept()
	data, dataErr := session.Accept()
	stdin, toProgram, inErr := os.Pipe()
	fromProgram, stdout, outErr := os.Pipe()
	if err := errors.Join(controlErr, dataErr, inErr, outErr); err != nil {
		return nil, err
	}
	l.session, l.control, l.stdin, l.stdout = session, control, stdin, stdout
	go func() {
		_, _ = io.Copy(toProgram, data)
		_ = toProgram.Close()
	}()
	go func() {
		_, _ = io.Copy(data, fromProgram)
		close(l.drained)
	}()
	return l, nil
}
