package landlock

import (
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// enclose puts the calling thread, and so init, in a Landlock domain that takes away no right to any file. No process
// may trace one outside its domain, or use its memory or descriptors. The supervisor does all that to its callers, by
// their numbers, and a caller that is killed may leave its number to one of the user's processes.
func enclose() error {
	ruleset, err := ll.LandlockCreateRuleset(&ll.RulesetAttr{HandledAccessFS: ll.AccessFSRefer}, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(ruleset) }()
	root, err := unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer func() { _ = unix.Close(root) }()
	everywhere := &ll.PathBeneathAttr{AllowedAccess: ll.AccessFSRefer, ParentFd: root}
	if err := ll.LandlockAddPathBeneathRule(ruleset, everywhere, 0); err != nil {
		return err
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}
