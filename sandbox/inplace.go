package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// An InPlace is a [Plan] for a backend that can only allow and refuse: it can't mount a file, or redirect a lookup or
// a connection. The program is one of the host's, and is told the real path of each of the cage's own folders.
type InPlace struct {
	// Own is a new folder for the backend's files, which the program can read.
	Own string
	// GitSettings is the file in it that git reads as the system's.
	GitSettings string
	// Readable and Private hold what is shown with no name guarded. Private is writable.
	Readable, Private []string
	// Closed holds what lies in one of those and is not shown. Locked is shown, but can't be changed.
	Closed, Locked []string
	// Grants and Paths are as for the supervisor.
	Grants []guarded.Grant
	Paths  map[string]guarded.Rule
	// Relay is nil if the cage has none. The backend closes it.
	Relay *egress.Relay
	// Listens says that the machine must be able to reach a port of the program's.
	Listens bool
	// Log is where the program's errors go.
	Log io.Writer

	real map[string]string // by the paths that other cages have
}

// inPlace reports whether the cage needs an [InPlace].
func (c Config) inPlace() bool { return c.Runtime == Seatbelt }

// RealPaths returns, by its path on the host, the path that other cages give each of this cage's own folders.
// It is empty if the program sees those paths.
func (p *Process) RealPaths() map[string]string { return p.realPaths }

func (in *InPlace) realPaths() map[string]string {
	if in == nil {
		return nil
	}
	paths := map[string]string{}
	for _, path := range []string{grant.CageHome, grant.CageInstall} {
		if onHost := in.real[path]; onHost != "" {
			paths[onHost], paths[grant.ResolveExisting(onHost)] = path, path
		}
	}
	return paths
}

// putInPlace is the last step in describing such a cage.
func (p *Plan) putInPlace(c Config, cover grant.Cover) error {
	own, err := p.makeOwnFolder()
	if err != nil {
		return store.Unwritable(err)
	}
	in := &InPlace{Own: own, Grants: cover.Grants, Paths: cover.Paths, Log: c.Stderr}
	p.InPlace = in
	in.real = map[string]string{cageCommands: filepath.Join(own, "bin")}
	for _, path := range []string{grant.CageHome, grant.CageCertificates, awayFromHome["ZDOTDIR"]} {
		in.real[path] = filepath.Join(own, filepath.Base(path))
	}
	scratch := filepath.Join(own, "tmp")
	in.Readable, in.Private = []string{own}, []string{scratch}
	if c.Home == "" {
		in.Private = append(in.Private, in.real[grant.CageHome])
	}
	for _, dir := range in.Private {
		err = errors.Join(err, os.Mkdir(dir, 0o700))
	}
	p.sortMounts()
	if c.Relay != nil && !c.AllowNet {
		in.Relay, in.Listens = c.Relay, len(c.Listen) > 0
	}
	for link, target := range p.launch.Links {
		link = in.translate(link)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(target, link))
	}
	if len(p.Certificates) > 0 {
		dir := in.real[grant.CageCertificates]
		err = errors.Join(err, store.Write(filepath.Join(dir, "extra.pem"), p.Certificates),
			store.Write(filepath.Join(dir, "all.pem"), []byte(p.AllCertificates())))
	}
	// Git gives up at a file of settings that it can't read.
	in.GitSettings = filepath.Join(own, "gitconfig")
	err = errors.Join(err, os.WriteFile(in.GitSettings, []byte(p.GitSettings), 0o600))
	if err != nil {
		return store.Unwritable(err)
	}

	// No cage in place has a /tmp of its own, so a folder stands in for that.
	env := slices.DeleteFunc(in.translateAll(p.launch.Env), func(entry string) bool { return entry == "TMPDIR=/tmp" })
	env = environment(map[string]string{"TMPDIR": scratch, "GIT_CONFIG_SYSTEM": in.GitSettings}, env, nil)
	p.launch = cageinit.Launch{Args: in.translateAll(p.launch.Args), Env: env, Dir: in.translate(p.launch.Dir)}
	return nil
}

// sortMounts gives each mount that shows no grant its place in p.InPlace.
func (p *Plan) sortMounts() {
	in, locked := p.InPlace, slices.Clone(p.reserved)
	for _, m := range p.Mounts {
		isGrant := slices.ContainsFunc(in.Grants, func(g guarded.Grant) bool { return g.Path == m.Source })
		isOwn := grant.Within(m.Path, grant.CageFolder)
		if isOwn && m.Source != "" {
			in.real[m.Path] = plainPath(m.Source)
		}
		switch {
		case m.Access == grant.Hidden && isOwn:
			locked = append(locked, m.Path)
		case m.Access == grant.Hidden:
			in.Closed = append(in.Closed, m.Path)
		case isGrant || m.Path == cageView || m.Path == cageDisplaced: // a link in the home leads straight to its grant
		case m.Access == grant.Writable && isOwn:
			in.Private = append(in.Private, m.Source)
		case m.Access == grant.ReadOnly && (isOwn || !slices.Contains(p.granted, m)):
			in.Readable = append(in.Readable, m.Source)
		}
	}
	for _, path := range in.translateAll(locked) { // it may be a link itself
		in.Locked = append(in.Locked, filepath.Join(grant.ResolveExisting(filepath.Dir(path)), filepath.Base(path)))
	}
}

// makeOwnFolder makes a folder that goes with the cage, and removes those of cages whose mcpcage was killed.
func (p *Plan) makeOwnFolder() (string, error) {
	const prefix = "in-place-"
	parent := store.Running.In(p.StateDir)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	parent = grant.ResolveExisting(parent)
	own := filepath.Join(parent, prefix+strings.ToLower(rand.Text()[:16]))
	guard := flock.New(own, flock.SetFlag(os.O_RDONLY))
	if err := errors.Join(os.Mkdir(own, 0o700), guard.Lock()); err != nil {
		return "", err
	}
	p.releases = append(p.releases, func() {
		cache.RemoveTree(own)
		_ = guard.Close()
	})
	go sweepTemporary(parent)
	return own, nil
}

// plainPath returns a lasting link to a path that a shell line or a URL would take apart, as it would
// "Application Support". It returns any other path as it is.
func plainPath(path string) string {
	if !strings.ContainsFunc(path, func(r rune) bool { return r != '/' && !isInName(r) }) {
		return path
	}
	parent := temporaryFolders()
	link := filepath.Join(parent, "at-"+store.Name(path))
	_ = os.Mkdir(parent, 0o700)
	if checkPrivate(parent) != nil {
		return path
	}
	_ = os.Symlink(path, link) // it may be there already
	if target, _ := localfs.Readlink(link); target != path {
		return path
	}
	return link
}

func isInName(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("._-", r)
}

// translate puts the real path in place of each of the cage's own that text mentions.
func (in *InPlace) translate(text string) string {
	paths := slices.SortedFunc(maps.Keys(in.real), func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var out strings.Builder
	for at := 0; at < len(text); {
		i := slices.IndexFunc(paths, func(path string) bool {
			rest, found := strings.CutPrefix(text[at:], path)
			return found && (at == 0 || !isInName(rune(text[at-1]))) && (rest == "" || !isInName(rune(rest[0])))
		})
		if i < 0 {
			out.WriteByte(text[at])
			at++
			continue
		}
		out.WriteString(in.real[paths[i]])
		at += len(paths[i])
	}
	return out.String()
}

func (in *InPlace) translateAll(texts []string) (translated []string) {
	for _, text := range texts {
		translated = append(translated, in.translate(text))
	}
	return translated
}
