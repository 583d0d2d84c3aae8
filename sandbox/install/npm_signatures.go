package install

import (
	"context"
	_ "embed" // for npmSignatures
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/sandbox/install/provenance"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

//go:embed npm_signatures.cjs
var npmSignatures string

const (
	npmKeysPath    = "/-/npm/v1/keys"
	signaturesFile = "signatures.json"
)

// keepingSignatures returns the code that has a run of npm that resolves leave the signatures in dir.
func keepingSignatures(dir string, args []string) string {
	if !slices.Contains(args, "--package-lock-only") {
		return ""
	}
	file, _ := json.Marshal(filepath.Join(dir, signaturesFile))
	return fmt.Sprintf("%s\nkeepSignatures(%s);\n", npmSignatures, file)
}

// A pickedRelease is a member of signaturesFile, under the key NAME@VERSION.
type pickedRelease struct {
	Signatures json.RawMessage `json:"signatures"`
	Attested   bool            `json:"attested"`
	Time       string          `json:"time"`
	Registry   string          `json:"registry"`
}

// What resolving has learnt in this process, by signedText: the packages that have signatures, each with whether they
// were verified, and those for which the registry gave neither signatures nor provenance.
var signedPackages, barePackages sync.Map

func npmName(p lockfile.Package) string {
	if p.Name != "" {
		return p.Name
	}
	return folderName(p)
}

func signedText(p lockfile.Package) string { return npmName(p) + "@" + p.Version + ":" + p.Integrity }

// CountSigned counts the packages whose registry signatures were verified as they were resolved, and those whose
// signatures couldn't be checked, as when a mirror passes them on but not their keys.
func CountSigned(packages []lockfile.Package) (verified, unchecked int) {
	for _, p := range packages {
		switch isValid, _ := signedPackages.Load(signedText(p)); isValid {
		case true:
			verified++
		case false:
			unchecked++
		}
	}
	return verified, unchecked
}

// checkSignatures verifies the signatures that npm left in dir. It asks each registry that gave any for its keys, and
// makes no other request. It fails only for a signature that is wrong, not for one that is missing or has no key.
func checkSignatures(ctx context.Context, dir string, packages []lockfile.Package) error {
	var picked map[string]pickedRelease
	_ = cache.ReadJSON(filepath.Join(dir, signaturesFile), &picked) // npm may have asked no registry
	catalog, release := SharedCatalog()
	defer release()
	keys := map[string][]byte{}
	for _, p := range packages {
		name := npmName(p)
		s, isPicked := picked[name+"@"+p.Version]
		if !isPicked || p.Bundled || p.URL != "" {
			continue
		}
		if s.Signatures == nil && !s.Attested {
			barePackages.Store(signedText(p), true)
		} else if s.Signatures != nil {
			signedPackages.LoadOrStore(signedText(p), false)
		}
		// npm makes do with a SHA-1 where a mirror drops the hash that was signed.
		if s.Signatures == nil || !strings.Contains(p.Integrity, "sha512-") {
			continue
		}
		if _, asked := keys[s.Registry]; !asked {
			keys[s.Registry], _ = catalog.Get(ctx, launcher.Request{Name: name}, npmKeysPath)
		}
		if keys[s.Registry] == nil {
			continue
		}
		signed := provenance.NPMRelease{
			Name: name, Version: p.Version, Integrity: p.Integrity, Published: releaseTime(s.Time),
		}
		switch err := provenance.NPMSignature(signed, s.Signatures, keys[s.Registry]); {
		case errors.Is(err, provenance.ErrInvalid):
			return forged("registry's signature", name, p.Version, err)
		case err == nil:
			signedPackages.Store(signedText(p), true)
		}
	}
	return ctx.Err()
}
