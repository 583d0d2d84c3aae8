package install

import (
	"bytes"
	"cmp"
	"context"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A Launch is a launcher's line as a person or a client would have run it. What a package's name means depends on
// the folder and the variables too, while an [Installer] goes by the user's own npm and uv settings alone. A
// Launch finds where the two differ, so that another package of the same name is never pinned.
type Launch struct {
	Command []string
	// Dir is the absolute folder that it runs in, or "" if that is unknown.
	Dir string
	// Env has the variables that it gets beyond this process's, as NAME=value. The last of a name counts.
	Env []string
}

// CheckOrigin fails if the launcher would take the package, or one of the pinned ones, from somewhere else than
// an [Installer] does. It reads the project's settings, and neither passes them on nor connects to anything.
func (l Launch) CheckOrigin(ctx context.Context, pinned []lockfile.Package) error {
	r, isPackage, err := launcher.Parse(l.Command)
	switch {
	case !isPackage:
		return err
	case r.Python:
		return l.checkPythonOrigin(r)
	}
	var names []string
	if !r.IsGit() {
		names = append(names, r.Name)
	}
	for _, target := range r.With {
		name, _ := launcher.CutNpmSpec(target)
		names = append(names, name)
	}
	for _, p := range pinned {
		if p.URL != "" { // no registry is asked for it
			continue
		}
		if p.Name != "" { // it is installed under an alias
			names = append(names, p.Name)
		} else if !p.Bundled && p.Path != "" && p.Commit == "" {
			names = append(names, folderName(p))
		}
	}
	return l.checkNpmOrigin(ctx, names)
}

func (l Launch) launcher() string { return launcher.Plain(l.Command)[0] }

// launcherWords returns the words that are for the launcher, and not for the server.
func (l Launch) launcherWords(r launcher.Request) []string {
	words := launcher.Plain(l.Command)
	return words[:len(words)-len(r.Args)]
}

// asksForLatest reports whether the line says "@latest", which a [launcher.Request] doesn't tell from no version.
func (l Launch) asksForLatest(r launcher.Request, name string) bool {
	return slices.ContainsFunc(l.launcherWords(r), func(word string) bool {
		return strings.Contains(word, name) && strings.HasSuffix(word, "@latest")
	})
}

// own returns a variable of Env, or "".
func (l Launch) own(name string) string {
	for _, entry := range slices.Backward(l.Env) {
		value, isNamed := strings.CutPrefix(entry, name+"=")
		if isNamed {
			return value
		}
	}
	return ""
}

// getenv returns a variable as the launcher would see it.
func (l Launch) getenv(name string) string { return cmp.Or(l.own(name), os.Getenv(name)) }

func (l Launch) home() string {
	home, _ := os.UserHomeDir()
	return cmp.Or(l.own("HOME"), home)
}

// baseFolder returns an XDG folder, given its variable and its default below the home folder.
func (l Launch) baseFolder(variable, fallback string) string {
	return cmp.Or(l.getenv(variable), filepath.Join(l.home(), fallback))
}

// path returns where a variable's path leads, or "" for none.
func (l Launch) path(value string) string {
	rest, inHome := strings.CutPrefix(value, "~/")
	switch {
	case inHome:
		return filepath.Join(l.home(), rest)
	case value == "" || filepath.IsAbs(value):
		return value
	}
	return filepath.Join(l.Dir, value)
}

// folders returns Dir and each folder above it.
func (l Launch) folders() (all []string) {
	for dir := l.Dir; dir != "" && !slices.Contains(all, dir); dir = filepath.Dir(dir) {
		all = append(all, dir)
	}
	return all
}

// readSettings returns a file's content without a byte order mark. What is no regular file counts as empty.
func readSettings(path string) []byte {
	const maxSize = 64 << 20 // a large project's package-lock.json
	return bytes.TrimPrefix(grant.ReadSmall(path, maxSize), []byte("\uFEFF"))
}

// sameAddress compares two registries' addresses, apart from their logins and spelling.
func sameAddress(a, b string) bool {
	plain := func(address string) string {
		u, err := url.Parse(strings.TrimSpace(address))
		if err != nil {
			return address
		}
		host := strings.ToLower(u.Host)
		if u.Scheme == "https" {
			host = strings.TrimSuffix(host, ":443")
		}
		return u.Scheme + "://" + host + strings.TrimRight(u.Path, "/")
	}
	return plain(a) == plain(b)
}
