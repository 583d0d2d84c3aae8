package clients

import (
	"fmt"
	"path/filepath"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

func lookAtProject(m host.Machine, dir string) *Survey {
	return look(m, existing(projectPlaces(dir, catalog), userPlaces(thisSystem(), catalog)))
}

// Import returns the project at or above dir, and its configs' servers for a first lock, with a note on each that is left out.
func Import(m host.Machine, dir string) (project string, adoptions []*review.Adoption, notes []string) {
	project = projectOf(resolved(dir), resolved(thisSystem().home))
	survey := lookAtProject(m, project)
	skip := func(what, config, why string) {
		rel, _ := filepath.Rel(project, config)
		notes = append(notes, fmt.Sprintf("NOT IMPORTED: %s%s: %s", what, rel, why))
	}
	for _, c := range survey.Configs {
		if c.Error != "" {
			skip("", c.Path, c.Error)
		}
	}
	for _, r := range survey.Servers {
		if r.bare && !r.entry.reachesOut() {
			if a, err := r.entry.adopt(terms{unasked: true}); err != nil {
				r.fail(err)
			} else {
				a.Notes, adoptions = a.notes, append(adoptions, &a.Adoption)
				if a.cantSave != nil {
					a.Notes = append(a.Notes, a.cantSave.Error()+"; grant a folder with `mcpcage lock --name NAME --write DIR`")
				}
				if note := a.networkNote(); note != "" {
					a.Notes = append(a.Notes, "it likely needs a network; list its hosts with `mcpcage lock --name NAME --egress HOST`")
				}
			}
		}
		switch {
		case r.Error != nil:
			skip(r.Name+" in ", r.Config, r.Error.Message)
		case r.bare && r.entry.reachesOut():
			skip(r.Name+" in ", r.Config, "it is a remote server; `mcpcage protect --fix` shows what it would be sent, and asks")
		}
	}
	return project, adoptions, notes
}

// Bypasses lists the entries of the configs beside a lock that a client would start without it.
func Bypasses(m host.Machine, lock *lockfile.File) (found []render.Bypass) {
	survey := lookAtProject(m, lock.Root())
	add := func(name, config string, line int, why string) {
		rel, _ := filepath.Rel(lock.Root(), config)
		found = append(found, render.Bypass{Name: name, Config: filepath.ToSlash(rel), Line: line, Reason: why})
	}
	for _, c := range survey.Configs {
		if c.Error != "" {
			add("", c.Path, 0, "it can't be read: "+c.Error)
		}
	}
	for _, r := range survey.Servers {
		why := "its client starts it directly"
		switch {
		case r.Status == disabled, r.servers != nil && (r.servers[0].Lock.Path() == lock.Path() || r.Status != uncaged && r.servers[0].Lock.Root() == lock.Root()):
			continue
		case r.Error != nil:
			why = r.Error.Message
		case r.Status == remote:
			why = "it is a remote server"
		case len(r.Notes) > 0:
			why = r.Notes[0]
		case !r.bare:
			why = "it uses another lock"
		}
		add(r.Name, r.Config, r.Line, why)
	}
	return found
}
