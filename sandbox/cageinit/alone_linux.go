package cageinit

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// withoutSupervisor reports why the supervisor can't run. A cage with no namespaces has nothing to fall back to.
func withoutSupervisor(launch Launch, err error) Report {
	if launch.Supervisor.NoNamespaces {
		return Report{Failure: "the supervisor can't run here: " + err.Error(), BadCage: true}
	}
	return Report{Failure: err.Error(), NoSupervisor: true}
}

// locateInTree gives the launch the host's paths, if its cage has no mounts.
func locateInTree(launch *Launch) error {
	if launch.Supervisor == nil || launch.Supervisor.Tree == nil || len(launch.Args) == 0 {
		return nil
	}
	var search string
	for _, entry := range launch.Env {
		if folders, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			search = folders
		}
	}
	start, err := launch.Supervisor.Tree.Locate(launch.Dir, launch.Args, search)
	launch.Dir, launch.Args, launch.file = start.Dir, start.Args, start.Program
	return err
}

// applyLandlockAlone restricts the calling thread in a cage with no namespaces. The supervisor opens every file and
// folder for the program, and makes its connections, so the only right that is left is to run what the cage shows.
func applyLandlockAlone(launch Launch) error {
	c := launch.Supervisor
	attributes := ll.RulesetAttr{HandledAccessFS: ll.AccessFSTruncate<<1 - 1}
	if c.LandlockABI >= 6 {
		attributes.Scoped = ll.ScopeAbstractUnixSocket | ll.ScopeSignal
	}
	if c.LandlockABI >= 9 {
		attributes.HandledAccessFS |= ll.AccessFSResolveUnix
	}
	if !c.SharedNetwork {
		attributes.HandledAccessNet = ll.AccessNetBindTCP | ll.AccessNetConnectTCP
	}
	if !c.SharedNetwork && c.LandlockABI >= 10 {
		attributes.HandledAccessNet |= ll.AccessNetBindUDP | ll.AccessNetConnectSendUDP
	}
	ruleset, err := ll.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(ruleset) }()

	for _, point := range slices.Concat(launch.Readable, launch.Writable, []string{"/dev/shm"}) {
		source, isMount := c.Tree[point]
		if !isMount || point == "/" || point == "/proc" {
			continue
		}
		if source != point && c.Tree.Host(source) == source { // it gets its rules there, which leave out what is hidden
			continue
		}
		var covered []string // what the host has where the cage shows something else
		for inner, shown := range c.Tree {
			isCovered := inner != point && guarded.Within(inner, point) && shown != inner && source == point
			if isCovered && !c.Tree.ShowsFile(inner) { // as it does the browser behind its stand-in
				covered = append(covered, guarded.Spelling(inner))
			}
		}
		err = errors.Join(err, allowRunning(ruleset, source, covered))
	}
	if err != nil {
		return err
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}

// allowRunning lets the programs below a path run. A right holds for all that is below its rule, so a folder above one
// that is covered, such as a home below /usr/share, gets none, and each of its other entries gets one.
func allowRunning(ruleset int, name string, covered []string) error {
	spelling := guarded.Spelling(name) // a listing may have it in another case than the cage's table
	if slices.Contains(covered, spelling) {
		return nil
	}
	if slices.ContainsFunc(covered, func(inner string) bool { return guarded.Within(inner, spelling) }) {
		entries, _ := os.ReadDir(name) // what can't be listed doesn't run
		var err error
		for _, entry := range entries {
			if entry.IsDir() || entry.Type().IsRegular() {
				err = errors.Join(err, allowRunning(ruleset, path.Join(name, entry.Name()), covered))
			}
		}
		return err
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, name,
		&unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil // it has gone or become a link, and so gets no rule
	}
	defer func() { _ = unix.Close(fd) }()
	rule := &ll.PathBeneathAttr{AllowedAccess: ll.AccessFSExecute | ll.AccessFSReadFile, ParentFd: fd}
	return ll.LandlockAddPathBeneathRule(ruleset, rule, 0)
}
