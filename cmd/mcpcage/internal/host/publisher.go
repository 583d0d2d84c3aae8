package host

import (
	"context"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
)

// verifiers has a *provenance.Verifier for each cache folder, so that the trust root is sought once for all servers.
var verifiers sync.Map

// Attribution is [install.Catalog.Attribution] for a pin of the server's own package.
func (c Code) Attribution(ctx context.Context, pin, attested lockfile.Package) (install.Attribution, error) {
	ctx, cancel := installContext(ctx)
	defer cancel()
	catalog, release := install.SharedCatalog()
	defer release()
	dir := c.server.machine.CacheDir
	verifier, _ := verifiers.LoadOrStore(dir, provenance.NewVerifier(dir))
	attribution, err := catalog.Attribution(ctx, verifier.(*provenance.Verifier), c.Request, pin, attested)
	return attribution, c.server.named(err)
}

// KeepCatalog has all look-ups share their answers until release is called. With early, it starts the one that
// [Code.Attribution] needs, which then takes no time beyond that of resolving.
func (c Code) KeepCatalog(ctx context.Context, early bool) (release func()) {
	catalog, release := install.SharedCatalog()
	if early && c.IsPackage && !c.Request.IsGit() {
		go func() { _, _ = catalog.Releases(ctx, c.Request) }() // Attribution reports a failure
	}
	return release
}
