package host

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/oci"
	"github.com/mcpcage/mcpcage/sandbox/seatbelt"
)

// On macOS, Docker runs Linux programs and Seatbelt the Mac's own. So `auto` can't try one and then the other: it must
// choose before anything is installed.

// SeatbeltGaps lists what Seatbelt leaves open, if it works as intended. It completes "a server can".
var SeatbeltGaps = []string{
	"see whether any file exists, and list its working folder",
	"use a secret or hook script that you add under an ordinary name while it runs: x.tmp, a new link's target",
	"connect to a listed port of localhost with no record of each connection",
	"use any amount of memory, and leave a process behind, which stays caged",
}

// docker remembers whether Docker answered. A no is soon out of date, since Docker may be starting.
var docker struct {
	sync.Mutex
	asked time.Time
	err   error
}

func whyNotDocker() error {
	docker.Lock()
	defer docker.Unlock()
	if docker.asked.IsZero() || docker.err != nil && time.Since(docker.asked) > 10*time.Second {
		docker.err, docker.asked = oci.EngineRuns(context.Background()), time.Now()
	}
	return docker.err
}

func (m Machine) choosesOnMac() bool {
	return seatbelt.Available() && (m.Runtime == "" || m.Runtime == sandbox.Auto)
}

// whySeatbelt returns why `auto` takes Seatbelt for the server, or nil if it doesn't.
func (s *Server) whySeatbelt() error {
	if !s.machine.choosesOnMac() || s.config.Uncaged || s.IsRemote() || s.config.Image+s.config.BaseImage != "" {
		return nil
	}
	if _, err := install.DefaultImage(s.config.Command, nil); err != nil {
		return errors.New("a program of this Mac can't run under Docker")
	}
	return whyNotDocker()
}

// SeatbeltWait returns what keeps the server from starting until a person has accepted Seatbelt, or nil.
// Whoever names the runtime has chosen it.
func (s *Server) SeatbeltWait() *FallbackError {
	why := s.whySeatbelt()
	if why == nil || s.options.AllowFallback || approval.SeatbeltApproved(s.machine.StateDir) {
		return nil
	}
	return &FallbackError{NoDocker: why}
}

// checkSeatbelt returns, before anything is downloaded, why the server won't start under Seatbelt.
func (s *Server) checkSeatbelt(cage sandbox.Config) error {
	if cage.Runtime != sandbox.Seatbelt || cage.Uncaged {
		return nil
	}
	if s.config.Image+s.config.BaseImage != "" {
		return problem.New("the runtime seatbelt can't run an image").Hint("use Docker Desktop, with --runtime auto")
	}
	if wait := s.SeatbeltWait(); wait != nil {
		return wait
	}
	return nil
}

// chooseOnMac gives a cage Seatbelt if that is named, or if `auto` has a reason for it.
func (m Machine) chooseOnMac(cage *sandbox.Config, hasReason bool, wait *FallbackError) {
	if m.Runtime != sandbox.Seatbelt && !hasReason {
		return
	}
	cage.Runtime, cage.Backends = sandbox.Seatbelt, []sandbox.Backend{seatbelt.Backend{}}
	if wait != nil {
		cage.Backends[0] = unaccepted{wait: wait}
	}
}

// machineWait is SeatbeltWait for a cage with no server.
func (m Machine) machineWait() (hasReason bool, wait *FallbackError) {
	if !m.choosesOnMac() {
		return false, nil
	}
	why := whyNotDocker()
	if why == nil || approval.SeatbeltApproved(m.StateDir) {
		return why != nil, nil
	}
	return true, &FallbackError{NoDocker: why}
}

// NeededFallback returns what `approve --fallback` has to ask about on this machine, or nil.
func (m Machine) NeededFallback(ctx context.Context) (*FallbackError, error) {
	if _, wait := m.machineWait(); wait != nil {
		return wait, nil
	}
	lack, err := m.MissingSupervisor(ctx)
	var needed *FallbackError
	mountsApproved, _ := approval.FallbackApproved(m.StateDir) // an error is reported when a server starts
	switch {
	case m.choosesOnMac() && !approval.SeatbeltApproved(m.StateDir) && (lack == nil || mountsApproved):
		return &FallbackError{NoDocker: errors.New("a Mac's program can't run in Docker, which may be stopped")}, nil
	case lack != nil:
		needed = &FallbackError{NoSupervisor: lack}
	}
	return needed, err
}

// unaccepted is Seatbelt before anybody has said yes to it.
type unaccepted struct {
	seatbelt.Backend
	wait *FallbackError
}

func (u unaccepted) Start(context.Context, sandbox.Plan) (*sandbox.Process, error) {
	return nil, sandbox.FinalError{Err: u.wait}
}
