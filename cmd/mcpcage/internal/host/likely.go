package host

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// RemedyForNext offers [recipes.LikelyHosts] to a person who allows the hosts that the server tried, or else a sign-in.
func (s *Server) RemedyForNext(ctx context.Context, tried []string) Remedy {
	return s.RemedyAfter(ctx, lockfile.Grants{Egress: tried})
}

// RemedyAfter is RemedyForNext for grants that may have both hosts and a sign-in's paths. What a server tries before it
// is signed in, such as the site of its documentation, may say nothing of its API.
func (s *Server) RemedyAfter(ctx context.Context, granted lockfile.Grants) Remedy {
	tried := granted.Egress
	cage, _ := s.Code().Installed(ctx) // without its code, the server's name still counts
	hosts := recipes.LikelyHosts(s.config, tried, cage.NodePackages)
	signsIn := len(granted.Read)+len(granted.Write) > 0
	if signsIn && len(tried) > 0 {
		hosts = lockfile.AddOnce(hosts, recipes.LikelyHosts(s.config, nil, cage.NodePackages)...)
	}
	if _, hasRecipe := recipes.For(s.config); (signsIn || len(tried) == 0) && !hasRecipe {
		hosts = lockfile.AddOnce(hosts, recipes.ServiceHosts(s.Variables().environment())...)
	}
	hosts = s.unlisted(hosts)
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

// RemedyForEdits offers to write the project to a server that reads it, and has a tool that edits a local file. Such a
// server stops at the host that computes the edit, so its blocks don't show the write.
func (s *Server) RemedyForEdits() Remedy {
	entry, err := s.Entry()
	if err != nil || !slices.ContainsFunc(entry.Definitions.List(lockfile.Tool), editsFiles) {
		return Remedy{}
	}
	return s.remedyForWritingProject()
}

func (s *Server) remedyForWritingProject() Remedy {
	judge := s.Judge()
	project, _ := s.Cage().Folders()
	l := lack.Lack{Kind: supervisor.Unwritable, Path: project}
	if !judge.ShowsProject() || judge.IgnoresProject || judge.IsMet(l) {
		return Remedy{}
	}
	g, ok := judge.RemedyForPerson(l)
	if !ok || !g.IsProject {
		return Remedy{}
	}
	path := s.Memory().Resolve(g.Path)
	return Remedy{Text: s.pathInWords(g, path), Grants: lockfile.Grants{Write: []string{path}}}
}

// editsFiles reports whether a tool is named like edit_file, takes a path, and names no place for it but this machine.
func editsFiles(tool lockfile.Item) bool {
	var definition struct {
		InputSchema struct{ Properties map[string]any }
		Annotations struct{ ReadOnlyHint bool }
	}
	if json.Unmarshal(tool.JSON, &definition) != nil || definition.Annotations.ReadOnlyHint {
		return false
	}
	has := func(name, words string) bool {
		isAmong := func(word string) bool { return slices.Contains(strings.Fields(words), word) }
		return slices.ContainsFunc(sensitive.NameWords(name), isAmong)
	}
	arguments := strings.Join(slices.Collect(maps.Keys(definition.InputSchema.Properties)), "_")
	return has(tool.Name, "edit write patch apply replace modify") && has(tool.Name, "file files code") &&
		has(arguments, "path paths file filepath filename") && !has(arguments, "owner repo repository bucket id url host")
}

// MayLeadOn reports whether the grant is of a host, of a key, or of settings in the home, which may hold a sign-in.
func (r Remedy) MayLeadOn() bool {
	isSettings := func(path string) bool {
		below, inHome := store.Below(path, sandbox.Resolve(sandbox.Home(), "/"))
		return inHome && below != "." && strings.HasPrefix(below, ".")
	}
	return r.IsSignIn && len(r.Grants.Read) > 0 || len(r.Grants.Egress) > 0 ||
		slices.ContainsFunc(slices.Concat(r.Grants.Read, r.Grants.Write), isSettings)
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
