package review

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// StandIn is what a server gets, while it is locked, for a value that only its client has.
const StandIn = "mcpcage-stand-in"

func (j *job) speller() speller {
	s := j.server
	return speller{root: s.Lock().Root(), home: sandbox.Home(), personal: s.Lock().Path() == s.Machine().PersonalLock()}
}

// propose works out what a server with these keys needs. secrets are the values of its plain secrets, if known.
func (j *job) propose(keys lockfile.Server, e Edit, secrets map[string]string) recipes.Proposal {
	s, paths := j.server.WithConfig(keys), j.speller()
	subject := recipes.Subject{
		Keys: keys, Values: map[string]string{}, Root: paths.root, Writable: e.Writable,
		InProject: !paths.personal, AboveProject: e.AboveProject, FromFile: e.FromFile,
		Expand:   func(text string) string { return host.Expand(text, paths.root) },
		IsHidden: isHidden, WasWritable: s.Memory().WasWritable,
		MayGrant: func(path string, write bool) bool {
			return (!e.Unattended || !isPrivate(path)) && mayGrant(s.Cage(), path, write)
		},
		GrantCommand: func(folder string) string { return s.Command("grant", "--write", problem.ShellWord(folder)) },
		MayReach:     func(h lockfile.Host) bool { return !egress.IsMetadata(h.Name) && !strings.Contains(h.Name, StandIn) },
	}
	for _, entry := range s.Variables().ForLauncher() {
		name, value, _ := strings.Cut(entry, "=")
		subject.Values[name] = subject.Expand(value)
	}
	maps.Copy(subject.Values, secrets)
	subject.HasBrowser = sandbox.Chromium() != ""
	return recipes.Propose(subject)
}

// isHidden reports whether a grant of this very path gives more than a grant of its folder does.
func isHidden(path string) bool {
	path = sandbox.Resolve(path, "/")
	info, err := localfs.Stat(path)
	isSpecial := err == nil && !info.IsDir() && !info.Mode().IsRegular()
	return isSpecial || sandbox.IsSecret(path) || slices.Contains(strings.Split(filepath.ToSlash(path), "/"), ".git")
}

// isPrivate reports whether a path is one that --yes never grants.
func isPrivate(path string) bool {
	return isHidden(path) || host.InSignIns(recipes.SignIn{})(sandbox.Resolve(path, "/"))
}

// mayGrant is false for a sensitive path. Only a folder of the project may be missing, and it is not made yet.
func mayGrant(cage sandbox.Config, path string, write bool) bool {
	cage.AllowSensitive = false
	if !exists(path) {
		_, inside := store.Below(sandbox.Resolve(path, "/"), cage.Root)
		return write && inside && !sandbox.IsProtected(path) && mayGrant(cage, filepath.Dir(path), write)
	}
	return sandbox.CheckGrant(cage, path, write) == nil
}

// spelled returns an item with its path as mcp.lock has it.
func (j *job) spelled(item recipes.Item) recipes.Item {
	if item.Key != "read" && item.Key != "write" {
		return item
	}
	paths, path := j.speller(), item.Value
	item.Value = paths.grant(path, false)
	if !exists(path) {
		item.Value += "/"
	} else if item.Key == "write" {
		item.Value = asFolder(item.Value, path)
	}
	_, seemsInside := store.Below(path, paths.root)
	target := sandbox.Resolve(path, "/")
	if _, inside := store.Below(target, paths.root); seemsInside && !inside {
		item.Why += "; it LEADS TO " + target
	}
	if isHidden(path) {
		item.Why += "; it is a SECRET file or a socket"
	}
	return item
}

// withItems returns the server's keys with proposed items added.
func (j *job) withItems(items []recipes.Item) lockfile.Server {
	keys, paths := j.server.Config(), j.speller()
	for _, item := range items {
		keys.Read = without(keys.Read, func(grant string) bool { return item.MakesWritable(paths.stored(grant)) })
		keys = j.spelled(item).Apply(keys)
	}
	return keys
}

// setGrants changes the server's keys, and takes back what was said of a path that is no longer read-only.
func (j *job) setGrants(keys lockfile.Server) {
	for _, grant := range j.server.Config().Read {
		if !slices.Contains(keys.Read, grant) {
			j.report.Notes = without(j.report.Notes, func(note string) bool { return note == readNote(grant, namedByCommand) })
		}
	}
	j.server = j.server.WithConfig(keys)
}

// inWords says what the items grant and why, with one phrase for those that differ only in their value.
func (j *job) inWords(items []recipes.Item) (phrases []string) {
	var kinds []recipes.Item
	values := map[recipes.Item][]string{}
	for _, item := range items {
		item = j.spelled(item)
		kind := recipes.Item{Key: item.Key, Why: item.Why}
		if item.Key == "secrets" {
			kind.Value, item.Value, _ = strings.Cut(item.Value, "@")
		}
		if values[kind] == nil {
			kinds = append(kinds, kind)
		}
		values[kind] = append(values[kind], item.Value)
	}
	for _, kind := range kinds {
		key, _ := lockfile.KeyNamed(kind.Key)
		words := cmp.Or(map[string]string{
			"command": "gets the arguments %s", "env": "gets %s",
			"secrets": "gets a placeholder for " + kind.Value + ", whose value goes only to %s",
		}[kind.Key], key.Asks.Words, "has "+kind.Key+" = %s")
		phrases = append(phrases, strings.Replace(words, "%s", strings.Join(values[kind], ", "), 1)+" ("+kind.Why+")")
	}
	return phrases
}

// noteWithheldItems gives the command for what was proposed and not granted. Every report of a server with no folder
// mentions the project already.
func (j *job) noteWithheldItems(items []recipes.Item) {
	var flags []string
	for _, item := range items {
		key, _ := lockfile.KeyNamed(item.Key)
		switch item = j.spelled(item); {
		case item.IsProject:
		case item.Key == "command":
			j.note("the server likely needs these arguments, " + item.Why + ": " + item.Value)
		default:
			flag := cmp.Or(key.Flag.Name, strings.ReplaceAll(key.Name, "_", "-"))
			flags = append(flags, "--"+flag, problem.ShellWord(item.Value))
		}
	}
	const lacks = "the server likely needs more than it has; to grant that, "
	if flags != nil && j.adopted != nil {
		j.note(lacks + "run " + j.server.Command("lock --name", flags...))
	} else if flags != nil { // if it fails to start, mcp.lock won't have it
		j.note(lacks + "add " + strings.Join(flags, " "))
	}
}

// takeProposal gives a server from a client's config what its edit takes. isLocked says that mcp.lock has the server,
// whose paths somebody has then decided on.
func (j *job) takeProposal(e Edit, isLocked bool) (recipes.Proposal, error) {
	if e.Unattended {
		var locked lockfile.Server
		if isLocked {
			locked, _ = j.server.Lock().Server(j.server.Name())
		}
		if err := j.dropHidden(slices.Concat(locked.Read, locked.Write)); err != nil {
			return recipes.Proposal{}, err
		}
	}
	p := j.propose(j.server.Config(), e, nil)
	if !e.TakesProposal {
		j.setGrants(j.withItems(p.Named))
		return p, nil
	}
	isWithheld := func(item recipes.Item) bool {
		isDecided := item.IsProject || item.Key == "write" && item.File == "" && !e.Writable
		return isLocked && isDecided || item.ExposesProject || e.Unattended && j.needsAReader(item, e)
	}
	taken, withheld := without(p.Items, isWithheld), without(p.Items, func(i recipes.Item) bool { return !isWithheld(i) })
	j.setGrants(j.withItems(taken))
	for _, phrase := range j.inWords(taken) {
		j.note("the server " + phrase)
	}
	j.noteWithheldItems(withheld)
	if slices.ContainsFunc(withheld, func(item recipes.Item) bool { return item.ExposesProject }) {
		j.note("the plan has no host off this machine for the server, since it could send the project there")
	}
	j.report.Notes = append(j.report.Notes, p.Notes...)
	return p, p.CantSave
}

// needsAReader reports whether an item may let a server run code outside its cage, so that a person must have read it.
// A project's config may be a stranger's, and LOG_DIR can name any folder whose files other programs run.
func (j *job) needsAReader(item recipes.Item, e Edit) bool {
	if item.Key == "egress" {
		h, _ := lockfile.ParseHost(item.Value)
		return host.IsDocker(h)
	}
	keys, paths := j.server.Config(), j.speller()
	_, seemsInside := store.Below(item.Value, paths.root)
	_, inside := store.Below(sandbox.Resolve(item.Value, "/"), paths.root)
	if item.Key != "write" || inside || paths.personal || e.Writable {
		return false
	}
	// A variable such as NODE_OPTIONS makes a published server run other code.
	recipe, isPublished := recipes.For(keys)
	isOther := func(entry string) bool { return !slices.Contains(recipe.Data, lockfile.VariableName(entry)) }
	isItsJob := recipe.Writes || len(recipe.Data) > 0
	return seemsInside || !isPublished || !isItsJob || slices.ContainsFunc(slices.Concat(keys.Env, keys.Secrets), isOther)
}

// dropHidden takes away the secret files and sockets that the server's own line would add to the locked grants.
func (j *job) dropHidden(locked []string) error {
	keys, paths := j.server.Config(), j.speller()
	isSensitive := func(grant string) bool { return isPrivate(paths.stored(grant)) && !slices.Contains(locked, grant) }
	for _, grant := range slices.Concat(keys.Read, keys.Write) {
		if isSensitive(grant) && len(keys.MountAt) > 0 {
			return problem.New("the entry mounts %s, which is sensitive, so --yes doesn't grant it", grant).
				Hint("run `mcpcage protect --fix` on a terminal, without --yes")
		} else if isSensitive(grant) {
			j.note(grant + " is sensitive, so --yes doesn't grant it; if the server needs it, run " +
				j.server.Command("lock --name", "--read", problem.ShellWord(grant)))
		}
	}
	keys.Read, keys.Write = without(keys.Read, isSensitive), without(keys.Write, isSensitive)
	j.setGrants(keys)
	return nil
}

// bindMoved keeps a secret that moves to the store bound to its hosts. bindings are entries of secrets, under the
// names that the server reads.
func (j *job) bindMoved(e Edit, bindings []string) {
	keys := j.server.Config()
	for _, binding := range bindings {
		variable, place, isBound := strings.Cut(binding, "@")
		for _, name := range e.Secrets {
			if isBound && (name == variable || slices.Contains(e.Env, variable+"=${"+name+"}")) {
				keys.Secrets = without(keys.Secrets, func(entry string) bool { return entry == name || entry == binding })
				keys.Secrets = lockfile.AddOnce(keys.Secrets, name+"@"+place)
				j.secrets = append(j.secrets, name+"@"+place)
			}
		}
	}
	j.server = j.server.WithConfig(keys)
}

// holdsMoreThanAPlan reports whether a locked server has something that the plan of protect --fix never proposes.
func (j *job) holdsMoreThanAPlan(e Edit) bool {
	s := j.server
	stored, err := s.Variables().Stored()
	for _, entry := range stored {
		if !slices.Contains(e.Secrets, entry.Name) {
			return true
		}
	}
	isSensitiveHost := func(h lockfile.Host) bool { return egress.IsMetadata(h.Name) || host.IsDocker(h) }
	isSensitivePath := func(grant string) bool { return isHidden(j.speller().stored(grant)) }
	return err != nil || s.Config().AllowSensitiveMount || slices.ContainsFunc(s.Rules().Allow, isSensitiveHost) ||
		slices.ContainsFunc(slices.Concat(s.Config().Read, s.Config().Write), isSensitivePath)
}

// noteProjectExposure says so if the server is gaining a way to send its project out.
func (j *job) noteProjectExposure(before *host.Server) {
	if host.ExposesProject(before, j.server) {
		j.note(render.ProjectExposure)
	}
}

// checkPlanned is the server's Check, but makes no folder, since nobody has agreed to one yet.
func (j *job) checkPlanned() error {
	keys, paths := j.server.Config(), j.speller()
	keys.Write = without(keys.Write, func(grant string) bool {
		return keys.Image == "" && strings.HasSuffix(grant, "/") && !exists(paths.stored(grant))
	})
	return j.server.WithConfig(keys).Check()
}
