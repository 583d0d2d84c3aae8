package host

import (
	"context"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// MinAge returns how old a release must be before it is picked for this server.
func (s *Server) MinAge() lockfile.Age {
	if s.machine.MinAge != nil {
		return *s.machine.MinAge
	}
	return s.lock.MinAge()
}

// resolve passes over young releases, except those that are pinned now.
func (c Code) resolve(ctx context.Context) ([]lockfile.Package, *render.ReleaseAge, error) {
	in := c.installer()
	in.Age = install.NewAgeCheck(c.server.MinAge(), c.Request, c.Packages)
	if c.Picked {
		in.Age.Picked()
	}
	packages, err := in.Resolve(ctx, c.Request)
	if err != nil || in.Age == nil {
		return packages, nil, err
	}
	age := &render.ReleaseAge{Min: c.server.MinAge().String(), Notes: in.Age.Notes()}
	if in.Age.Unchecked() {
		age.NotChecked = "for some packages, the registry or index doesn't say when they were published"
	}
	return packages, age, nil
}
