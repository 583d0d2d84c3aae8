package review

import (
	"cmp"
	"errors"
	"io/fs"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/registry"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// An Edit holds the command and flags that change one server. Its paths start at the working folder.
type Edit struct {
	lockfile.Patch

	// Dir replaces the working folder. Values are those of variables that it passes through, for this run alone.
	Dir    string
	Values map[string]string
	// FromFile names the variables that come from a file such as .env.
	FromFile []string
	// Writable grants the paths in the command for writing, but for a script and its files.
	Writable bool
	// MovesSecrets says that Secrets are meant to replace variables, so that needs no note.
	MovesSecrets bool
	// TakesProposal gives an adopted server all that is proposed for it, since a person will see the plan. Otherwise it
	// may only read the paths that it names.
	TakesProposal bool
	// Unattended says that the plan was accepted before anybody saw it, so it may hold nothing sensitive.
	Unattended bool
	// AboveProject says that the lockfile's folder may hold many projects, so it is not proposed as the server's.
	AboveProject bool

	declared *registry.Server // see Declare

	existing lockfile.Server // the server that it changes, if a person has named one

	// What readLauncher found.
	isDockerRun bool
	dockerLine  []string
	folder      string
	pasted      map[string]string
	notes       []string
}

func (e Edit) namesCode() bool { return len(e.Command) > 0 || e.Image+e.URL != "" }

// An editor applies an Edit to a server's keys, and puts its notes in the job's report.
type editor struct {
	*job
	typed Edit
	keys  lockfile.Server
	paths speller
}

// cage returns the cage that the keys give so far.
func (ed *editor) cage() sandbox.Config { return ed.server.WithConfig(ed.keys).Cage() }

// apply sets the job's server to c, changed by e.
func (j *job) apply(e Edit, c lockfile.Server) error {
	paths, err := newSpeller(j.server.Lock().Root(), j.server.Lock().Path() == j.server.Machine().PersonalLock())
	if err != nil {
		return err
	}
	if !paths.personal {
		if err := RefuseShares(paths.root, c.Command, c.Env); err != nil {
			return err
		}
	}
	paths.workDir = cmp.Or(e.Dir, paths.workDir)
	j.server = j.server.With(func(o *host.Options) { o.Pasted = e.pasted })
	ed := &editor{job: j, typed: e, keys: c, paths: paths}
	if err := ed.setKeys(); err != nil {
		return err
	}
	err = ed.setCode()
	j.server = j.server.WithConfig(ed.keys)
	return err
}

// setKeys sets all but the command.
func (ed *editor) setKeys() (err error) {
	c, e, paths := &ed.keys, ed.typed, ed.paths
	if err := ed.setRemote(); err != nil {
		return err
	}
	if e.isDockerRun {
		if err := ed.replaceMounts(); err != nil {
			return err
		}
	}
	var writes []string
	for _, name := range e.Write {
		writes = append(writes, paths.absolute(name))
	}
	c.Read, err = ed.addGrants(host.ReadsBeside(*c, writes, paths.root), e.Read, false)
	if err != nil {
		return err
	}
	c.Write, err = ed.addGrants(c.Write, e.Write, true)
	if err != nil {
		return err
	}
	for _, read := range c.Read {
		for _, write := range e.Write {
			if rel, inside := store.Below(paths.stored(read), paths.absolute(write)); inside && rel != "." {
				ed.note(read + " stays read-only inside " + write + " as long as the read key lists it")
			}
		}
	}
	for _, name := range e.Read {
		isSame := func(grant string) bool { return paths.stored(grant) == paths.absolute(name) }
		if slices.ContainsFunc(c.Write, isSame) {
			ed.note(name + " stays writable as long as the write key lists it")
		}
	}
	c.Env = addVariables(c.Env, e.Env, paths)
	ed.addSecrets()
	if e.declared != nil {
		ed.addDeclared()
	}
	ed.report.Notes = append(ed.report.Notes, e.notes...)
	ed.setImage()
	// The steps above and below respell these keys. All others are stored as they were typed.
	e.Apply(c, "url", "headers", "image", "command", "read", "write", "mount_at", "env", "secrets")
	return placeGrants(c, e.MountAt, paths)
}

// setCode sets the command, and grants the paths that it names.
func (ed *editor) setCode() (err error) {
	c, e := &ed.keys, ed.typed
	if e.isDockerRun || len(e.Command) > 0 && c.Image == "" {
		err = ed.checkLine()
	}
	switch {
	case err != nil || len(e.Command) == 0 || e.isDockerRun:
		return err
	case e.declared != nil:
		return ed.setDeclaredCommand()
	case c.Image != "":
		return ed.setImageArguments(e.Command)
	}
	return ed.setCommand(e.Command)
}

// setImage also clears the keys that belong to what the server was before.
func (ed *editor) setImage() {
	c, e := &ed.keys, ed.typed
	_, isPackage, _ := launcher.Parse(e.Command)
	switch {
	case e.isDockerRun:
		c.Image, c.Command = e.Image, e.Command
		c.Entrypoint, c.WorkDir = nil, ""
		c.BaseImage, c.InstallScripts = "", nil
	case e.Image != "" && c.Image == "":
		c.Image, c.Command, c.WorkDir = e.Image, nil, ""
		c.BaseImage, c.InstallScripts = "", nil
	case e.Image != "" && e.declared != nil:
		c.Image, c.Command = e.Image, nil
	case e.Image != "":
		c.Image = e.Image
	case c.Image != "" && (isPackage || e.folder != ""):
		ed.note("the server no longer runs the image " + c.Image)
		c.Image, c.Entrypoint, c.WorkDir, c.MountAt = "", nil, "", nil
	}
}

func (ed *editor) addGrants(grants, typed []string, write bool) ([]string, error) {
	for _, name := range typed {
		path := ed.paths.absolute(name)
		grant := ed.paths.grant(path, ed.paths.isRelative(name))
		_, err := localfs.Stat(path)
		isFolder := meansFolder(name, path)
		if write && isFolder && strings.Contains(filepath.Base(path), ".") && grant != "." {
			grant += "/"
		}
		_, inside := store.Below(path, ed.paths.root)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case write && sandbox.IsBesideCode(path): // which only the cage has
			grant, isFolder = path, false
		case missing && write && inside && isFolder:
			ed.note(grant + " didn't exist, so it is made as a folder")
		case missing && write && inside:
			return nil, problem.New("can't grant %q: it doesn't exist", name).
				Hint("end the path with / to create the folder").Hint("for a file, create the file first")
		case missing || name == "":
			return nil, problem.New("can't grant %q: it doesn't exist", name).
				Hint("create the path first, or correct the path")
		case write && !isFolder:
			ed.note("a server that saves " + grant + " by replacing it will fail; if so, grant its folder")
		}
		// A file with a mount of its own still couldn't be replaced, so its folder's grant takes its place.
		if write && isFolder && len(ed.keys.MountAt) == 0 {
			grants = without(grants, func(g string) bool {
				file, err := localfs.Lstat(ed.paths.stored(g))
				return err == nil && file.Mode().IsRegular() && filepath.Dir(ed.paths.stored(g)) == path
			})
		}
		if !slices.ContainsFunc(grants, func(g string) bool { return ed.paths.stored(g) == path }) {
			grants = append(slices.Clip(grants), grant)
		}
	}
	return grants, nil
}

// meansFolder reports whether a typed name is a folder's. Where it is missing, a name with a dot is taken for a file's.
func meansFolder(name, path string) bool {
	info, err := localfs.Stat(path)
	if err == nil {
		return info.IsDir()
	}
	return !strings.Contains(filepath.Base(path), ".") || strings.HasSuffix(filepath.ToSlash(name), "/")
}

func addVariables(env, added []string, paths speller) []string {
	env = slices.Clone(env)
	for _, entry := range added {
		name, value, isSet := strings.Cut(entry, "=")
		if isSet {
			entry = name + "=" + paths.portable(value)
		}
		i := slices.IndexFunc(env, func(old string) bool { return old == name || strings.HasPrefix(old, name+"=") })
		if i >= 0 {
			env[i] = entry
		} else {
			env = append(env, entry)
		}
	}
	return env
}

// addSecrets also takes away the other ways in which each name reached the server, since a lock may have only one.
func (ed *editor) addSecrets() {
	c, e := &ed.keys, ed.typed
	for _, entry := range e.Secrets {
		name, _, bound := strings.Cut(entry, "@")
		before := len(c.Env) + len(c.Secrets)
		c.Env = without(c.Env, func(old string) bool { return strings.HasPrefix(old+"=", name+"=") })
		c.Secrets = without(c.Secrets, func(old string) bool {
			return bound && old == name || !bound && strings.HasPrefix(old, name+"@")
		})
		if len(c.Env)+len(c.Secrets) < before && !e.MovesSecrets {
			ed.note(entry + " takes the place of what mcp.lock had for " + name)
		}
		c.Secrets = lockfile.AddOnce(c.Secrets, entry)
	}
}

// setRemote sets url and headers, and clears the keys that belong to what the server was before.
func (ed *editor) setRemote() error {
	c, e := &ed.keys, ed.typed
	switch {
	case e.URL != "" && (len(e.Command) > 0 || e.Image != ""):
		return problem.New("a server has a --url or runs here, not both").Hint("leave out --url, or the command or image")
	case e.URL != "" && c.URL == "" && (len(c.Command) > 0 || c.Image != ""):
		ed.note("the server no longer runs here, so its keys for code and the cage were removed")
		*c = c.WithoutCage()
	case e.URL == "" && c.URL != "" && e.namesCode():
		ed.note("the server is no longer a remote server")
		c.URL, c.Headers = "", nil
	case e.URL != "" && len(c.Headers) > 0 && originOf(e.URL) != originOf(c.URL):
		ed.note("the server's headers were for another origin, so they are gone; " +
			"to send them to the new origin, give them again with --header")
		c.Headers = nil
	}
	c.URL = cmp.Or(e.URL, c.URL)
	typed := lockfile.Server{URL: e.URL}
	for _, h := range e.Headers {
		h = lockfile.Header{Name: strings.TrimSpace(h.Name), Value: strings.TrimSpace(h.Value)}
		c.Headers = append(without(c.Headers, sameHeader(h)), h)
		typed.Headers = append(typed.Headers, h)
	}
	slices.SortFunc(c.Headers, func(a, b lockfile.Header) int { return strings.Compare(a.Name, b.Name) })
	ed.secrets = slices.Concat(e.Secrets, typed.RemoteSecrets())
	return nil
}

// sameHeader returns a test for headers with the name of h.
func sameHeader(h lockfile.Header) func(lockfile.Header) bool {
	return func(other lockfile.Header) bool { return strings.EqualFold(other.Name, h.Name) }
}

func originOf(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return address
	}
	return strings.ToLower(u.Scheme + "://" + u.Host)
}

// replaceMounts takes away the mounts of an earlier docker run line, since a new line names all its mounts.
func (ed *editor) replaceMounts() error {
	c, e := &ed.keys, ed.typed
	for _, name := range e.Read {
		isSame := func(other string) bool { return ed.paths.absolute(other) == ed.paths.absolute(name) }
		if slices.ContainsFunc(e.Write, isSame) {
			return problem.New("%s can't be both read-only and writable in one cage", name).Hint("mount the path once")
		}
	}
	wasMounted := func(grant string) bool {
		return slices.ContainsFunc(c.MountAt, func(entry string) bool { return strings.HasPrefix(entry, grant+":/") })
	}
	c.Read = without(c.Read, wasMounted)
	c.Write = without(c.Write, wasMounted)
	c.MountAt = nil
	if !e.Has("allow_net") && c.AllowNet {
		ed.note("the server keeps the whole network; --no-allow-net takes that away")
	} else if !e.Has("allow_net") {
		ed.note("docker run would give it a network, and a cage has none unless you add --egress HOST or --allow-net")
	}
	return nil
}

// placeGrants adds entries to mount_at, each with its path spelled as its grant is.
func placeGrants(c *lockfile.Server, typed []string, paths speller) error {
	grants := slices.Concat(c.Write, c.Read)
	for _, entry := range typed {
		name, at := lockfile.CutMount(entry)
		path := paths.absolute(name)
		i := slices.IndexFunc(grants, func(grant string) bool { return paths.stored(grant) == path })
		if at == "" || i < 0 {
			return problem.New("--mount-at %s is not a granted path with its place in the image", entry).
				Hint("write the flags as in --read data --mount-at data:/data")
		}
		entry = grants[i] + ":" + at
		if !slices.Contains(c.MountAt, entry) {
			c.MountAt = without(c.MountAt, func(old string) bool { return strings.HasSuffix(old, ":"+at) })
			c.MountAt = append(c.MountAt, entry)
		}
	}
	return nil
}
