package host

import (
	"context"
	"fmt"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// RemedyForOwnFiles offers [recipes.DataVariable] for a write among the server's code. isMet says that it has that.
func (s *Server) RemedyForOwnFiles(l lack.Lack) (r Remedy, isMet bool) {
	if l.Kind != lack.OwnFiles || !s.Code().IsPackage {
		return Remedy{}, false
	}
	cage, _ := s.Code().Installed(context.Background()) // which only looks; without the code, nothing is offered
	entry := recipes.DataVariable(s.config, l.Path, cage.NodePackages)
	isSame := func(own string) bool { return lockfile.VariableName(own) == lockfile.VariableName(entry) }
	if env := s.Granted().Env; entry == "" || slices.ContainsFunc(env, isSame) { // the user's own value stays
		return Remedy{}, slices.Contains(env, entry)
	}
	text := fmt.Sprintf("%q gets %s, so that it keeps its data in its own home.\n", s.name, entry) +
		"Its code names that variable. Data that it saved uncaged is not copied there.\n"
	return Remedy{Text: text, Grants: lockfile.Grants{Env: []string{entry}}}, false
}
