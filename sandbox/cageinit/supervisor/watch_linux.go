package supervisor

import (
	"encoding/binary"
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// Each report waits for mcpcage. A program that causes more than this runs on at full speed, unreported.
// Private writes are mostly a program's ordinary work, so they have a smaller share of their own. So have reads of
// its home.
const (
	reportBurst, reportsPerSecond  = 1000, 100
	privateBurst, privatePerSecond = 100, 10
)

// Runtimes search these folders by the thousand, and every program or git command tries these files. No grant would
// help them.
var (
	searchedPaths = []string{
		"/proc", "/sys", "/dev", "/lib", "/lib64", "/usr/lib", "/usr/local/lib", "/usr/share", "/etc/ld.so.preload",
		"/etc/locale.alias", "/etc/gitattributes", "/mcpcage/home/.gitconfig", "/mcpcage/home/.config/git",
	}
	searchedNames = []string{"/node_modules/", "/site-packages/"}
)

// A watcher finds out what the cage's programs lack. It decides nothing: the calls that are stopped only for its sake
// are allowed with any arguments, so the kernel goes on with them.
type watcher struct {
	*Watch                      // nil if nobody listens
	pace, privatePace, copyPace *rate.Limiter
	ports                       ports
	// stacks has the limits to give back to the processes that are starting git.
	stacks map[uint32]unix.Rlimit
	logs   map[string]logUse
}

func newWatcher(w *Watch) watcher {
	return watcher{
		Watch: w, ports: ports{listeners: map[uint16]*listener{}}, stacks: map[uint32]unix.Rlimit{},
		pace: rate.NewLimiter(reportsPerSecond, reportBurst), privatePace: rate.NewLimiter(privatePerSecond, privateBurst),
		copyPace: rate.NewLimiter(privatePerSecond, privateBurst), logs: map[string]logUse{},
	}
}

// isNoise reports whether a block is a part of a runtime's search for code. A refused write there is the server's.
func (b Block) isNoise() bool {
	isSearch := func(name string) bool { return strings.Contains(b.Name, name) }
	return b.Kind != Browser && b.Kind != Unbuilt && (isSearch("/__pycache__") ||
		b.Kind != Unwritable && slices.ContainsFunc(searchedNames, isSearch))
}

// reporting returns a call's outcome, which comes after the report of its block if it has one. Other calls don't wait
// for that report, since a signal can interrupt them until they are received.
func (w *watcher) reporting(c *call, outcome error) error {
	pace := w.pace
	switch c.block.Kind {
	case Private:
		pace = w.privatePace
	case OwnCopy:
		pace = w.copyPace
	default:
	}
	if c.block.Kind == "" || w.Watch == nil || c.block.isNoise() || !pace.Allow() {
		return outcome
	}
	return later(func() error {
		w.Report(c.block)
		return outcome
	})
}

// areaOf is judge without the names, which need a scan.
func (p *policy) areaOf(name string) *Area {
	for i := range p.areas {
		if guarded.Within(name, p.areas[i].Path) {
			return &p.areas[i]
		}
	}
	return nil
}

// mayLack reports whether the host could have a file at this path that the cage doesn't show.
func (s *Supervisor) mayLack(name string) bool {
	if a := s.areaOf(name); a != nil && a.Complete {
		return false
	}
	return !slices.ContainsFunc(searchedPaths, func(searched string) bool { return guarded.Within(name, searched) })
}

// watchedPath returns the clean, absolute path that a call names, or "" if the call is of no interest.
func (s *Supervisor) watchedPath(c *call, r reference) string {
	text, _ := c.readString(r.address)
	if text != "" && text[0] != '/' {
		start, err := c.startFolder(r.folder)
		if err != nil {
			return ""
		}
		text = start + "/" + text
	}
	if text == "" {
		return ""
	}
	return path.Clean(text)
}

// watchLookup takes a call that asks whether a file exists. Many programs open nothing after a no.
func (s *Supervisor) watchLookup(c *call, r reference) error {
	s.noteLookup(c, s.watchedPath(c, r))
	return errHarmless
}

func (s *Supervisor) noteLookup(c *call, name string) {
	switch {
	case name == "":
	case slices.Contains(s.watcher.Programs, path.Dir(name)):
		program := path.Base(name)
		hasIt := func(folder string) bool { return !s.lacks(folder + "/" + program) }
		if s.lacks(name) && !slices.ContainsFunc(s.watcher.Programs, hasIt) {
			c.block = Block{Kind: Program, Name: program}
		}
	case strings.HasSuffix(name, ".node") && isInPackage(name):
		// Node also tries that ending on its way to a folder's index.js.
		if s.lacks(name) && s.lacks(strings.TrimSuffix(name, ".node")) {
			c.block = Block{Kind: Unbuilt, Name: name}
		}
	case s.mayLack(name) && s.lacks(name):
		c.block = Block{Kind: Missing, Name: name}
	}
}

// isInPackage reports whether a path is in an npm package's folder, and not just in a search for such a folder.
func isInPackage(name string) bool {
	const modules = "/node_modules/"
	i := strings.LastIndex(name, modules)
	return i >= 0 && strings.Contains(name[i+len(modules):], "/") && !strings.HasPrefix(name[i+len(modules):], ".bin/")
}

// watchListing takes a call that opens a folder.
func (s *Supervisor) watchListing(c *call, r reference) error {
	switch name := s.watchedPath(c, r); {
	case name == "" || !s.mayLack(name):
	case s.lacks(name):
		c.block = Block{Kind: Missing, Name: name}
	default:
		if a := s.areaOf(name); a == nil || !a.Writable { // and not one of the cage's own folders
			c.block = Block{Kind: Listed, Name: name}
		}
	}
	return errHarmless
}

// watchExec notices xdg-open by its name alone, since packages bring copies of their own.
func (s *Supervisor) watchExec(c *call) error {
	name := s.watchedPath(c, c.path(0))
	s.markGit(c, name)
	if path.Base(name) != "xdg-open" {
		s.noteLookup(c, name)
		if c.block.Kind != Program && isInPackage(name) && s.lacks(name) {
			c.block = Block{Kind: Unbuilt, Name: name}
		}
		return errHarmless
	}
	const pointerSize = 8
	pointer, err := c.readBytes(c.arguments[1]+pointerSize, pointerSize)
	if err != nil || s.lacks(name) { // the search of PATH goes on
		return errHarmless
	}
	if address, _ := c.readString(binary.NativeEndian.Uint64(pointer)); address != "" {
		c.block = Block{Kind: Browser, Name: address}
	}
	return errHarmless
}

// mayBeCopy reports whether a path is in the cage's home, but not in the cache, which programs read all the time.
func mayBeCopy(name string) bool {
	return guarded.Within(name, "/mcpcage/home") && !guarded.Within(name, "/mcpcage/home/.cache")
}

// noteOutcome finds the block behind the outcome of a call that the supervisor has judged.
func (s *Supervisor) noteOutcome(c *call, outcome error) {
	if s.watcher.Watch == nil || c.sought[0] == "" {
		return
	}
	if _, isOpen := errors.AsType[opened](outcome); isOpen || outcome == nil {
		if !c.reads && s.mayLack(c.sought[0]) {
			c.block = Block{Kind: Private, Name: c.sought[0]}
		} else if c.reads && c.block.Kind == "" && mayBeCopy(c.sought[0]) && s.mayLack(c.sought[0]) {
			c.block = Block{Kind: OwnCopy, Name: c.sought[0]}
		}
		return
	}
	switch errno, _ := errors.AsType[unix.Errno](outcome); errno {
	case unix.ENOENT, unix.EROFS, unix.EACCES:
		for _, name := range c.sought {
			if name != "" && c.block.Kind == "" {
				c.block = s.blockAt(path.Clean(name), errno, c.reads)
			}
		}
	default:
	}
}

func (s *Supervisor) blockAt(name string, errno unix.Errno, reads bool) Block {
	if errno == unix.ENOENT {
		a := s.areaOf(name)
		switch {
		case !s.mayLack(name) || !s.lacks(name):
			return Block{}
		case !reads && (a == nil || !a.Writable) && s.lacks(path.Dir(name)):
			return Block{Kind: Unwritable, Name: name}
		}
		return Block{Kind: Missing, Name: name}
	}
	v := s.judge(name, false)
	switch {
	case errno == unix.EROFS && errors.Is(v.checkChange(), unix.EROFS):
		if v.host != "" {
			name = v.host
		}
		return Block{Kind: Unwritable, Name: name}
	case errno == unix.EROFS || v.host == "":
	case reads && v.Rule&guarded.Hides != 0:
		return Block{Kind: Hidden, Name: v.host}
	case !reads && (v.Locked() || v.Rule&guarded.Hides != 0):
		return Block{Kind: Protected, Name: v.host}
	}
	return Block{}
}
