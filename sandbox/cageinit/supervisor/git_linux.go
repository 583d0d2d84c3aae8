package supervisor

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// gitViews keeps git in the cage from taking the stand-in of a hidden file for a change to that file.
//
// Git reads an index in which the hidden files are marked "assume unchanged". A file that the user has really changed
// is marked only for add -u, commit -a and the like, which then pass over it, so status and diff tell the truth. The
// marks are taken out again when git saves the index. A program that stores a stand-in all the same, as git add does
// for a new file, is refused the name of that object.
type gitViews struct {
	indexes map[string]*knownIndex // by the host's path
	objects map[string]bool        // the ids of the stand-ins that have been read
}

type knownIndex struct {
	identity identity
	changed  unix.StatxTimestamp
	guarded  map[string]bool   // the tracked files that may need a mark
	marks    map[string]uint32 // for each of them, the marks that are not the user's
}

const maxIndex = 512 << 20

func isGitIndex(v verdict) bool {
	return v.Rule&guarded.Repository != 0 && strings.HasSuffix(v.host, "/index")
}

// openGitIndex returns nil if git may read the index as it is.
func (s *Supervisor) openGitIndex(c *call, f *file, v verdict, flags int) error {
	worktree, isLinked := s.found.Worktrees[path.Dir(v.host)]
	if !isLinked {
		worktree = path.Dir(path.Dir(v.host))
	}
	if s.git.indexes == nil {
		s.git.indexes = map[string]*knownIndex{}
	}
	known := s.git.indexes[v.host]
	if known == nil {
		known = &knownIndex{marks: map[string]uint32{}}
		s.git.indexes[v.host] = known
	}
	var index []byte
	if known.identity != f.identity() || known.changed != f.stat.Ctime {
		index, _ = f.content(maxIndex)
		known.identity, known.changed = f.identity(), f.stat.Ctime
		known.guarded = s.guardedAmong(worktree, trackedNames(index), v.checkChange() == nil)
	}
	if len(known.guarded) == 0 {
		return nil
	}
	if index == nil {
		index, _ = f.content(maxIndex)
	}
	usable := uint32(assumeUnchanged | skipWorktree)
	if unix.Access(s.locate(path.Dir(v.host))+"/info/sparse-checkout", unix.F_OK) == nil {
		usable = assumeUnchanged // git itself sets and clears the other mark
	}
	edited := editIndex(index, func(e *indexEntry) uint32 {
		if !known.guarded[string(e.name)] {
			return 0
		}
		known.marks[string(e.name)] = usable &^ e.flags
		if e.flags&assumeUnchanged != 0 {
			return 0
		}
		if marks := s.marksFor(c, worktree+"/"+string(e.name), e); marks&^usable == 0 {
			return marks &^ e.flags
		}
		return 0
	})
	if edited == nil {
		return nil
	}
	return s.openCopy(c, f, edited, flags)
}

// guardedAmong returns the tracked files that may need a mark. Git waits meanwhile, so its processor takes half.
func (s *Supervisor) guardedAmong(worktree string, names []string, isWritable bool) map[string]bool {
	pick := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool {
			v := s.found.Judge(worktree+"/"+name, false)
			return v.Rule&guarded.Hides&^guarded.Sample == 0 && (!v.Locked() || !isWritable)
		})
	}
	half, other := len(names)/2, make(chan []string)
	go func() { other <- pick(names[half:]) }()
	found := map[string]bool{}
	for _, name := range slices.Concat(pick(names[:half]), <-other) {
		found[name] = true
	}
	return found
}

// The commands that may write every tracked file anew, even a file that is assumed to be unchanged. They pass over
// one that is marked "skip worktree" too. Others don't get that mark, which some libraries can't read.
var rewritingCommands = []string{"restore", "checkout", "switch", "rebase", "read-tree"}

// marksFor marks a hidden file, and a protected one that git takes for unchanged and so would replace.
func (s *Supervisor) marksFor(c *call, host string, e *indexEntry) uint32 {
	f, err := c.at(s.inCage(host))
	if err != nil || !f.exists() {
		return 0
	}
	v := s.found.Judge(host, false)
	isHidden := f.hides(v.Rule)
	if !isHidden && (!v.Locked() || !e.hasModeOf(f)) {
		return 0
	}
	command, arguments := c.gitCommand()
	namesIt := slices.ContainsFunc(arguments, func(word string) bool {
		folder, _, isBelow := strings.Cut(host, "/"+path.Base(word)+"/")
		return path.Base(word) == path.Base(host) || isBelow && s.found.Judge(folder+"/"+path.Base(word), true).Locked()
	})
	rewrites := slices.Contains(rewritingCommands, command) || command == "reset" && slices.Contains(arguments, "--hard")
	switch isUnchanged := e.describes(f) || e.holds(f); {
	case isUnchanged && rewrites && namesIt: // git would deny that a skipped file exists
		return 0
	case isUnchanged && rewrites:
		return assumeUnchanged | skipWorktree
	case isUnchanged, isHidden && !namesIt && slices.Contains([]string{"add", "stage", "commit"}, command):
		return assumeUnchanged
	}
	return 0
}

// gitCommand reads the caller's arguments as git's. Only what the caller sees depends on them: it can neither store a
// stand-in nor change a guarded file.
func (c *call) gitCommand() (command string, arguments []string) {
	line, _ := c.readProc("cmdline")
	return splitGitArguments(strings.Split(string(line), "\x00")[1:])
}

func splitGitArguments(words []string) (command string, arguments []string) {
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-c" || word == "-C" || word == "--git-dir" || word == "--work-tree":
			i++
		case !strings.HasPrefix(word, "-"):
			return word, words[i+1:]
		}
	}
	return "", nil
}

func (s *Supervisor) isHidden(c *call, host string) bool {
	f, err := c.at(s.inCage(host))
	return err == nil && f.hides(s.found.Judge(host, false).Rule)
}

// restoreIndex takes the supervisor's marks out of a file that is about to become the index.
func (g *gitViews) restoreIndex(f *file, host string) error {
	known := g.indexes[host]
	if known == nil || len(known.marks) == 0 {
		return nil
	}
	index, err := f.content(maxIndex)
	if err != nil {
		return err
	}
	restored := editIndex(index, func(e *indexEntry) uint32 { return known.marks[string(e.name)] & e.flags })
	if restored == nil {
		return nil
	}
	return os.WriteFile(f.procPath(), restored, 0)
}

// noteStandIn remembers a stand-in's ids. Git reads only as many bytes as stat gave for the real file.
func (g *gitViews) noteStandIn(view []byte, realSize int) {
	if g.objects == nil {
		g.objects = map[string]bool{}
	}
	for _, data := range [][]byte{view, view[:min(realSize, len(view))]} {
		for _, id := range blobIDs(data) {
			g.objects["/objects/"+id[:2]+"/"+id[2:]] = true
		}
	}
}

func (g *gitViews) isStandInObject(v verdict) bool {
	i := strings.LastIndex(v.host, "/objects/")
	return i >= 0 && g.objects[v.host[i:]]
}
