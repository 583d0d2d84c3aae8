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

// abstractFiles has those files by their abstract names.
type abstractFiles map[string]*file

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
	abstract = cmp.Or(abstract, "\x00"+name)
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
	sc.address = unixAddress(folder.procPath() + "/" + name)
	unix.Umask(0o077)
	if err := sc.do(unix.SYS_BIND); err != nil {
		return err
	}
	defer func() { _ = unix.Unlinkat(folder.fd, name, 0) }()
	fd, err := unix.Openat(folder.fd, name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err == nil {
		files[abstract] = &file{fd: fd}
		s.sockets.noteName(sc, abstract)
	}
	return err
}
