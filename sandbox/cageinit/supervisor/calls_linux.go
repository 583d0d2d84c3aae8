package supervisor

import "golang.org/x/sys/unix"

// handlers maps each supervised call to one of a few operations. arm64 lacks the older calls, which have no "at".
var handlers = map[string]handler{
	"open":   func(s *Supervisor, c *call) error { return s.openOrDiscard(c, c.path(0), c.int(1), c.mode(2)) },
	"openat": func(s *Supervisor, c *call) error { return s.openOrDiscard(c, c.pathAt(0), c.int(2), c.mode(3)) },
	"creat": func(s *Supervisor, c *call) error {
		return s.openOrDiscard(c, c.path(0), unix.O_CREAT|unix.O_WRONLY|unix.O_TRUNC, c.mode(1))
	},
	"truncate": func(s *Supervisor, c *call) error { return s.truncate(c, c.path(0), int64(c.arguments[1])) },

	"mkdir":     func(s *Supervisor, c *call) error { return s.makeFolderOrDiscard(c, c.path(0), c.mode(1)) },
	"mkdirat":   func(s *Supervisor, c *call) error { return s.makeFolderOrDiscard(c, c.pathAt(0), c.mode(2)) },
	"mknod":     func(s *Supervisor, c *call) error { return s.makeNode(c, c.path(0), c.mode(1)) },
	"mknodat":   func(s *Supervisor, c *call) error { return s.makeNode(c, c.pathAt(0), c.mode(2)) },
	"symlink":   func(s *Supervisor, c *call) error { return s.symlink(c, c.arguments[0], c.path(1)) },
	"symlinkat": func(s *Supervisor, c *call) error { return s.symlink(c, c.arguments[0], c.pathAt(1)) },
	"link":      func(s *Supervisor, c *call) error { return s.link(c, c.path(0), c.path(1), 0) },
	"linkat":    func(s *Supervisor, c *call) error { return s.link(c, c.pathAt(0), c.pathAt(2), c.int(4)) },
	"unlink":    func(s *Supervisor, c *call) error { return s.remove(c, c.path(0), 0) },
	"rmdir":     func(s *Supervisor, c *call) error { return s.remove(c, c.path(0), unix.AT_REMOVEDIR) },
	"unlinkat":  func(s *Supervisor, c *call) error { return s.remove(c, c.pathAt(0), c.int(2)) },
	"rename":    func(s *Supervisor, c *call) error { return s.rename(c, c.path(0), c.path(1), 0) },
	"renameat":  func(s *Supervisor, c *call) error { return s.rename(c, c.pathAt(0), c.pathAt(2), 0) },
	"renameat2": func(s *Supervisor, c *call) error { return s.rename(c, c.pathAt(0), c.pathAt(2), c.int(4)) },

	"chmod":    func(s *Supervisor, c *call) error { return s.chmod(c, c.path(0), c.mode(1)) },
	"fchmod":   func(s *Supervisor, c *call) error { return s.chmod(c, c.descriptor(), c.mode(1)) },
	"fchmodat": func(s *Supervisor, c *call) error { return s.chmod(c, c.pathAt(0), c.mode(2)) },
	"fchmodat2": func(s *Supervisor, c *call) error {
		return s.chmod(c, c.pathAt(0).with(c.int(3)), c.mode(2))
	},
	"chown":  func(s *Supervisor, c *call) error { return s.chown(c, c.path(0), c.int(1), c.int(2)) },
	"lchown": func(s *Supervisor, c *call) error { return s.chown(c, c.path(0).itself(), c.int(1), c.int(2)) },
	"fchown": func(s *Supervisor, c *call) error { return s.chown(c, c.descriptor(), c.int(1), c.int(2)) },
	"fchownat": func(s *Supervisor, c *call) error {
		return s.chown(c, c.pathAt(0).with(c.int(4)), c.int(2), c.int(3))
	},
	"utime":  func(s *Supervisor, c *call) error { return s.setTimes(c, c.path(0), c.arguments[1], seconds) },
	"utimes": func(s *Supervisor, c *call) error { return s.setTimes(c, c.path(0), c.arguments[1], microseconds) },
	"futimesat": func(s *Supervisor, c *call) error {
		return s.setTimes(c, c.pathOrDescriptor(), c.arguments[2], microseconds)
	},
	"utimensat": func(s *Supervisor, c *call) error {
		return s.setTimes(c, c.pathOrDescriptor().with(c.int(3)), c.arguments[2], nanoseconds)
	},
	"setxattr":     func(s *Supervisor, c *call) error { return s.setAttribute(c, c.path(0)) },
	"lsetxattr":    func(s *Supervisor, c *call) error { return s.setAttribute(c, c.path(0).itself()) },
	"fsetxattr":    func(s *Supervisor, c *call) error { return s.setAttribute(c, c.descriptor()) },
	"removexattr":  func(s *Supervisor, c *call) error { return s.removeAttribute(c, c.path(0)) },
	"lremovexattr": func(s *Supervisor, c *call) error { return s.removeAttribute(c, c.path(0).itself()) },
	"fremovexattr": func(s *Supervisor, c *call) error { return s.removeAttribute(c, c.descriptor()) },

	"fstat":      func(_ *Supervisor, c *call) error { return c.stat(0, c.arguments[1]) },
	"newfstatat": statAt(func(c *call) error { return c.stat(c.arguments[1], c.arguments[2]) }),
	"fstatat":    statAt(func(c *call) error { return c.stat(c.arguments[1], c.arguments[2]) }),
	"statx":      statAt((*call).statx),

	"bind":    (*Supervisor).bind,
	"connect": (*Supervisor).connect,
}

// watchedCalls are stopped only under a [Watch].
var watchedCalls = map[string]handler{
	"stat":       func(s *Supervisor, c *call) error { return s.watchLookup(c, c.path(0)) },
	"lstat":      func(s *Supervisor, c *call) error { return s.watchLookup(c, c.path(0)) },
	"access":     func(s *Supervisor, c *call) error { return s.watchAccess(c, c.path(0), c.mode(1)) },
	"chdir":      func(s *Supervisor, c *call) error { return s.watchLookup(c, c.path(0)) },
	"faccessat":  func(s *Supervisor, c *call) error { return s.watchAccess(c, c.pathAt(0), c.mode(2)) },
	"faccessat2": func(s *Supervisor, c *call) error { return s.watchAccess(c, c.pathAt(0), c.mode(2)) },
	"execve":     (*Supervisor).watchExec,

	"rt_sigaction": (*Supervisor).restartAfterHandler,

	"listen":   (*Supervisor).watchListen,
	"sendto":   func(s *Supervisor, c *call) error { return s.watchDatagram(c, c.arguments[4], c.int(5)) },
	"sendmsg":  (*Supervisor).watchMessage,
	"sendmmsg": (*Supervisor).watchMessage,
}

// statAt tells apart the two reasons for which a stat is stopped: a watch, and the descriptor of a copy.
func statAt(ofCopy func(*call) error) handler {
	return func(s *Supervisor, c *call) error {
		if c.int(0) == unix.AT_FDCWD {
			return s.watchLookup(c, c.pathAt(0))
		}
		return ofCopy(c)
	}
}
