package supervisor

import (
	"slices"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Without a read-only mount, a descriptor that is open for reading is enough to set a file's flags, version or
// encryption, and each file system has requests of its own. No version of Landlock helps, since it governs only the
// devices that the program itself has opened. So a cage with a [Tree] gets only the requests that are listed here.

// Those that package unix lacks have the same numbers on amd64 and arm64.
const (
	fionbio, fionclex, fioclex, fioasync, fioqsize = 0x5421, 0x5450, 0x5451, 0x5452, 0x5460
	blockSize, mapExtents, getAttributes           = 2, 0xc020660b, 0x801c581f // FIGETBSZ, FS_IOC_FIEMAP and _FSGETXATTR
)

var allowedIoctls = []uint32{
	// Any descriptor. TIOCINQ is FIONREAD.
	fionbio, fionclex, fioclex, fioasync, unix.TIOCINQ, unix.TIOCOUTQ,
	// Terminals, which are all the cage's own.
	unix.TCGETS, unix.TCSETS, unix.TCSETSW, unix.TCSETSF, unix.TCGETS2, unix.TCSETS2, unix.TCSETSW2, unix.TCSETSF2,
	unix.TCGETA, unix.TCSETA, unix.TCSETAW, unix.TCSETAF, unix.TCSBRK, unix.TCSBRKP, unix.TCXONC, unix.TCFLSH,
	unix.TIOCGWINSZ, unix.TIOCSWINSZ, unix.TIOCGPGRP, unix.TIOCSPGRP, unix.TIOCGSID, unix.TIOCSCTTY, unix.TIOCNOTTY,
	unix.TIOCEXCL, unix.TIOCNXCL, unix.TIOCGETD, unix.TIOCPKT, unix.TIOCGPKT, unix.TIOCSIG,
	unix.TIOCGPTN, unix.TIOCSPTLCK, unix.TIOCGPTLCK, unix.TIOCGPTPEER,
	// Files. A clone changes only a file that is open for writing.
	fioqsize, blockSize, mapExtents, getAttributes, unix.FS_IOC_GETFLAGS, unix.FICLONE, unix.FICLONERANGE,
	unix.RNDGETENTCNT,
	// Init's own, in Attach.
	unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS,
}

// onlyAllowedIoctls comes after the rules of addIsolation, which take the requests of sockets that need a look.
// The others of those two families need a capability to change anything.
func onlyAllowedIoctls() instructions {
	return slices.Concat(
		instructions{argument(1)}, ifAny(allow, allowedIoctls...),
		instructions{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: ^uint32(0xff)}}, ifAny(allow, ofDevice, ofWireless),
		instructions{fail(unix.ENOTTY)})
}
