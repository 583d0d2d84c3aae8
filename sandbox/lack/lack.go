// Package lack works out what a caged server is missing, and which grant would supply it.
//
// The supervisor reports each block, but can't see the host. A [Judge] confirms that the server would have fared
// better uncaged, which makes the block a [Lack], and tells a real need from a runtime's probing.
//
// The server chooses what it touches, and so could choose what mcpcage advises. A [Grant] for a model or a form
// therefore names only the project folder, or what a [Text] from someone else names. Only a person at a terminal sees
// the rest. No grant is ever suggested for a sensitive path. [Judge.Discreet], [Judge.Guessing] and [Judge.Blind]
// keep a note from revealing what the host has.
package lack

import (
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// A Lack is a block that the server wouldn't have met without its cage.
type Lack struct {
	Kind supervisor.BlockKind `json:"kind"`
	// Path is the host's, unless Kind is [OwnFiles]. For a port, it is the number.
	Path string `json:"path"`
}

// The kinds that only a judge can tell.
const (
	// OwnFiles is a write to the server's installed code or image, which is no path of the host's.
	OwnFiles supervisor.BlockKind = "own-files"
	// NoBrowser is a search for a browser. Path is the folder of that browser, or "" if the host lacks it too.
	NoBrowser supervisor.BlockKind = "no-browser"
)

// IsPort reports whether the server waits on a port that nobody outside can reach.
func (l Lack) IsPort() bool {
	return l.Kind == supervisor.Listening || l.Kind == supervisor.ListeningAtRandom
}

func (l Lack) isNetwork() bool {
	return l.IsPort() || l.Kind == supervisor.Datagram || l.Kind == supervisor.Lookup
}

func (l Lack) isRead() bool { return l.Kind == supervisor.Missing || l.Kind == supervisor.Listed }

// isWrite includes the use of an own copy, since the server wrote that.
func (l Lack) isWrite() bool {
	return l.Kind == supervisor.Unwritable || l.Kind == supervisor.Private || l.Kind == supervisor.OwnCopy
}

// A Judge answers for one cage. It is safe for concurrent use.
type Judge struct {
	// IgnoresProject says that the server is known to have no use for the project, even if it looks there.
	IgnoresProject bool
	// Secrets names the variables that the server gets besides those of its cage.
	Secrets []string
	// Titles are what the server and its package are called.
	Titles []string
	// IsWithheld, if not nil, names more paths for which no grant is suggested, such as another server's sign-in.
	IsWithheld func(path string) bool

	cage    sandbox.Config
	project string
	working string // where relative paths start
	code    Code
	policy  *grant.Policy
	// sdkServer is readSDKServer, read once.
	sdkServer func() *pythonCode
	// These say how little a note may reveal of the host.
	discreet, guessing, blind bool
}

// Code says where a server's code comes from, which tells what its runtime looks for.
type Code int

// The sources of code.
const (
	Local Code = iota
	Package
	Image
)

// NewJudge returns the judge of a cage. It reads nothing until it is asked.
func NewJudge(c sandbox.Config, code Code) *Judge {
	j := &Judge{cage: c, code: code, policy: grant.NewPolicy(c.Root, c.StateDir, c.CacheDir, false)}
	j.project, j.working = c.Folders()
	j.sdkServer = sync.OnceValue(j.readSDKServer)
	return j
}

// Confirm returns the lack behind a block, if there is one.
func (j *Judge) Confirm(b supervisor.Block) (l Lack, ok bool) {
	l = Lack{b.Kind, b.Name}
	switch {
	case l.isNetwork():
		return l, true
	case b.Kind == supervisor.Program && j.blind:
		return l, j.code != Image
	case b.Kind == supervisor.Program:
		path, found := program.Find(filepath.Base(b.Name))
		if folder := browserFolder(grant.ResolveExisting(path)); folder != "" {
			return Lack{NoBrowser, folder}, j.code != Image
		}
		return Lack{b.Kind, path}, found && j.code != Image
	}
	l.Path = j.hostPath(b.Name)
	switch {
	case j.usesOwnCopy(b, l.Path):
		return Lack{supervisor.OwnCopy, l.Path}, true
	case b.Kind == supervisor.OwnCopy:
		return l, false
	case b.Kind == supervisor.Missing && j.code != Image && isBrowser(l.Path):
		if j.blind || !exists(l.Path) {
			return Lack{Kind: NoBrowser}, true
		}
		return Lack{NoBrowser, browserFolder(l.Path)}, true
	case b.Kind == supervisor.Unwritable && (l.Path == "" || j.code == Image && !j.mayExist(filepath.Dir(l.Path))):
		return Lack{OwnFiles, b.Name}, true
	case l.Path == "":
		return l, false
	case l.isWrite():
		return l, j.mayExist(filepath.Dir(l.Path))
	case b.Kind == supervisor.Listed:
		return l, j.conceals(l.Path) || hasEntries(l.Path)
	case b.Kind == supervisor.Missing:
		return l, j.mayExist(l.Path)
	}
	return l, b.Kind == supervisor.Protected || b.Kind == supervisor.Hidden || b.Kind == supervisor.Socket
}

// hostPath returns the file that a path of the cage would be without a cage, or "" if there is none to look at.
func (j *Judge) hostPath(path string) string {
	if cagepath.Differs && strings.Contains(path, `\`) { // which Windows would read as more than a name
		return ""
	}
	path = filepath.Clean(cagepath.Host(path))
	if grant.Within(path, grant.CageHome) && sandbox.Home() != "" {
		path = sandbox.Home() + strings.TrimPrefix(path, grant.CageHome)
	}
	switch alias := j.cage.RootAlias; {
	case !filepath.IsAbs(path) || len(filepath.VolumeName(path)) > len("C:") || j.isOffLimits(path):
		return ""
	case alias != "" && grant.Within(path, alias):
		return j.cage.Root + strings.TrimPrefix(path, alias)
	}
	return path
}

// Looking a name up in one of these folders can send it over the network, or lead anywhere.
var offLimits = []string{
	grant.CageFolder, "/proc", "/sys", "/dev", "/net", "/Network", "/smb", "/cifs", "/afs", "/cvmfs", "/keybase",
	"/ipfs", "/ipns",
}

// isOffLimits also covers the kept homes, where a server may leave any symlink.
func (j *Judge) isOffLimits(path string) bool {
	holdsIt := func(folder string) bool { return grant.Within(strings.ToLower(path), strings.ToLower(folder)) }
	isUsers := grant.Within(path, j.project) || sandbox.Home() != "" && grant.Within(path, sandbox.Home())
	return !isUsers && slices.ContainsFunc(offLimits, holdsIt) || holdsIt(store.Homes.In(j.cage.StateDir))
}

// IsMet reports whether the cage's grants supply what was lacking.
func (j *Judge) IsMet(l Lack) bool {
	if l.isNetwork() {
		return j.cage.AllowNet || slices.ContainsFunc(j.cage.Listen, func(p lockfile.Port) bool {
			return strconv.Itoa(int(p.Cage)) == l.Path
		})
	}
	if given, lacking := j.countVariables(l); given > 0 && lacking == 0 {
		return true
	}
	path := l.Path
	if !j.blind && path != "" {
		path = grant.ResolveExisting(path)
	}
	granted, writable := j.grantOf(path)
	switch l.Kind {
	case OwnFiles:
		return false
	case supervisor.Unwritable, supervisor.Private:
		return writable
	case supervisor.Protected:
		return writable && granted == path
	case supervisor.Hidden, supervisor.Socket:
		return granted == path
	default:
		return granted != ""
	}
}

// ShowsProject reports whether the server can read the whole project folder.
func (j *Judge) ShowsProject() bool { return j.IsMet(Lack{supervisor.Listed, j.project}) }

// InProject reports whether the lack is that of the project folder itself, for reading. Where that folder is the user's
// home, or above it, its files are not a project's: every program looks for settings there.
func (j *Judge) InProject(l Lack) bool {
	holdsHome := sandbox.Home() != "" && grant.Within(grant.ResolveExisting(sandbox.Home()), j.project)
	return l.isRead() && grant.Within(l.Path, j.project) && (!holdsHome || l.Path == j.project)
}

// Summarize returns one lack for all that the same grant would supply, and drops the name of a file that isn't there.
func (j *Judge) Summarize(l Lack) Lack {
	switch {
	case j.InProject(l) && !j.IsSensitive(l) && !j.isSensitive(j.project, false):
		return Lack{supervisor.Listed, j.project}
	case l.Kind == supervisor.Unwritable && !exists(l.Path) && !j.IsSensitive(l):
		return Lack{l.Kind, filepath.Dir(l.Path)}
	}
	return l
}

// grantOf returns the innermost grant that shows a resolved path, or "".
func (j *Judge) grantOf(path string) (granted string, writable bool) {
	for i, name := range slices.Concat(j.cage.Read, j.cage.Write) {
		resolved := sandbox.Resolve(name, j.cage.Root)
		if grant.Within(path, resolved) && len(resolved) >= len(granted) {
			granted, writable = resolved, i >= len(j.cage.Read)
		}
	}
	return granted, writable
}

// isSensitive reports whether a path holds secrets, or can't be granted without allow_sensitive_mount.
func (j *Judge) isSensitive(spelled string, write bool) bool {
	if spelled == "/tmp" { // every program of the user's keeps files there
		return true
	}
	return slices.ContainsFunc([]string{spelled, grant.ResolveExisting(spelled)}, func(path string) bool {
		return j.hasSecretName(path, isFolder(path)) || j.policy.Check(path, path, write) != nil ||
			j.IsWithheld != nil && j.IsWithheld(path)
	})
}

func (j *Judge) hasSecretName(path string, isFolder bool) bool {
	top := "/"
	if grant.Within(path, j.project) { // a client may keep a checkout in a folder whose name is guarded
		top = j.project
	}
	names := guarded.NewPolicy([]guarded.Grant{{Path: cagepath.Of(top)}}, nil)
	return names.Judge(cagepath.Of(path), isFolder).Rule&(guarded.Secret|guarded.Key|guarded.Settings) != 0
}

func exists(path string) bool {
	_, err := localfs.Stat(path)
	return err == nil
}

func isFolder(path string) bool {
	info, err := localfs.Stat(path)
	return err == nil && info.IsDir()
}

func hasEntries(path string) bool {
	if !isFolder(path) { // opening a FIFO would block
		return false
	}
	folder, err := localfs.Open(path)
	if err != nil {
		return false
	}
	defer folder.Close()
	_, err = folder.Readdirnames(1)
	return err != io.EOF //nolint:errorlint // Readdirnames returns it as it is
}
