package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
)

// The cage gives these values of its own, and a placeholder would keep most programs from starting.
var cageVariables = []string{"PATH", "HOME", "TMPDIR", "TZ", "LANG", "LC_ALL"}

// CanRestrict reports whether the server can be listed without approval. It can't if it is uncaged, remote or a script
// of the user's own, if a server may have written its lock, or if its code comes from an unapproved registry or
// git repository.
func (e *WaitError) CanRestrict() bool {
	newRegistry := e.Cause == approval.Wider && slices.ContainsFunc(e.Changes, func(c lockfile.GrantChange) bool {
		return c.Key == "from" && c.Widens
	})
	return e.ForGrants() && !e.server.config.Uncaged && !e.server.IsRemote() && !newRegistry &&
		!e.Now.RunsOutsideScript() && !e.Now.FetchesFromGit()
}

// Restricted returns a copy of a server that [WaitError.CanRestrict]. The copy is caged, with an empty home,
// no network, placeholders for its variables and secrets, and read-only access to those of its grants that are
// the project's ordinary files. Nothing is remembered of it.
//
// cleanUp removes the empty folders that stood in for missing write grants.
func (e *WaitError) Restricted() (restricted *Server, cleanUp func()) {
	s := e.server.WithConfig(e.server.config.Only(func(k lockfile.Key) bool { return k.Role != lockfile.RoleGrant }))
	s.restricted, s.personal = true, lockfile.Grants{}
	s.options.EnvFile, s.options.AsClient = nil, false
	s.config.Env, s.config.Secrets, s.options.Pasted = placeholders(e.server.config)
	s.config.Write = besideCode(e.server.config.Write)
	var made []string
	s.config.Read, s.config.MountAt, made = projectGrants(e.server.config, s.Cage(), s.Memory())
	return s, func() {
		for _, dir := range made {
			_ = os.Remove(dir) // which fails, rightly, if something has been put in it since
		}
	}
}

// placeholders returns c's variables and secrets, and for each a value that is not the user's.
func placeholders(c lockfile.Server) (env, secrets []string, values map[string]string) {
	values = map[string]string{}
	for _, entry := range c.Env {
		if slices.Contains(cageVariables, entry) {
			continue
		}
		env = append(env, entry)
		if !strings.Contains(entry, "=") {
			values[entry] = placeholder(entry)
		}
	}
	for _, secret := range c.ParsedSecrets() {
		if values[secret.Name] == "" {
			secrets = append(secrets, secret.Name) // with no host, which would be reachable
			values[secret.Name] = placeholder(secret.Name)
		}
	}
	return env, secrets, values
}

func placeholder(name string) string {
	for _, ending := range []string{"URL", "URI", "ENDPOINT"} {
		if strings.HasSuffix(strings.ToUpper(name), ending) {
			return "https://mcpcage-placeholder.invalid"
		}
	}
	return "mcpcage-placeholder"
}

// projectGrants returns those of c's paths that need no yes to be read, with their places in an image.
// made has the folders that it created, each before its parent.
func projectGrants(c lockfile.Server, cage sandbox.Config, memory *approval.Memory) (read, mountAt, made []string) {
	for i, grant := range slices.Concat(c.Read, c.Write) {
		if !memory.InProject(grant) {
			continue
		}
		// A fresh clone lacks the folder for a server's output, and many a server wants to find it at start.
		missing := missingFolders(memory.Resolve(grant))
		create := len(missing) > 0 && i >= len(c.Read)
		if sandbox.CheckGrant(cage, Expand(grant, cage.Root), create) != nil {
			continue
		}
		made = append(missing, made...)
		read = append(read, grant)
	}
	for _, entry := range c.MountAt {
		grant, _ := lockfile.CutMount(entry)
		isGranted := func(kept string) bool { return memory.Resolve(kept) == memory.Resolve(grant) }
		if slices.ContainsFunc(read, isGranted) {
			mountAt = append(mountAt, entry)
		}
	}
	return read, mountAt, made
}

// missingFolders returns path and those of its parents that don't exist.
func missingFolders(path string) (missing []string) {
	for store.IsMissing(path) {
		missing, path = append(missing, path), filepath.Dir(path)
	}
	return missing
}
