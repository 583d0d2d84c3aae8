package supervisor

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"

	"golang.org/x/sys/unix"
)

// With no network namespace, an abstract socket would be the host's: any user could connect to it, and it could take
// the name of the desktop's. So the supervisor binds the socket to a file, keeps that open, and deletes it.

// abstractFiles has those files by their abstract names. A file's path is what getsockname shows for its socket.
type abstractFiles map[string]*file

// find takes an abstract name, or the path that stands for one. It returns nil for any other.
func (a abstractFiles) find(name string) *file {
	for abstract, f := range a {
		if name == abstract || name == f.path {
			return f
		}
	}
	return nil
}

// forgetClosed tries each with the wrong type of socket, which its owner doesn't notice.
func (a abstractFiles) forgetClosed() {
	probe, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer func() { _ = unix.Close(probe) }()
	maps.DeleteFunc(a, func(_ string, f *file) bool {
		isClosed := errors.Is(unix.Connect(probe, &unix.SockaddrUnix{Name: f.procPath()}), unix.ECONNREFUSED)
		if isClosed {
			f.close()
		}
		return isClosed
	})
}

// bindAbstract takes "" for a name that the kernel would choose.
func (s *Supervisor) bindAbstract(c *call, sc socketCall, abstract string) error {
	const maxNames = 256
	files, name := s.sockets.abstract, rand.Text()
	if files[abstract] != nil {
		s.sockets.dropAllClosed()
	}
	if files.forgetClosed(); files[abstract] != nil {
		return unix.EADDRINUSE
	} else if len(files) >= maxNames {
		return unix.ENOBUFS
	}
	folder, err := c.at("/dev/shm") // which is always the cage's own
	if err != nil {
		return err
	}
	made := &file{path: folder.procPath() + "/" + name}
	sc.address = unixAddress(made.path)
	unix.Umask(0o077)
	if err := sc.do(unix.SYS_BIND); err != nil {
		return err
	}
	defer func() { _ = unix.Unlinkat(folder.fd, name, 0) }()
	made.fd, err = unix.Openat(folder.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		files[cmp.Or(abstract, made.path)] = made
	}
	return err
}
