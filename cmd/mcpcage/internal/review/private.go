package review

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/sandbox"
)

const (
	notSecretHint = "if it is no secret, add --not-secret"
	portableHint  = "write it from the lock's folder, or with ~ for the home folder, and run `mcpcage lock`; or take it out, and keep it as a personal grant with `mcpcage grant`"
)

// refuseKeys keeps secrets and this machine's paths out of a pushed server's keys.
func (p *parcel) refuseKeys(s *host.Server) error {
	if found := suspects(s); len(found) > 0 && !p.NotSecret {
		return host.Errorf("%q: %s looks like a secret, so nothing was pushed", s.Name, found[0].where).Hint("%s", found[0].remedy).Hint(notSecretHint)
	}
	c := s.Config
	paths := slices.DeleteFunc(slices.Concat(c.Read, c.Write), func(grant string) bool { return !isAbsolute(grant) })
	if c.Image == "" { // or else they are the image's own
		for _, text := range slices.Concat(c.Command, c.Env) {
			paths = append(paths, hostPaths(text)...)
		}
	}
	if len(paths) > 0 {
		return host.Errorf("%q names %s, a path of this machine, so nothing was pushed", s.Name, paths[0]).Hint(portableHint)
	}
	return nil
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\\`) || len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/' && !strings.HasPrefix(path[2:], "//"))
}

// hostPaths finds the absolute paths in an argument or a variable. One such as /mcp, whose top folder
// isn't on this machine, is taken for a part of an address. Every cage has its own /tmp and /dev.
func hostPaths(text string) (paths []string) {
	for _, word := range strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(` =,;"'`, r) }) {
		if isAbsolute(word) && word[0] != '/' {
			paths = append(paths, word)
		}
		for part := range strings.SplitSeq(word, ":") {
			if strings.HasPrefix(part, "///") { // as in file:///data
				part = "/" + strings.TrimLeft(part, "/")
			}
			top, _, _ := strings.Cut(strings.TrimPrefix(part, "/"), "/")
			if !strings.HasPrefix(part, "/") || top == "" || top == "dev" || part == "/tmp" {
				continue
			}
			if _, err := os.Lstat("/" + top); err == nil || top == "home" || top == "Users" {
				paths = append(paths, part)
			}
		}
	}
	return paths
}

// refuseSecretText is for prose, which has no names to go by.
func (p *parcel) refuseSecretText(what, text string) error {
	for line := range strings.Lines(text) {
		if !p.NotSecret && audit.SecretKind("", strings.TrimSpace(line)) != "" {
			return host.Errorf("%q: %s holds what looks like a secret, so nothing was pushed", p.Name, what).Hint("take that out").Hint(notSecretHint)
		}
	}
	return nil
}

// refusePrivate searches all that would be pushed for the publisher's folders and the values of its servers' credentials.
func (p *parcel) refusePrivate(ctx context.Context) error {
	for _, dir := range []string{p.lock.Root(), sandbox.Home(), sandbox.Resolve(sandbox.Home(), "/")} {
		for line := range strings.Lines(p.text) {
			spelled := strings.ReplaceAll(line, `\\`, `\`)
			if filepath.IsAbs(dir) && strings.Count(lockfile.CollapseRoot(spelled, dir), dir) < strings.Count(spelled, dir) {
				return host.Errorf("%q holds your folder %s, so nothing was pushed", p.Name, dir).
					Hint("it is in the line: %.300s", strings.TrimSpace(line)).Hint("write ${root} or ~ in its place, or keep it from the server, and run `mcpcage lock`")
			}
		}
	}
	for _, s := range p.servers {
		for _, name := range s.SecretNames() {
			if _, err := s.Fetch(ctx, name); err != nil {
				return err
			}
		}
		if name := s.SecretIn(&lockfile.Definitions{Instructions: p.text}); name != "" {
			return host.Errorf("%q holds the value of %s, so nothing was pushed", p.Name, name).Hint("take it out of the lock, and run `mcpcage lock`; if the lock was committed, replace that secret")
		}
	}
	return nil
}
