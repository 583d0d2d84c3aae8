package host

import (
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// RemedyForKubeconfig offers the kubeconfig that the server's recipe names, with its current cluster. It is a sensitive
// location, so only doctor may offer it, to a person at a terminal. A server that is refused a grant gets no offer,
// since allow_sensitive_mount would permit that grant too.
func (s *Server) RemedyForKubeconfig(l lack.Lack) Remedy {
	r := s.recipesSignIn(l)
	if !r.Grants.AllowSensitiveMount || s.Check() != nil {
		return Remedy{}
	}
	r.Text += "That file is SENSITIVE: the server gets the credentials of every cluster in it.\n"
	return r
}

// IsKubectlFallback reports whether a host is the one that kubectl tries when it finds no kubeconfig, and the server
// has missed the user's. No cluster is there, but the user's own web server may be.
func (s *Server) IsKubectlFallback(h lockfile.Host) bool {
	if !h.IsLoopback() || h.Port != 8080 {
		return false
	}
	recipe, _ := recipes.For(s.config)
	saved, _ := lack.Load(s.machine.StateDir, s.lock.AbsPath(), s.name) // doctor reports a damaged file
	for _, l := range saved {
		if recipe.SignIn.Kubeconfig && slices.Contains(expandAll(recipe.SignIn.Read, "/"), l.Path) {
			return true
		}
	}
	return false
}
