package supervisor

// A Block is something that a program asked for and didn't get. The program chose its text.
//
// The supervisor can't see the host, so a block may concern a file that exists nowhere.
type Block struct {
	Kind BlockKind
	// Name is an absolute path, unless the kind says otherwise. A path in a grant is spelled as on the host.
	Name string
	// Withdrawn says that an earlier block with this kind and name no longer holds.
	Withdrawn bool `json:",omitempty"`
	// OnlyAsked says that the program asked whether it could write, and may have no need to.
	OnlyAsked bool `json:",omitempty"`
}

// A BlockKind says what became of a request.
type BlockKind string

// The kinds of block.
const (
	// Missing means that the cage has no such file.
	Missing BlockKind = "missing"
	// Listed means that the program listed a folder which no grant shows, and which so looks empty.
	Listed BlockKind = "listed"
	// Unwritable means that the program tried to create or change a file outside the writable places.
	Unwritable BlockKind = "unwritable"
	// Private means that it wrote in the cage's own /tmp or home. That worked, but the host has no such file.
	Private BlockKind = "private"
	// OwnCopy means that it read a file in the cage's own home. The user's home may have another by that name.
	OwnCopy BlockKind = "own-copy"
	// Protected means that it tried to change a guarded file in a writable grant.
	Protected BlockKind = "protected"
	// Hidden means that it read a stand-in for a secret file, or was refused the file.
	Hidden BlockKind = "hidden"
	// Socket means that it tried to connect to a socket in a granted folder.
	Socket BlockKind = "socket"
	// Program means that no folder on PATH has the program. Name has no slash.
	Program BlockKind = "program"
	// Unbuilt means that an npm package has no such addon or program, which its install script might have made.
	Unbuilt BlockKind = "unbuilt"
	// Browser means that it ran xdg-open. Name is the argument.
	Browser BlockKind = "browser"
	// Listening means that it waits for connections on a TCP port. Name is the number.
	Listening BlockKind = "listening"
	// ListeningAtRandom is the same for a port that the kernel chose, and so is another at each start.
	ListeningAtRandom BlockKind = "random-port"
	// Datagram means that it sent UDP to another host, or asked DNS for more than an address. There is no Name.
	Datagram BlockKind = "datagram"
	// Lookup means that it asked for the address of the host Name, and got one of the cage's.
	Lookup BlockKind = "lookup"
)

// Watch tells the supervisor which blocks to look for.
type Watch struct {
	// Listings says to stop even git when it opens a folder, and other programs at each lstat. That is too slow for a
	// cage that shows a whole project.
	Listings bool
	// Walks says to stop git's lstat too, which a walk of a tree starts with. That is too slow in any grant.
	Walks bool
	// Programs are the folders on PATH.
	Programs []string
	// Report is called before the program's system call returns, so it precedes whatever the program says next.
	// It must be safe for concurrent use.
	Report func(Block) `json:"-"`
}
