package approval

import (
	"context"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// personalFile holds the grants that a person added to one lockfile's servers.
type personalFile struct {
	Version int                        `json:"version"`
	Lock    string                     `json:"lock"`
	Servers map[string]lockfile.Grants `json:"servers"`
	// Programs says whom each server's grants were given to. Earlier releases didn't store that; see holder.
	Programs map[string]program `json:"programs,omitempty"`
}

func (m *Memory) personalPath() string { return store.Grants.In(m.stateDir, m.ids[0]+".json") }

// Personal returns the grants that this machine adds to a server with these keys.
// If those under its name were given to another program, it returns none, and withheld is true.
func (m *Memory) Personal(name string, keys map[string][]string) (grants lockfile.Grants, withheld bool, err error) {
	var f personalFile
	_, err = format.Read(m.personalPath(), &f)
	if err != nil || f.Servers[name].IsZero() {
		return lockfile.Grants{}, false, err
	}
	holder, err := m.holder(f, name)
	if err != nil || !holder.is(programOf(keys)) {
		return lockfile.Grants{}, err == nil, err
	}
	return f.Servers[name], false, nil
}

// holder returns the program that has a server's grants. Where the file doesn't say, it is the one last used here.
func (m *Memory) holder(f personalFile, name string) (program, error) {
	if f.Programs[name] != nil {
		return f.Programs[name], nil
	}
	records, _, err := m.peek()
	if err != nil {
		return nil, err
	}
	own := records[0].Servers[name]
	if len(own.Approved) > 0 && own.Stamp != m.stamp(name) {
		return programOf(own.Approved[len(own.Approved)-1].Keys), nil
	}
	s, _ := m.lock.Server(name) // one that has left the lockfile is no program
	return programOf(s.Settings()), nil
}

// ChangePersonal stores what change makes of the grants of the lockfile's server. Those of another program are
// replaced.
func (m *Memory) ChangePersonal(ctx context.Context, name string, change func(*lockfile.Grants) error) error {
	return m.updatePersonal(ctx, func(f *personalFile) error {
		s, _ := m.lock.Server(name) // `remove` clears the grants of one that is gone
		current := programOf(s.Settings())
		var grants lockfile.Grants
		if f.Programs[name].is(current) {
			grants = f.Servers[name]
		}
		if err := change(&grants); err != nil {
			return err
		}
		f.Servers[name], f.Programs[name] = grants, current
		if grants.IsZero() {
			delete(f.Servers, name)
			delete(f.Programs, name)
		}
		return nil
	})
}

// bindPersonal stores the holder of each grant that lacks one. It must run before the approvals change,
// since those then no longer tell.
func (m *Memory) bindPersonal(ctx context.Context) error {
	var f personalFile
	found, _ := format.Read(m.personalPath(), &f) // a damaged file grants nothing, and whoever starts a server reports it
	if !found || len(f.Programs) == len(f.Servers) {
		return nil
	}
	return m.updatePersonal(ctx, func(*personalFile) error { return nil })
}

func (m *Memory) updatePersonal(ctx context.Context, change func(*personalFile) error) error {
	release, err := store.Lock(ctx, store.Grants.In(m.stateDir, "lock"))
	if err != nil {
		return err
	}
	defer release()
	f := personalFile{formatVersion, m.path, map[string]lockfile.Grants{}, map[string]program{}}
	found, err := format.Read(m.personalPath(), &f)
	if err != nil {
		return err
	}
	for name := range f.Servers {
		f.Programs[name], err = m.holder(f, name)
		if err != nil {
			return err
		}
	}
	if err := change(&f); err != nil {
		return err
	}
	if !found && len(f.Servers) == 0 {
		return nil
	}
	return store.WriteJSON(m.personalPath(), f)
}

// A program holds those of a server's keys that say whose code runs.
type program map[string][]string

func programOf(keys map[string][]string) program {
	p := program{}
	for _, key := range []string{"url", "image", "entrypoint", "workdir", "command", "from"} {
		if len(keys[key]) > 0 {
			p[key] = keys[key]
		}
	}
	return p
}

// is reports whether both run the same program, in whichever version.
func (p program) is(other program) bool {
	for _, key := range []string{"url", "entrypoint", "workdir"} {
		if !slices.Equal(p[key], other[key]) {
			return false
		}
	}
	repository := func(of program, key string) string { return launcher.Repository(strings.Join(of[key], "")) }
	// A pulled server's packages are its publisher's, whatever they are called.
	otherPublisher := other["from"] != nil && repository(p, "from") != repository(other, "from")
	if otherPublisher || repository(p, "image") != repository(other, "image") {
		return false
	}
	// Any word of a local command or of an image's may be the code, as in `node a.js` or `sh -c ...`.
	before, after := p["command"], other["command"]
	return slices.Equal(before, after) || p["image"] == nil && launcher.OnlyVersionDiffers(before, after)
}
