package review

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

const (
	notSecretHint = "if that is no secret, add --not-secret"
	portableHint  = "write the path from the project folder, or with ~ for the home folder, and run `mcpcage lock`; " +
		"or take it out, and keep it as a personal grant with `mcpcage grant`"
)

// refuseKeys keeps secrets and this machine's paths out of a pushed server's keys.
func (p *push) refuseKeys(s *host.Server) error {
	if found := sensitive.Suspects(s.Name(), s.Config()); len(found) > 0 && !p.NotSecret {
		return problem.New("%q: %s looks like a secret, so nothing was pushed", s.Name(), found[0].Where).
			Hint("%s", found[0].Hint).
			Hint(notSecretHint)
	}
	c := s.Config()
	c.Write = without(c.Write, sandbox.IsBesideCode) // which are the same in every cage
	paths := slices.DeleteFunc(slices.Concat(c.Read, c.Write), func(grant string) bool { return !isAbsolute(grant) })
	if c.Image == "" { // or else they are the image's own
		for _, text := range slices.Concat(c.Command, c.Env) {
			paths = append(paths, hostPaths(text)...)
		}
	}
	if len(paths) > 0 {
		return problem.New("%q names %s, a path of this machine, so nothing was pushed", s.Name(), paths[0]).
			Hint(portableHint)
	}
	err := cmp.Or(p.refuseProse("the server's entrypoint", strings.Join(c.Entrypoint, " ")),
		p.refuseHome("a grant", strings.Join(slices.Concat(c.Read, c.Write), "\n")))
	for _, entry := range c.Suppress {
		key, reason, _ := strings.Cut(entry, ":")
		err = cmp.Or(err, p.refuseProse("the reason for suppressing "+key, reason))
	}
	return err
}

func isAbsolute(path string) bool {
	return strings.HasPrefix(path, "/") || strings.HasPrefix(path, `\\`) ||
		len(path) > 2 && path[1] == ':' && (path[2] == '\\' || path[2] == '/' && !strings.HasPrefix(path[2:], "//"))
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
			if store.Exists("/"+top) || top == "home" || top == "Users" {
				paths = append(paths, part)
			}
		}
	}
	return paths
}

// refuseProse is for text that has no names to go by.
func (p *push) refuseProse(what, text string) error {
	if !p.NotSecret && sensitive.InText(text) {
		return problem.New("%q: %s holds what looks like a secret, so nothing was pushed", p.Name, what).
			Hint("take that out").Hint(notSecretHint)
	}
	return p.refuseHome(what, text)
}

// refuseHome finds anyone's home folder, since whoever pushes, such as CI, needn't be who wrote the text.
func (p *push) refuseHome(what, text string) error {
	found := regexp.MustCompile(`(?:^|[^\w.-]|\.\.)([/\\](?:home|Users)[/\\]+\w[\w.-]*)`).FindStringSubmatch(text)
	if found == nil || p.NotSecret {
		return nil
	}
	return problem.New("%q: %s names %s, which looks like someone's home folder, so nothing was pushed",
		p.Name, what, found[1]).
		Hint("take that out").
		Hint(notSecretHint)
}

// refusePrivate searches all that would be pushed for the publisher's folders and the values of its servers'
// credentials.
func (p *push) refusePrivate(ctx context.Context) error {
	for _, dir := range []string{p.lock.Root(), sandbox.Home(), sandbox.Resolve(sandbox.Home(), "/")} {
		for line := range strings.Lines(p.text) {
			spelled := strings.ReplaceAll(line, `\\`, `\`)
			if filepath.IsAbs(dir) && strings.Count(lockfile.CollapseRoot(spelled, dir), dir) < strings.Count(spelled, dir) {
				return problem.New("%q holds your folder %s, so nothing was pushed", p.Name, dir).
					Hint("the folder is in the line: %.300s", strings.TrimSpace(line)).
					Hint("write ${root} or ~ in its place, or don't give the server that path; then run `mcpcage lock`")
			}
		}
	}
	if err := p.refuseModelKey(ctx); err != nil {
		return err
	}
	for _, s := range p.servers {
		if _, err := s.Variables().FetchAll(ctx); err != nil {
			return err
		}
		if name := s.Variables().SecretIn(&lockfile.Definitions{Instructions: p.text}, nil); name != "" {
			return p.holdsValueOf(name)
		}
	}
	return nil
}

func (p *push) refuseModelKey(ctx context.Context) error {
	if p.agent == nil {
		return nil
	}
	const minLength = 8 // as for a server's; a local model's key is often a word such as "ollama"
	key, err := p.agent.Key(ctx)
	if len(key) >= minLength && strings.Contains(p.text, key) {
		return p.holdsValueOf(p.agent.KeyName())
	}
	return err
}

func (p *push) holdsValueOf(name string) error {
	return problem.New("%q holds the value of %s, so nothing was pushed", p.Name, name).
		Hint("remove the value from mcp.lock, and run `mcpcage lock`; if the file was committed, replace that secret")
}
