// Package seatbelt is the backend for macOS with no Docker. It has not been run on a Mac.
//
// A [sandbox.Plan] becomes a profile that denies by default, and /usr/bin/sandbox-exec runs one of the Mac's own
// programs under it. Nothing is mounted and nothing supervises, so the names of package guarded become regular
// expressions, and the relay is a proxy on loopback that asks for a token. Init stays outside the profile, where the
// program can't signal it, and ends the program when mcpcage ends.
//
// None of this needs macOS to build, so tests on Linux run all of it but sandbox-exec itself.
package seatbelt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// standIn takes the place of sandbox-exec in a binary that a test links. Nothing sets it at run time.
var standIn string

func executable() string { return cmp.Or(standIn, "/usr/bin/sandbox-exec") }

// Available reports whether this is a system that has Seatbelt.
func Available() bool { return runtime.GOOS == "darwin" || standIn != "" }

// systemFiles are what programs need on macOS, beyond the folders that every plan has. /usr/bin/git and
// /usr/bin/python3 only start those of the developer tools, once they have read that Xcode's licence was accepted.
var systemFiles = []string{
	"/System/Library", "/System/iOSSupport", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes",
	"/Library/Apple", "/Library/Frameworks", "/Library/Java", "/Library/Developer/CommandLineTools",
	"/Applications/Xcode.app", "/private/var/db/timezone", "/private/var/db/dyld", "/private/var/db/oah",
	"/Library/Preferences/com.apple.dt.Xcode.plist",
	"/private/etc/hosts", "/private/etc/passwd", "/private/etc/apache2/mime.types",
	"/opt/homebrew/Cellar", "/opt/homebrew/lib", "/opt/homebrew/share", "/usr/local/Cellar",
	"/opt/homebrew/etc/ca-certificates", "/opt/homebrew/etc/openssl@3/openssl.cnf",
	"/usr/local/etc/ca-certificates", "/usr/local/etc/openssl@3/openssl.cnf",
}

// Backend builds cages with Seatbelt.
type Backend struct{}

// Name returns [sandbox.Seatbelt].
func (Backend) Name() sandbox.Runtime { return sandbox.Seatbelt }

// Remedy names what Seatbelt needs.
func (Backend) Remedy() string {
	return "Seatbelt can't be used inside another sandbox, such as a client's own; Docker Desktop can"
}

// Probe lists no limit, since macOS has none for a group of processes.
func (Backend) Probe(context.Context) (sandbox.Enforces, error) {
	if !Available() {
		return nil, problem.New("the runtime seatbelt is a part of macOS").Hint("use --runtime auto")
	}
	if _, err := os.Stat(executable()); err != nil {
		return nil, problem.New("this macOS has no Seatbelt: %v", err).Hint("install Docker Desktop")
	}
	return sandbox.Enforces{sandbox.OnlyGrantedFiles, sandbox.NoNetwork, sandbox.RelayedHosts}, nil
}

// Start brings up init on the host. The profile is made when init is told what to run.
func (Backend) Start(ctx context.Context, plan sandbox.Plan) (process *sandbox.Process, _ error) {
	if plan.InPlace == nil {
		return nil, errors.New("the cage was planned for Linux")
	}
	if plan.InPlace.Listens {
		return nil, sandbox.FinalError{Err: problem.New("Seatbelt can't keep a port in `listen` to this machine").
			Hint("use Docker Desktop, or remove the port, or give the server the whole network with --allow-net")}
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self, cageinit.Command, cageinit.Descriptors)
	n, mark := &network{relay: plan.InPlace.Relay}, "MCPCAGE_CAGE="+rand.Text()
	c := &cage{InPlace: *plan.InPlace, allowNet: plan.AllowNet}
	running, ended := context.WithCancel(context.Background())
	return plan.StartInit(ctx, sandbox.RuntimeCommand{
		Cmd: cmd, Transport: cageinit.Descriptors,
		Limit: func() sandbox.AppliedLimits { return sandbox.AppliedLimits{Unenforced: []string{"memory", "pids"}} },
		Amend: func(l *cageinit.Launch) error {
			l.Env, l.Mark = append(l.Env, mark), mark
			if err := c.confine(l, n); err != nil {
				return err
			}
			go func() { // if init is killed, the program still holds its output open, and nobody would close the cage
				_ = process.Wait()
				cageinit.KillMarked(mark)
			}()
			go func() { // a profile can't be changed, so the program must end
				if path := c.awaitUnguarded(running); path != "" {
					fmt.Fprintf(c.Log, "mcpcage ends the server, because %q now needs a guard\n", path)
					_ = cmd.Process.Signal(syscall.SIGTERM)
					cageinit.KillMarked(mark)
				}
			}()
			if len(n.direct) > 0 {
				go func() {
					n.awaitWithdrawal()
					_ = cmd.Process.Signal(syscall.SIGTERM)
				}()
			}
			return nil
		},
		CleanUp: func() {
			ended()
			cageinit.KillMarked(mark)
			n.close()
		},
		Claims: sandbox.Claims{TestFirst: true, Gaps: []string{
			"hidden file sizes and times", "guards on a new secret that has an ordinary name",
			"the end of a process that hides", "a record of each connection to localhost",
		}},
	})
}

// confine has init run the program under its profile.
func (c *cage) confine(l *cageinit.Launch, n *network) error {
	c.dir = grant.ResolveExisting(l.Dir)
	if n.relay != nil && len(l.Args) > 0 {
		rules, _ := n.relay.Rules()
		if err := checkTrust(l.Args[0], rules); err != nil {
			return err
		}
	}
	if err := n.open(l, c.Own); err != nil {
		return err
	}
	c.ports, c.Readable = n.ports(), slices.Concat(c.Readable, systemFiles)
	if err := c.scan(); err != nil {
		return err
	}
	p, err := newProfile(*c)
	if err != nil {
		return err
	}
	file := filepath.Join(c.Own, "profile.sb")
	l.Wrapper = slices.Concat([]string{executable(), "-f", file}, p.arguments(), []string{"--"})
	// sandbox-exec gets the program's variables before it is confined. macOS drops these too, unless SIP is off.
	l.Env = slices.DeleteFunc(l.Env, func(entry string) bool {
		return strings.HasPrefix(entry, "DYLD_") || strings.HasPrefix(entry, "Malloc")
	})
	return os.WriteFile(file, []byte(p.text.String()), 0o600)
}
