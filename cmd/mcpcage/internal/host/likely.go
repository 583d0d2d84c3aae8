package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// RemedyForNext offers [recipes.LikelyHosts] to a person who allows the hosts that the server tried, or else a sign-in.
func (s *Server) RemedyForNext(ctx context.Context, tried []string) Remedy {
	cage, _ := s.Code().Installed(ctx) // without its code, the server's name still counts
	hosts := s.unlisted(recipes.LikelyHosts(s.config, tried, cage.NodePackages))
	if len(hosts) == 0 || s.Granted().AllowNet {
		return Remedy{}
	}
	text := fmt.Sprintf("%q may connect to %s.\n", s.name, strings.Join(hosts, ", "))
	if exposure := exposure(s); exposure != "" {
		text += exposure + "\n"
	}
	return Remedy{Text: text, Grants: lockfile.Grants{Egress: hosts}}
}

// RemedyForProject offers the project folder, if the server has looked there and lacks it.
func (s *Server) RemedyForProject() Remedy {
	saved, _ := lack.Load(s.machine.StateDir, s.lock.AbsPath(), s.name) // doctor reports a damaged file
	judge := s.Judge()
	for _, l := range judge.Outstanding(saved) {
		if g, ok := judge.RemedyForPerson(l.Lack); ok && g.IsProject && !g.Write {
			return s.RemedyForLack(judge, l.Lack)
		}
	}
	return Remedy{}
}

// MayLeadOn reports whether the grant is of a host, or of settings in the home, which may hold a sign-in.
func (r Remedy) MayLeadOn() bool {
	isSettings := func(path string) bool {
		below, inHome := store.Below(path, sandbox.Resolve(sandbox.Home(), "/"))
		return inHome && below != "." && strings.HasPrefix(below, ".")
	}
	return len(r.Grants.Egress) > 0 || slices.ContainsFunc(slices.Concat(r.Grants.Read, r.Grants.Write), isSettings)
}

// NextQuestion goes before the consequences of [Server.RemedyForNext].
const NextQuestion = " is likely to need more next, going by " + NextSource + ".\n"

// NextSource tells a person who has chosen those hosts.
const NextSource = "the name and the code that its author gave it"

// unlisted returns those of the names that the server can't reach yet, and may be offered.
func (s *Server) unlisted(names []string) []string {
	return slices.DeleteFunc(names, func(name string) bool {
		h, err := lockfile.ParseHost(name)
		return err != nil || h.IsLocalhost() || egress.IsMetadata(h.Name) || s.Rules().Allows(h)
	})
}

// hostsAfter returns the hosts that take the tokens which a host gives out, if the server's variables name them.
func (s *Server) hostsAfter(h lockfile.Host) []string {
	named := recipes.ServiceHosts(slices.Concat(s.Variables().environment(), SecretNames(s.config)))
	isUnnamed := func(name string) bool { return !slices.Contains(named, name) }
	return s.unlisted(slices.DeleteFunc(recipes.HostsAfter(h.String()), isUnnamed))
}
