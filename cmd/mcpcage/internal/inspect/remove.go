package inspect

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Remove takes all of the servers and agents out of the lock at path, or none. The servers' personal grants end with
// them. What else they leave on this machine is deleted only if agrees, given a question that names it, says yes.
// After an error, there is a report only if the lock was written.
func Remove(
	ctx context.Context, m host.Machine, path string, names []string,
	readRun clients.RunReader, agrees func(question string) bool,
) (*render.Report, error) {
	report := &render.Report{Lock: path}
	var left leftovers
	var rest *lockfile.File
	written, err := lockfile.Update(path, func(d *lockfile.Draft) error {
		servers, err := removeAgents(m, d, names, report)
		if err != nil {
			return err
		}
		// Writing would keep only what could be saved of the others.
		if slices.ContainsFunc(d.Damaged, func(name string) bool { return !slices.Contains(names, name) }) {
			return problem.New("%s is conflicted or damaged", path).Hint("run `mcpcage lock` to repair it first")
		}
		left = findLeftovers(servers, readRun)
		for _, s := range servers {
			if err := d.Remove(s.Name()); err != nil {
				return err
			}
			report.Notes = append(report.Notes, "removed "+s.Name()+" from "+path)
		}
		rest, err = d.Result()
		return err
	})
	if err != nil {
		return nil, err
	}
	report.Written = written
	for _, s := range left.servers {
		s.Memory().Unmark(s.Name(), nil)
		if s.IsFromRunLine() {
			_ = os.Remove(m.PinningPath(s.Name())) // at worst, `lock --latest` holds back the next server of that name
		}
		err := s.Memory().ChangePersonal(ctx, s.Name(), func(p *lockfile.Grants) error {
			*p = lockfile.Grants{}
			return nil
		})
		if err != nil {
			return report, err
		}
		if !s.Personal().IsZero() {
			report.Notes = append(report.Notes, "the personal grants of "+s.Name()+" have ended")
		}
	}
	if len(left.servers) == 0 {
		return report, nil
	}
	others, entries := findOthers(m, rest), left.entries()
	if entries == nil {
		report.Notes = append(report.Notes, "no client's entry was found; if you have one elsewhere, take it out")
	}
	for _, items := range [][]leftover{entries, left.secrets(others), left.data(others)} {
		if err := offer(ctx, items, agrees, report); err != nil {
			return report, err
		}
	}
	return report, nil
}

// removeAgents takes the named agents out of the draft, and returns the servers that the other names stand for.
func removeAgents(m host.Machine, d *lockfile.Draft, names []string, report *render.Report) ([]*host.Server, error) {
	var ofServers []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if !slices.Contains(d.AgentNames(), name) {
			ofServers = append(ofServers, name)
			continue
		}
		if err := d.RemoveAgent(name); err != nil {
			return nil, err
		}
		report.Notes = append(report.Notes, "removed the agent "+name+" from "+report.Lock)
	}
	if ofServers == nil {
		return nil, nil
	}
	return m.Servers(d.File, ofServers, nil)
}

// A leftover is something on this machine that a removed server had.
type leftover struct {
	name    string
	keptFor string // why it is not offered, such as who else needs it
	stays   string // what to say if it isn't deleted
	remove  func(context.Context) error
}

// offer asks one question about the items that nothing else uses, and notes what became of each item.
func offer(ctx context.Context, items []leftover, agrees func(string) bool, report *render.Report) error {
	var names []string
	for _, item := range items {
		if item.keptFor == "" {
			names = append(names, item.name)
		}
	}
	agreed := names != nil && agrees("Also delete "+strings.Join(names, ", and ")+"?")
	for _, item := range items {
		note := item.stays
		switch {
		case item.keptFor != "":
			note = "kept " + item.name + ", because " + item.keptFor
		case agreed:
			if err := item.remove(ctx); err != nil {
				return problem.New("%s can't be deleted: %w", item.name, err).Hint("%s", item.stays)
			}
			note = "deleted " + item.name
		}
		report.Notes = append(report.Notes, note)
	}
	return nil
}

// leftovers holds what can be found only while the servers are still in the lock.
type leftovers struct {
	servers []*host.Server
	uses    []clients.Use
	homes   map[*host.Server]string
	// given has the secrets and logins that this machine lets the servers use. A stranger's lock can name any other.
	given []string
}

func findLeftovers(servers []*host.Server, readRun clients.RunReader) leftovers {
	left := leftovers{servers: servers, homes: map[*host.Server]string{}}
	if len(servers) > 0 {
		left.uses = clients.UsesOf(servers[0], readRun)
	}
	for _, s := range servers {
		left.homes[s] = lastHome(s)
		if s.Approved() != nil {
			continue
		}
		left.given = append(left.given, host.SecretNames(s.Config())...)
		if s.IsRemote() {
			left.given = append(left.given, host.LoginName(s))
		}
	}
	return left
}

// lastHome returns the home that a server keeps, or kept before it had state = false.
func lastHome(s *host.Server) string {
	config := s.Config()
	config.NoState = false
	home, _ := host.HomeOf(s.WithConfig(config))
	return home
}

// entries are those of clients' configs that start nothing but the removed servers.
func (l leftovers) entries() (items []leftover) {
	remains := func(name string) bool {
		return !slices.ContainsFunc(l.servers, func(s *host.Server) bool { return s.Name() == name })
	}
	for _, u := range l.uses {
		names := u.Servers
		if len(names) == 0 {
			names = l.servers[0].Lock().Names()
		}
		if !slices.ContainsFunc(names, remains) {
			items = append(items, leftover{
				name: u.String(), keptFor: u.Obstacle(), stays: u.String() + " is still there; " + u.Remedy(),
				remove: func(context.Context) error { return u.Remove() },
			})
		}
	}
	return items
}

func (l leftovers) secrets(o others) (items []leftover) {
	m, names := l.servers[0].Machine(), []string{}
	for _, s := range l.servers {
		names = lockfile.AddOnce(names, host.SecretNames(s.Config())...)
	}
	for _, name := range names {
		if stored, _ := m.Store().Find(name); stored.Name != "" {
			items = append(items, l.storedSecret("the secret "+name, name, o.userOfSecret(name)))
		}
	}
	return items
}

func (l leftovers) storedSecret(what, name, usedBy string) leftover {
	m, remedy := l.servers[0].Machine(), "`mcpcage secrets rm "+problem.ShellWord(name)+"` deletes it"
	if usedBy == "" && !slices.Contains(l.given, name) {
		usedBy = "the server wasn't approved to use it; " + remedy
	}
	return leftover{
		name: what, keptFor: usedBy, stays: what + " is still in the store; " + remedy,
		remove: func(ctx context.Context) error {
			_, err := RemoveSecrets(ctx, m, []string{name})
			return err
		},
	}
}

// data are the servers' homes and logins.
func (l leftovers) data(o others) (items []leftover) {
	var logins []string
	for _, s := range l.servers {
		if login := host.LoginName(s); host.HasLogin(s) && !slices.Contains(logins, login) {
			logins = append(logins, login)
			usedBy := o.user(func(other *host.Server) bool { return other.IsRemote() && host.LoginName(other) == login })
			items = append(items, l.storedSecret("the login of "+s.Name(), login, usedBy))
		}
		home := l.homes[s]
		if home == "" {
			continue
		}
		worktrees := s.Memory().Worktrees()
		sharesHome := func(other *host.Server) bool {
			own := lastHome(other)
			return own == home || own == "" && other.Name() == s.Name() && slices.Contains(worktrees, other.Lock().AbsPath())
		}
		item := leftover{
			name:    fmt.Sprintf("the home of %s, with its logins and data (%s)", s.Name(), home),
			keptFor: o.user(sharesHome),
			stays:   "the server's state is still in " + home + "; delete that to forget its logins and data",
			remove:  func(ctx context.Context) error { return s.Memory().DeleteHome(ctx, home) },
		}
		if target, err := localfs.Readlink(home); err == nil {
			item.keptFor = "it is your link to " + target
		} else if item.keptFor == "" {
			item.keptFor = o.unreadable(worktrees)
		}
		items = append(items, item)
	}
	return items
}

// others are the servers and agents that remain on this machine, in every lock that it knows.
type others struct {
	servers []*host.Server
	agents  []*host.Agent
	// unread has the locks that are gone or damaged, with the secrets that they were last approved with.
	unread map[string][]string
	err    error // why there may be more
}

func findOthers(m host.Machine, rest *lockfile.File) others {
	known, err := m.MemoryOf(rest).KnownLocks()
	o := others{unread: map[string][]string{}, err: err}
	delete(known, rest.AbsPath())
	locks := []*lockfile.File{rest}
	for _, path := range slices.Sorted(maps.Keys(known)) {
		if lock, err := lockfile.Load(path); err != nil {
			o.unread[path] = known[path]
		} else if lock.AbsPath() != rest.AbsPath() {
			locks = append(locks, lock)
		}
	}
	for _, lock := range locks {
		servers, _ := m.Servers(lock, nil, nil) // which fails only for a name that the lock lacks
		o.servers = append(o.servers, servers...)
		for _, name := range lock.AgentNames() {
			a, _ := m.Agent(lock, name) // even an agent that lacks its prompt has a provider
			o.agents = append(o.agents, a)
		}
	}
	return o
}

// user says which server uses something, or why that is unknown. It returns "" if none does.
func (o others) user(uses func(*host.Server) bool) string {
	if i := slices.IndexFunc(o.servers, uses); i >= 0 {
		return o.servers[i].Name() + " in " + o.servers[i].Lock().AbsPath() + " uses it"
	}
	if o.err != nil {
		return "it is unknown who else uses it: " + o.err.Error()
	}
	return ""
}

func (o others) userOfSecret(name string) string {
	for _, a := range o.agents {
		if a.KeyName() == name {
			return "the agent " + a.Name + " in " + a.Lock.AbsPath() + " uses it"
		}
	}
	user := o.user(func(s *host.Server) bool { return slices.Contains(host.SecretNames(s.Config()), name) })
	for _, path := range slices.Sorted(maps.Keys(o.unread)) {
		text, _ := localfs.ReadFile(path)
		if user == "" && (slices.Contains(o.unread[path], name) || strings.Contains(string(text), name)) {
			user = path + " may use it, and has moved or can't be read; `mcpcage secrets rm " + name + "` deletes it"
		}
	}
	return user
}

// unreadable names one of the locks that is damaged or conflicted just now, or returns "".
func (o others) unreadable(locks []string) string {
	for _, path := range locks {
		if _, isUnread := o.unread[path]; isUnread && store.Exists(path) {
			return path + " may use it, and can't be read"
		}
	}
	return ""
}
