// Package cageinit is the process that stands between mcpcage and a server: process
// 1 of a cage, or a supervisor for an uncaged program. It starts the program,
// and ends everything below it when its control channel closes, however mcpcage died.
//
// Both ends of the channel are the same binary, so the protocol is private:
// init reports its State, mcpcage sends a Launch, init reports whether the
// program started, and later how it ended. Meanwhile init reports blocks, and mcpcage
// sends an Order to answer each, and whenever the hosts change. The environment travels this way
// because a runtime's settings can be inspected.
package cageinit

import (
	"io"
	"time"

	"github.com/hashicorp/yamux"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/intercept"
)

// The first argument that makes the binary act as init, and the second, which
// says how it is reached.
const (
	Command = "__init"
	// Descriptors means that 3 and 4 are the control channel, 5 and 6 the program's input and output, and 7
	// the interceptor's channel.
	Descriptors = "descriptors"
	// Multiplexed means that standard input and output carry two yamux streams: control, then the program's.
	Multiplexed = "multiplexed"
)

// Grace is how long a program gets after its input closes, and again after SIGTERM.
const Grace = 500 * time.Millisecond

// A Launch tells init what to start.
type Launch struct {
	// Args[0] is the program's path, or a name on Env's PATH. With no Args, init only checks the cage.
	Args []string
	Env  []string
	Dir  string
	// Wrapper, if not empty, is a command that confines the program. The program's path and arguments follow it.
	Wrapper []string
	// Mark, if not empty, is an entry of Env by which init finds the processes that have left the program's group.
	Mark string

	// Umask is mcpcage's own, which runc and Docker replace. It is nil for an uncaged program.
	Umask *int
	// MaxProcesses is set as RLIMIT_NPROC, unless it is 0.
	MaxProcesses uint64
	// Expect holds the mounts that must be the very files that were checked.
	Expect []Identity
	// ReadOnly holds the mounts that must be so. A runtime may ignore an option that it doesn't know.
	ReadOnly []string
	// OnlyMounts, unless it is empty, has every mount that the cage may have besides a container engine's usual ones.
	OnlyMounts []string
	// Links are the targets of symlinks that init makes, by their paths in folders that are empty at each start.
	Links map[string]string
	// Readable and Writable are for Landlock. Both are empty for an uncaged program.
	Readable, Writable []string
	// Supervisor is nil for an uncaged program, and on a machine that can't run the supervisor.
	Supervisor *supervisor.Config

	// Network is nil unless connections are relayed.
	// Socket is the path of the interceptor's channel, where that isn't inherited.
	Network *Network
	Socket  string

	file string // the program's path on the host, in a cage that has no mounts
}

// A Network describes the interceptor.
type Network struct {
	Listeners intercept.Listeners
	// Required is false for a program that lists no host, where the interceptor only explains failures.
	Required bool
	// Inbound has the program's ports that the machine may reach.
	Inbound []uint16
}

// An Identity names a file beyond its path.
type Identity struct {
	Path          string
	Device, Inode uint64
}

// A Report is a step's outcome.
type Report struct {
	Failure string // empty if it went well
	Code    int    // of a program that ended, as a shell gives it
	BadCage bool   // the failure is the runtime's, and the program has not run
	// NoSupervisor says that the failure is why the supervisor can't run here. The program has not run.
	NoSupervisor bool
	// Block, if not nil, is all that the report says. The program waits until an [Order] has noted it.
	Block *supervisor.Block `json:",omitempty"`
	// State is set in the first report.
	State State `json:",omitzero"`
}

// State is what the self-test can learn only from init.
type State struct {
	Traceable bool
	Landlock  int // the version that the cage's kernel offers
}

// Stdio joins a reader and a writer.
type Stdio struct {
	io.ReadCloser
	io.WriteCloser
}

// Close closes both.
func (s Stdio) Close() error {
	_ = s.ReadCloser.Close()
	return s.WriteCloser.Close()
}

// MuxConfig is the configuration of both ends of a multiplexed channel.
func MuxConfig() *yamux.Config {
	c := yamux.DefaultConfig()
	// A pipe's end shows as end of file, and a paused machine mustn't look like one.
	c.EnableKeepAlive = false
	c.ConnectionWriteTimeout = 365 * 24 * time.Hour
	c.StreamOpenTimeout, c.StreamCloseTimeout = 0, 0
	c.LogOutput = io.Discard
	return c
}
