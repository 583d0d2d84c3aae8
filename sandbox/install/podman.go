package install

import (
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// podmanLogin returns what `podman login` stored for a repository, or for the nearest name above it. The library reads
// Podman's file only for a user who has no settings for Docker, and only with variables that clients don't pass on.
func podmanLogin(repository name.Repository) authn.Authenticator {
	full := repository.Name()
	if repository.RegistryStr() == name.DefaultRegistry {
		full = strings.TrimPrefix(full, "index.")
	}
	for _, file := range []string{
		os.Getenv("REGISTRY_AUTH_FILE"),
		filepath.Join(program.SessionFolder(), "containers", "auth.json"),
		filepath.Join("/run/containers", strconv.Itoa(os.Getuid()), "auth.json"),
		filepath.Join(sandbox.Home(), ".config", "containers", "auth.json"),
	} {
		var stored struct{ Auths map[string]authn.AuthConfig }
		if !filepath.IsAbs(file) || cache.ReadJSON(file, &stored) != nil {
			continue
		}
		for key := full; key != "."; key = path.Dir(key) {
			if login, found := stored.Auths[key]; found {
				return authn.FromConfig(login)
			}
		}
	}
	return authn.Anonymous
}
