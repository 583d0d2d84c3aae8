package supervisor

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// A notice is the kernel's seccomp_notif.
type notice struct {
	id        uint64
	thread, _ uint32
	number    int32
	_         uint32
	address   uint64 // of the instruction after the call
	arguments [6]uint64
}

// A call is a system call that waits for its answer.
type call struct {
	notice
	surroundings

	held   []int // descriptors to close when the handler returns
	waited *file // the new file that this call has last waited for
	waits  int

	// These explain a refusal.
	sought [2]string // the last paths that were looked up, the latest first
	reads  bool      // the call would change no file
	block  Block
}

// surroundings say what a call's paths lead to. They are empty for a cage with namespaces.
type surroundings struct {
	tree        Tree
	ways        ways
	terminals   terminals
	seesNetwork bool
}

func (c *call) int(i int) int { return int(int32(c.arguments[i])) }

func (c *call) mode(i int) uint32 { return uint32(uint16(c.arguments[i])) }

func (c *call) hold(fd int) int {
	c.held = append(c.held, fd)
	return fd
}

func (c *call) closeFiles() {
	for _, fd := range c.held {
		_ = unix.Close(fd)
	}
	c.held = c.held[:0]
}

// proc returns the path of one of the caller's entries in /proc.
func (c *call) proc(entry string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + entry }

// readMemory reads as much as it can, up to the first page that the caller lacks.
func (c *call) readMemory(address uint64, into []byte) (int, error) {
	if usesMemoryFile {
		return c.useMemoryFile(unix.Pread, unix.O_RDONLY, address, into)
	}
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(into)}
	return unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
}

// usesMemoryFile says that process_vm_readv is refused, as it is by the default profile of an older Docker.
var usesMemoryFile bool

func (c *call) useMemoryFile(use func(int, []byte, int64) (int, error), flags int, at uint64, b []byte) (int, error) {
	fd, err := unix.Open(c.proc("mem"), flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, unix.EPERM
	}
	defer func() { _ = unix.Close(fd) }()
	n, err := use(fd, b, int64(at))
	if err != nil {
		return 0, unix.EFAULT
	}
	return n, nil
}

func (c *call) readBytes(address uint64, size int) ([]byte, error) {
	data := make([]byte, size)
	if size == 0 {
		return data, nil
	}
	n, err := c.readMemory(address, data)
	if err == nil && n < size {
		err = unix.EFAULT
	}
	return data, err
}

func (c *call) writeBytes(address uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	if usesMemoryFile {
		_, err := c.useMemoryFile(unix.Pwrite, unix.O_WRONLY, address, data)
		return err
	}
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	remote := unix.RemoteIovec{Base: uintptr(address), Len: len(data)}
	_, err := unix.ProcessVMWritev(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{remote}, 0)
	return err
}

func (c *call) readString(address uint64) (string, error) {
	for _, size := range [...]int{256, unix.PathMax} {
		buffer := make([]byte, size)
		n, err := c.readMemory(address, buffer)
		if err != nil {
			return "", err
		}
		if end := bytes.IndexByte(buffer[:n], 0); end >= 0 {
			return string(buffer[:end]), nil
		}
		if n < size {
			return "", unix.EFAULT
		}
	}
	return "", unix.ENAMETOOLONG
}

// readProc returns the start of one of the caller's files in /proc.
func (c *call) readProc(entry string) ([]byte, error) {
	fd, err := unix.Open(c.proc(entry), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(fd) }()
	text := make([]byte, 4096)
	n, err := unix.Read(fd, text)
	return text[:max(n, 0)], err
}

// statusField returns a number from the text of /proc/PID/status.
func statusField(status []byte, field string, base int) uint64 {
	_, rest, _ := bytes.Cut(status, []byte("\n"+field+":\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	value, _ := strconv.ParseUint(string(digits), base, 64)
	return value
}

func (c *call) process() (int, error) {
	status, err := c.readProc("status")
	return int(statusField(status, "Tgid", 10)), err
}

// takeUmask gives this process the caller's umask. Nothing else here creates files.
func (c *call) takeUmask() error {
	status, err := c.readProc("status")
	if err == nil {
		unix.Umask(int(statusField(status, "Umask", 8)))
	}
	return err
}

// copyDescriptor returns a descriptor for the very file or socket that the caller has open.
func (c *call) copyDescriptor(fd int) (int, error) {
	process, err := unix.PidfdOpen(int(c.thread), 0)
	if err != nil { // the thread is not its process's first
		var pid int
		pid, err = c.process()
		if err == nil {
			process, err = unix.PidfdOpen(pid, 0)
		}
	}
	if err != nil {
		return 0, err
	}
	defer func() { _ = unix.Close(process) }()
	return unix.PidfdGetfd(process, fd, 0)
}
