package host

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// A Remedy is a personal grant that would lift a block, to offer to a person at a terminal.
// The zero Remedy offers nothing.
type Remedy struct {
	// Text says what the grant allows, in whole lines. The server chose a part of it, so it must be escaped.
	Text   string
	Grants lockfile.Grants
	// IsSignIn says that the grants are of an earlier sign-in, which a recipe or the entry names, or that has the
	// package's name.
	IsSignIn bool
	// IsOwnData says that the grant shows the server nothing of the user's, so that it needs no question.
	IsOwnData bool
}

// Consequences returns the lines that go before the question, escaped.
func (r Remedy) Consequences() string {
	text := "  The server chose this, so allow it only if you expect it. With a yes:\n"
	if r.IsSignIn {
		text = "  With a yes, the server can act as you:\n"
	}
	for line := range strings.Lines(r.Text) {
		text += "    " + problem.Escape(strings.TrimSuffix(line, "\n")) + "\n"
	}
	return text
}

// A RefusedError marks the failure of a server that was refused paths which a person may grant.
type RefusedError []Remedy

func (RefusedError) Error() string { return "the server was refused a path" }

func (e RefusedError) hasSignIn() bool {
	return slices.ContainsFunc(e, func(r Remedy) bool { return r.IsSignIn })
}

// InSignIns returns a test of whether an absolute path is in or above the sign-in of any recipe but one.
func InSignIns(except recipes.SignIn) func(path string) bool {
	places := sync.OnceValue(func() (places []string) {
		for _, path := range expandAll(recipes.SignInPaths(except), "/") {
			places = append(places, path, sandbox.Resolve(path, "/"))
		}
		return places
	})
	return func(path string) bool {
		return slices.ContainsFunc(places(), func(place string) bool {
			_, isIn := store.Below(path, place)
			_, isAbove := store.Below(place, path)
			return isIn || isAbove
		})
	}
}

// signIn offers the earlier sign-in that a lack is a part of. A sensitive location is never offered.
func (s *Server) signIn(l lack.Lack) Remedy {
	if r := s.recipesSignIn(l); r.IsSignIn && !r.Grants.AllowSensitiveMount {
		return r
	}
	judge := s.Judge()
	if r := s.ownSignIn(judge.OwnSignIn(l)); r.IsSignIn {
		return r
	}
	key := judge.NamedKey(l)
	if key == "" {
		return Remedy{}
	}
	text := s.pathInWords(lack.Grant{}, key) + "That is a secret file, which the server's entry names.\n"
	return Remedy{Text: text, Grants: lockfile.Grants{Read: []string{key}}, IsSignIn: true}
}

func (s *Server) ownSignIn(paths []string) Remedy {
	if paths == nil {
		return Remedy{}
	}
	text := fmt.Sprintf("%q may use your earlier sign-in.\n", s.name)
	text += "It may read and change " + strings.Join(paths, ", ") + ".\n"
	text += "Any package can be named for that folder, so allow this only if you signed in with this one.\n"
	return Remedy{Text: text, Grants: lockfile.Grants{Write: paths}, IsSignIn: true}
}

// recipesSignIn offers all that the server's recipe names, if the lack is a part of that.
func (s *Server) recipesSignIn(l lack.Lack) Remedy {
	root := s.lock.Root()
	resolve := func(text string) string { return sandbox.Resolve(Expand(text, root), root) }
	g := recipes.SignInFor(recipes.Subject{
		Keys: s.Granted(), Root: root, Expand: resolve, IsHidden: sandbox.IsSecret, WasWritable: s.Memory().WasWritable,
		MayReach: func(h lockfile.Host) bool { return !egress.IsMetadata(h.Name) && !IsDocker(h) },
	})
	holdsLack := func(path string) bool {
		_, inside := store.Below(l.Path, Expand(path, root))
		return inside
	}
	if !slices.ContainsFunc(slices.Concat(g.Read, g.Write), holdsLack) {
		return Remedy{}
	}
	text := fmt.Sprintf("%q may use your earlier sign-in.\n", s.name)
	say := func(verb string, values []string) {
		if len(values) > 0 {
			text += "It may " + verb + " " + strings.Join(values, ", ") + ".\n"
		}
	}
	say("read", g.Read)
	say("read and change", g.Write)
	say("connect to", g.Egress)
	say("reach your own network through", g.EgressPrivate)
	for _, path := range slices.Concat(g.Read, g.Write) {
		if target := resolve(path); target != filepath.Join(resolve("~"), path[1:]) {
			text += fmt.Sprintf("%s leads to %q.\n", path, target)
		}
	}
	if exposure := exposure(s); exposure != "" && len(g.Egress) > 0 {
		text += exposure + "\n"
	}
	g.Read, g.Write = expandAll(g.Read, root), expandAll(g.Write, root)
	return Remedy{Text: text, Grants: g, IsSignIn: true}
}

// RemedyForLack offers a sign-in, a path that is not sensitive, or a port to listen on, but never the whole network.
func (s *Server) RemedyForLack(judge *lack.Judge, l lack.Lack) Remedy {
	if l.Kind == supervisor.Listening {
		text := fmt.Sprintf("Programs on this machine may connect to %q on port %s.\n", s.name, l.Path)
		return Remedy{Text: text, Grants: lockfile.Grants{Listen: []string{l.Path}}}
	}
	if r := s.signIn(l); r.IsSignIn {
		return r
	}
	if r := s.ownSignIn(judge.SignInBeside(l)); r.IsSignIn {
		return r
	}
	if r, _ := s.RemedyForOwnFiles(l); r.Text != "" {
		return r
	}
	g, ok := judge.RemedyForPerson(l)
	if !ok {
		return Remedy{}
	}
	path := s.Memory().Resolve(g.Path)
	if g.Write {
		return Remedy{Text: s.pathInWords(g, path), Grants: lockfile.Grants{Write: []string{path}}}
	}
	return Remedy{Text: s.pathInWords(g, path), Grants: lockfile.Grants{Read: []string{path}}}
}

// RemedyForHost offers one exact host. It leaves out telemetry and metadata services, and the ports of a display and of
// Docker, which lead out of the cage.
func (s *Server) RemedyForHost(e egress.Event) Remedy {
	hosts := []string{e.Host.String()}
	switch cause := causeOf(e); {
	case e.Host.Name == "" || strings.Contains(e.Host.Name, "*") || isDisplay(e.Host) || IsDocker(e.Host):
	case cause == egress.Unlisted:
		return Remedy{Text: s.hostInWords(e.Host), Grants: lockfile.Grants{Egress: hosts}}
	case cause == egress.Private && e.Target == egress.OwnNetwork:
		text := s.hostInWords(e.Host) + "That name may lead to an address on your own network.\n"
		return Remedy{Text: text, Grants: lockfile.Grants{Egress: hosts, EgressPrivate: hosts}}
	}
	return Remedy{}
}

// IsDocker reports whether a host has the port of a Docker daemon, which gives its clients the whole machine.
func IsDocker(h lockfile.Host) bool { return h.Port == 2375 || h.Port == 2376 }
