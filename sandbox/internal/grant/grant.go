// Package grant decides which of the host's files a cage shows, and how.
package grant

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// SystemFolders are the system's program folders, which every cage shows. The
// rest of /usr stays out: it can hold projects (/usr/src) and tokens (/usr/etc/npmrc).
var SystemFolders = []string{
	"/bin", "/sbin", "/lib", "/lib32", "/lib64",
	"/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/share",
	"/usr/local/bin", "/usr/local/sbin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec", "/usr/local/share",
}

// Access says how a mount shows its path.
type Access int

// The kinds of access. Where two mounts have one path, the later kind wins.
const (
	ReadOnly Access = iota
	Writable
	Hidden // an empty, read-only stand-in
)

// A Mount is a file or folder in the cage.
type Mount struct {
	Path   string // in the cage
	Source string // on the host, with no links in it
	Access Access
	IsDir  bool
	// Programs says that it shows a part of the server's program or interpreter, which the entry doesn't grant.
	Programs bool
	// Git says that it is a git folder of a linked worktree.
	Git guarded.GitPart
	// Text is what a hidden file holds in place of its content.
	Text string
}

// A Policy checks grants against what is sensitive on this machine.
type Policy struct {
	root           string
	allowSensitive bool
	places         func() []place // found only if there is a grant to check
}

// NewPolicy returns the policy for the project folder root.
func NewPolicy(root, stateDir, cacheDir string, allowSensitive bool) *Policy {
	return &Policy{root, allowSensitive, sync.OnceValue(func() []place { return sensitivePlaces(stateDir, cacheDir) })}
}

// Check refuses a resolved path that is sensitive and not allowed. Its message calls the path name.
func (p *Policy) Check(name, path string, write bool) error {
	if path == filepath.Dir(path) {
		return problem.New("%q can't be granted: it is the whole disk", name).
			Hint("grant the folders that the server needs")
	}
	if err := checkSpelling(name, path); err != nil {
		return err
	}
	for _, sensitive := range slices.Concat(p.places(), placesByName(path), p.commandPlaces(path, write)) {
		relation := sensitive.relation(path, write)
		forbidden := sensitive.danger == never && relation != contains
		if relation == unrelated || p.allowSensitive && !forbidden {
			continue
		}
		refusal := problem.New("refusing to grant %q: it %s %s (%s)", name, relation, sensitive.what, sensitive.path)
		if forbidden {
			return refusal.Hint("this can never be granted; choose another folder")
		}
		remedy := "grant a smaller folder, with only what the server needs"
		if relation != contains {
			remedy = "keep the server's files somewhere else, and grant that folder"
		}
		return refusal.Hint("%s", remedy).
			Hint("if you do mean it, add --allow-sensitive-mount (allow_sensitive_mount = true in mcp.lock)")
	}
	return nil
}

// ErrMissing marks the error of a grant that would be allowed, but doesn't exist.
var ErrMissing = errors.New("the grant doesn't exist")

// Resolve checks a grant as mcp.lock spells it, and returns its mounts: one at
// the resolved path, and one more where links make the spelled path another.
func (p *Policy) Resolve(name string, write bool) ([]Mount, error) {
	spelled := Absolute(name, p.root)
	if err := checkSpelling(name, spelled); err != nil { // before a look-up could reach another machine
		return nil, err
	}
	path := ResolveExisting(spelled)
	if err := p.Check(name, path, write); err != nil {
		return nil, err
	}
	info, err := localfs.Lstat(path)
	// Git keeps no empty folder, so a fresh clone lacks the one for a server's output.
	isFolder := strings.HasSuffix(name, "/") || !strings.Contains(filepath.Base(path), ".")
	if errors.Is(err, fs.ErrNotExist) && write && Within(path, p.root) && isFolder {
		err = os.MkdirAll(path, 0o777)
		if err == nil {
			info, err = localfs.Lstat(path)
		}
	}
	switch {
	case errors.Is(err, fs.ErrNotExist) || err == nil && info.Mode()&fs.ModeSymlink != 0:
		return nil, problem.New("the grant %q doesn't exist (%s)", name, path).Kind(ErrMissing).
			Hint("create it, or correct the path; in mcp.lock, a relative path starts at the project folder").
			Hint("for a write grant in the project folder, end the path with / to create the folder")
	case err != nil:
		return nil, problem.New("the grant %q can't be opened: %v", name, err).Hint("check its path and permissions")
	case info.Mode()&fs.ModeDevice != 0:
		return nil, problem.New("the grant %q is a device", name).Hint("only folders, files and sockets can be granted")
	}

	m := Mount{Path: path, Source: path, IsDir: info.IsDir()}
	if write {
		m.Access = Writable
	}
	mounts := []Mount{m}
	if alias := filepath.Clean(spelled); alias != path && ResolveExisting(alias) == path {
		m.Path = alias
		mounts = append(mounts, m)
	}
	return mounts, nil
}

// ResolveProgram is like Resolve for a part of the program that the cage runs.
// That it is on PATH is no reason to refuse it.
func (p *Policy) ResolveProgram(path string) ([]Mount, error) {
	relaxed := *p
	relaxed.places = func() []place {
		return slices.DeleteFunc(slices.Clone(p.places()), func(s place) bool { return s.danger == runnable })
	}
	mounts, err := relaxed.Resolve(path, false)
	for i := range mounts {
		mounts[i].Programs = true
	}
	return mounts, err
}

// ByPath orders mounts so that a folder comes before what is mounted in it.
func ByPath(a, b Mount) int { return strings.Compare(a.Path, b.Path) }

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(path, dir string) bool {
	dir = filepath.ToSlash(dir)
	rest, ok := strings.CutPrefix(filepath.ToSlash(path), dir)
	return ok && (rest == "" || rest[0] == '/' || strings.HasSuffix(dir, "/"))
}

// withinFold ignores case, as some file systems do.
func withinFold(path, dir string) bool { return Within(strings.ToLower(path), strings.ToLower(dir)) }

// Absolute reads a path as mcp.lock does: "~" is the home folder, and a relative
// path starts at root. The result is not cleaned, because "link/.." means
// something else to the system than it does as text.
func Absolute(path, root string) string {
	if homes := Homes(); len(homes) > 0 && (path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/")) {
		return homes[0] + path[1:]
	}
	if filepath.IsAbs(path) {
		return path
	}
	if !cagepath.Differs {
		return root + "/" + path
	}
	// Windows reads ".." as text. A path from the top, such as /data, lies on root's drive.
	drive := cmp.Or(filepath.VolumeName(root), os.Getenv("SystemDrive"), "C:")
	if strings.HasPrefix(filepath.ToSlash(path), "/") {
		return filepath.Join(drive+"/", path)
	}
	return filepath.Join(drive+"/", root[len(filepath.VolumeName(root)):], path)
}

// ResolveExisting resolves the links in as much of path as exists.
func ResolveExisting(path string) string {
	if resolved, err := localfs.EvalSymlinks(path); err == nil {
		return resolved
	}
	dir, name := filepath.Split(strings.TrimRight(path, string(filepath.Separator)))
	if dir == "" || name == "" {
		return filepath.Clean(path)
	}
	return filepath.Join(ResolveExisting(dir), name)
}

// ReadSmall returns the content of a regular file of at most limit bytes, or nil. Opening a pipe would block.
func ReadSmall(path string, limit int64) []byte {
	if info, err := localfs.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > limit {
		return nil
	}
	data, _ := localfs.ReadFile(path)
	return data
}

// What a server sees of itself, the same on every machine and under every runtime.
const (
	CageName    = "mcpcage"  // the user and the host
	CageFolder  = "/mcpcage" // holds what mcpcage itself puts in a cage
	CageHome    = CageFolder + "/home"
	CageInstall = CageFolder + "/install"
	// CageCertificates holds the CAs that the cage trusts, if there are more than the system's.
	CageCertificates = CageFolder + "/ca"
	// CageSocket is where init finds the relay, under a backend that can't pass it a descriptor.
	CageSocket = CageFolder + "/relay"
)

var (
	// ScratchFolders are writable and empty at each start, unless a mount takes their place.
	ScratchFolders = []string{"/tmp", CageHome}
	// NetworkSettings are the host's files that a cage with the whole network needs.
	NetworkSettings = []string{"/etc/hosts", "/etc/resolv.conf"}
)

// UID returns the user's number. Windows has none, so there the cage has an ordinary user's.
func UID() int { return orOrdinary(os.Geteuid()) }

// GID is [UID] for the user's group.
func GID() int { return orOrdinary(os.Getegid()) }

func orOrdinary(id int) int {
	const firstUser = 1000
	if id < 0 {
		return firstUser
	}
	return id
}

// Passwd returns the cage's lines of /etc/passwd. The user is 0 in a user
// namespace, and keeps its own number under Docker.
func Passwd() string {
	const user = CageName + ":x:%d:%d::" + CageHome + ":/bin/sh\n"
	return fmt.Sprintf(user+user, 0, 0, UID(), GID())
}

// Group returns the cage's lines of /etc/group.
func Group() string { return fmt.Sprintf("%[1]s:x:0:\n%[1]s:x:%[2]d:\n", CageName, GID()) }
