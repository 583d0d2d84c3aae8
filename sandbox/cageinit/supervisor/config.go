// Package supervisor decides, at each lookup, what a cage's programs may do with a file or a socket.
//
// A seccomp filter stops every call that opens or changes a file by name, changes its mode, owner, times or
// attributes, or binds or connects a socket. The supervisor, which runs in the cage's process 1, copies the
// arguments, resolves the path, judges the real name, and then makes the call itself. For an open, it hands over the
// descriptor. It never tells the kernel to go on with such a call, so a thread that changes the path in
// memory, or a symlink on disk, gains nothing.
//
// Listing a folder, stat and exec show no file's content, so they are never refused. Some are stopped all the same,
// only to tell mcpcage what the program lacks; see [Watch].
// In a cage with no namespaces, the supervisor answers those too; see [Tree].
// Landlock, where the kernel has it, takes every right to write from the programs as a second barrier.
package supervisor

import (
	"net/netip"
	"os"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// Config describes the files of a cage.
type Config struct {
	Areas  []Area
	Grants []guarded.Grant
	// Paths are those of the host that are guarded whatever their names.
	Paths map[string]guarded.Rule
	// SharedNetwork says that the cage has the host's network, and so would reach its abstract sockets.
	SharedNetwork bool
	// NoNamespaces says that the cage shares the host's mounts, processes and network, so that only the supervisor and
	// Landlock keep it from them. SharedNetwork then says whether the program may use that network.
	NoNamespaces bool
	// LandlockABI is the version of Landlock that such a cage relies on. Tests make it lower than the kernel's.
	LandlockABI int
	// Tree stands in for the mounts of such a cage.
	Tree Tree `json:",omitempty"`
	// Records is a folder in no area, or "". Cages that write to the same grants note there which temporary files
	// are theirs and not the user's.
	Records string
	// Watch is nil if no block is to be reported.
	Watch *Watch
	// Bound, if not nil, is told of each TCP port that a program binds, before the call returns. It may block.
	Bound func(port uint16) `json:"-"`
	// Outside is all that a cage with no namespaces reaches beyond its own loopback. It may be nil.
	Outside Outside `json:"-"`
}

// Outside is the way to the relay, for a cage whose network the supervisor imitates. Its methods may block.
type Outside interface {
	// Answer returns the answer to a DNS query, or nil.
	Answer(query []byte) []byte
	// Connect returns what takes over a TCP connection, or nil if the connection is refused. A marked socket starts
	// with a byte that is not the program's, and that a peek skips.
	Connect(to netip.AddrPort) (take func(socket *os.File, isMarked bool))
	// Reach is told how to get to the cage's own ports, before any is bound. dial returns nil if it fails.
	Reach(dial func(port uint16) *os.File, listens func(port uint16) bool)
}

// An Area is a file or folder in the cage. What lies in no area can't be opened.
type Area struct {
	Path     string
	Writable bool
	// Source is the host's path of an area that shows a grant. It is "" for the cage's own areas.
	Source string
	IsFile bool
	// Temporary says that it is the run's temporary folder, where no file of the user's can be.
	Temporary bool
	// Complete says that it shows a whole folder of the host, so that a file which is missing there is no block.
	Complete bool
	// OnlyData says that it is a folder of an installed package, to which nothing that [MayBeCode] can be added.
	// Pinned has the names that the package has there.
	OnlyData bool     `json:",omitempty"`
	Pinned   []string `json:",omitempty"`
}

// A Route says where a TCP connection should go in place of where it is meant to. It may block.
type Route func(to netip.AddrPort) (via netip.AddrPort, refused bool)
