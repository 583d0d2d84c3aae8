package review

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// An Edit holds the command and flags that change one server. What is nil or
// empty stays as it is, and lists add to the lock's. Paths start at the working folder.
type Edit struct {
	Command                                []string
	Read, Write, Env, Open                 []string
	AllowNet, Sandbox, AllowSensitiveMount *bool
	Resources                              lockfile.ResourceMode
}

func chooseName(lock *lockfile.File, r LockRequest) (string, error) {
	names := lock.Names()
	switch {
	case r.Name != "":
		return r.Name, nil
	case len(r.Edit.Command) == 0 && len(names) == 1:
		return names[0], nil
	case len(r.Edit.Command) == 0 && len(names) == 0:
		return "", NoServers(r.Path)
	case len(r.Edit.Command) == 0:
		return "", host.Errorf("those flags change one server, and the lock has several").Hint("add --name with one of %s", strings.Join(names, ", "))
	}
	return deriveName(r.Edit.Command), nil
}

// deriveName names a server after its package, script, module or program.
func deriveName(command []string) string {
	source := command[0]
	if request, isNpx, _ := install.Parse(command); isNpx {
		source = request.Name
	} else if i := slices.IndexFunc(command, func(arg string) bool { return languageOf(arg) != nil }); i >= 0 {
		source = command[i]
	} else if i := slices.Index(command, "-m"); i > 0 && i+1 < len(command) {
		source = command[i+1]
	}
	words := func(text string) string {
		parts := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
		return strings.Join(slices.DeleteFunc(parts, func(w string) bool { return w == "mcp" || w == "server" }), "-")
	}
	source = path.Clean(filepath.ToSlash(source))
	base := path.Base(source)
	if languageOf(base) != nil {
		base = strings.TrimSuffix(base, path.Ext(base))
	}
	scope := ""
	if strings.HasPrefix(source, "@") {
		scope = path.Dir(source)
	}
	return cmp.Or(words(base), words(scope), "server")
}

// edit sets the job's server to the lock's, if it has one, changed by e.
func (j *job) edit(e Edit) error {
	c, err := j.server.Lock.Server(j.server.Name)
	if err != nil && len(e.Command) == 0 {
		return err
	}
	paths, err := newSpeller(j.server.Lock.Root())
	if err != nil {
		return err
	}
	if c.Read, err = j.addGrants(c.Read, e.Read, paths, false); err != nil {
		return err
	}
	if c.Write, err = j.addGrants(c.Write, e.Write, paths, true); err != nil {
		return err
	}
	j.noteReadsInside(c.Read, e.Write, paths)
	c.Env = j.addVariables(c.Env, e.Env, paths)
	for _, label := range e.Open {
		c.Open = addOnce(c.Open, label)
	}
	if e.AllowNet != nil {
		c.AllowNet = *e.AllowNet
	}
	if e.Sandbox != nil {
		c.Uncaged = !*e.Sandbox
	}
	if e.AllowSensitiveMount != nil {
		c.AllowSensitiveMount = *e.AllowSensitiveMount
	}
	c.Resources = cmp.Or(e.Resources, c.Resources, lockfile.ResourcesLocked)

	j.server.Config = c
	if len(e.Command) > 0 {
		err = j.setCommand(e.Command, paths)
	}
	j.report.Config = j.server.Config
	return err
}

func (j *job) addGrants(grants, typed []string, paths speller, write bool) ([]string, error) {
	for _, name := range typed {
		path := paths.absolute(name)
		grant := paths.grant(path, paths.isRelative(name))
		info, err := os.Stat(path)
		// Where it is missing, a name with a dot is taken for a file's.
		hasDot := strings.Contains(filepath.Base(path), ".")
		isFolder := err == nil && info.IsDir() || err != nil && (!hasDot || strings.HasSuffix(name, "/"))
		if write && isFolder && hasDot && grant != "." {
			grant += "/"
		}
		_, inside := below(path, paths.root)
		switch missing := errors.Is(err, fs.ErrNotExist); {
		case missing && write && inside && isFolder:
			j.note(grant + " didn't exist, so it is made as a folder")
		case missing || name == "":
			return nil, host.Errorf("can't grant %q: it doesn't exist", name).Hint("create it first, or correct the path; --write DIR/ makes a folder inside the lock's")
		case write && !isFolder:
			j.note("a server that saves " + grant + " by replacing it will fail; if so, grant its folder")
		}
		if !slices.ContainsFunc(grants, func(g string) bool { return paths.from(paths.root, g) == path }) {
			grants = append(slices.Clip(grants), grant)
		}
	}
	return grants, nil
}

func (j *job) noteReadsInside(reads, writes []string, paths speller) {
	for _, read := range reads {
		for _, write := range writes {
			if rel, inside := below(paths.from(paths.root, read), paths.absolute(write)); inside && rel != "." {
				j.note(read + " stays read-only inside " + write + " as long as read lists it")
			}
		}
	}
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(slices.Clip(list), item)
}

func (j *job) addVariables(env, added []string, paths speller) []string {
	env = slices.Clone(env)
	for _, entry := range added {
		name, value, isSet := strings.Cut(entry, "=")
		if isSet {
			entry = name + "=" + paths.portable(value)
		}
		if isSet && value != "" && host.LooksSecret(name) {
			j.note("the value of " + name + " is written in the lock; if it is a secret, export it and use --env " + name + " alone")
		}
		if i := slices.IndexFunc(env, func(old string) bool { return old == name || strings.HasPrefix(old, name+"=") }); i >= 0 {
			env[i] = entry
		} else {
			env = append(env, entry)
		}
	}
	return env
}
