// Package share stores a server or an agent with its packages in an OCI registry, signed, and reads it back.
//
// An artifact is an OCI manifest whose artifactType has the format's version. Its config is empty, its first layer is
// a small lockfile, and each further layer is a package's own file, sorted by name. It holds no time, tag or key,
// so equal content has one digest. The signature is a second artifact in the same repository; see signature.go.
package share

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

const (
	anyVersion   = "application/vnd.mcpcage.bundle."
	artifactType = anyVersion + "v1"
	lockType     = "application/vnd.mcpcage.lock.v1+toml"
	packageType  = "application/vnd.mcpcage.package.v1"
	emptyType    = "application/vnd.oci.empty.v1+json"
	nameKey      = "dev.mcpcage.package"

	maxManifest = 4 << 20 // what registries should take
	maxLock     = 64 << 20
	maxPackage  = 2 << 30
	maxTotal    = 32 << 30
)

type manifest struct {
	SchemaVersion int             `json:"schemaVersion"`
	MediaType     types.MediaType `json:"mediaType"`
	ArtifactType  string          `json:"artifactType"`
	Config        descriptor      `json:"config"`
	Layers        []descriptor    `json:"layers"`
}

type descriptor struct {
	MediaType   types.MediaType   `json:"mediaType"`
	Digest      v1.Hash           `json:"digest"`
	Size        int64             `json:"size"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d descriptor) name() string { return d.Annotations[nameKey] }

// A blob is a descriptor with its content.
type blob struct {
	descriptor
	open func() (io.ReadCloser, error)
}

func newBlob(mediaType types.MediaType, open func() (io.ReadCloser, error)) (b blob, err error) {
	b = blob{descriptor{MediaType: mediaType}, open}
	content, err := open()
	if err != nil {
		return b, err
	}
	defer func() { _ = content.Close() }()
	b.Digest, b.Size, err = v1.SHA256(content)
	return b, err
}

func inMemory(mediaType types.MediaType, data []byte) blob {
	b, _ := newBlob(mediaType, func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
	return b
}

// An artifact is a manifest with all that it names.
type artifact struct {
	manifest []byte
	blobs    []blob
}

func newArtifact(kind string, layers ...blob) artifact {
	config := inMemory(emptyType, []byte("{}"))
	m := manifest{SchemaVersion: 2, MediaType: types.OCIManifestSchema1, ArtifactType: kind, Config: config.descriptor}
	for _, layer := range layers {
		m.Layers = append(m.Layers, layer.descriptor)
	}
	data, _ := json.Marshal(m) // it is plain data
	return artifact{data, append(layers, config)}
}

func digestOf(data []byte) string { return inMemory("", data).Digest.String() }

func pack(lock string, archives []install.Archive) (artifact, error) {
	var packages []blob
	for _, a := range archives {
		b, err := newBlob(packageType, func() (io.ReadCloser, error) { return localfs.Open(a.Path) })
		if err != nil {
			return artifact{}, err
		}
		b.Annotations = map[string]string{nameKey: a.Name}
		packages = append(packages, b)
	}
	order := func(a, b blob) int {
		return cmp.Or(cmp.Compare(a.name(), b.name()), cmp.Compare(a.Digest.Hex, b.Digest.Hex))
	}
	slices.SortFunc(packages, order)
	packages = slices.CompactFunc(packages, func(a, b blob) bool { return order(a, b) == 0 })
	a := newArtifact(artifactType, append([]blob{inMemory(lockType, []byte(lock))}, packages...)...)
	_, err := parseManifest(a.manifest) // push nothing that pull would refuse
	return a, err
}

// parseManifest refuses all that pack wouldn't make.
func parseManifest(data []byte) (m manifest, err error) {
	switch {
	case len(data) > maxManifest:
		return m, refusal("the artifact's manifest is larger than 4 MiB", smaller)
	case json.Unmarshal(data, &m) != nil || !strings.HasPrefix(m.ArtifactType, anyVersion):
		return m, refusal("the artifact is not a server or agent that mcpcage pushed", imageHint)
	case m.ArtifactType != artifactType:
		return m, refusal("a newer mcpcage pushed the artifact", "upgrade mcpcage")
	case len(m.Layers) == 0 || m.Layers[0].MediaType != lockType:
		return m, refusal("the artifact holds no lockfile", pushAgain)
	}
	total, limit := int64(0), int64(maxLock)
	for i, layer := range m.Layers {
		total += layer.Size
		if layer.Size < 0 || layer.Size > limit || total > maxTotal {
			return m, refusal("the artifact is too large: a lockfile may have 64 MiB, a package 2 GiB, and all 32 GiB", smaller)
		}
		limit = maxPackage
		isPackage := layer.MediaType == packageType && isPackageName(layer.name())
		if layer.Digest.Algorithm != "sha256" || i > 0 && !isPackage {
			return m, refusal(fmt.Sprintf("the artifact holds %.100q, which is no package", layer.name()), pushAgain)
		}
	}
	return m, nil
}

// isPackageName allows a slash only after an npm scope.
func isPackageName(name string) bool {
	if strings.HasPrefix(name, "@") {
		name = strings.Replace(name, "/", "", 1)
	}
	isUnsafe := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`/\:`, r) }
	return name != "" && name[0] != '.' && len(name) <= 255 && !strings.ContainsFunc(name, isUnsafe)
}

// Push stores a lockfile and its packages, signed, and returns the artifact's digest. The tag moves last.
func Push(
	ctx context.Context, store secrets.Store, ref Reference, key Key, lock string, archives []install.Archive,
) (digest string, err error) {
	defer func() { err = explain(ctx, "push", ref, err) }()
	a, err := pack(lock, archives)
	if err != nil {
		return "", err
	}
	r, err := connect(ctx, store, ref)
	if err != nil {
		return "", err
	}
	digest = digestOf(a.manifest)
	for _, tag := range []string{"", ref.Tag} {
		s := statement{ref.Repository, tag, digest}
		if err := r.put(ctx, s.place(), s.sign(key)); err != nil {
			return "", err
		}
	}
	return digest, r.put(ctx, ref.Tag, a)
}

// A Signed is an artifact whose digest and signature hold. Whether its key is to be trusted is up to the caller.
type Signed struct {
	Digest      string
	Fingerprint string
	Lock        []byte
}

// Open reads an artifact, without its packages.
func Open(ctx context.Context, store secrets.Store, ref Reference) (_ *Signed, err error) {
	defer func() { err = explain(ctx, "pull", ref, err) }()
	r, err := connect(ctx, store, ref)
	if err != nil {
		return nil, err
	}
	m, digest, err := r.bundle(ctx, ref)
	if err != nil {
		return nil, err
	}
	s := &Signed{Digest: digest}
	s.Fingerprint, err = r.signer(ctx, statement{ref.Repository, ref.Tag, digest})
	if err != nil {
		return nil, err
	}
	s.Lock, err = r.read(ctx, m.Layers[0])
	return s, err
}

func (r *repository) bundle(ctx context.Context, ref Reference) (m manifest, digest string, err error) {
	data, err := r.manifest(ctx, ref.Tag, ref.Digest)
	if err == nil {
		m, err = parseManifest(data)
	}
	return m, digestOf(data), err
}

// Source returns the packages of the artifact that a server's from key names.
// The hashes in mcp.lock vouch for them, so no signature is needed.
func Source(store secrets.Store, from string) install.Source {
	return func(ctx context.Context, dir string, wanted func(string) bool) (archives []install.Archive, err error) {
		ref, err := Parse(from)
		if err != nil {
			return nil, err
		}
		defer func() {
			err = explain(ctx, "fetch packages from", ref, err)
			if err != nil {
				err = problem.WithHints(err, problem.Describe(err).Hints...).
					Hint("to fetch them from their own registry, remove the server's from key")
			}
		}()
		r, err := connect(ctx, store, ref)
		if err != nil {
			return nil, err
		}
		m, _, err := r.bundle(ctx, ref)
		if err != nil {
			return nil, err
		}
		layers := slices.DeleteFunc(m.Layers[1:], func(d descriptor) bool { return !wanted(d.name()) })
		archives = make([]install.Archive, len(layers))
		return archives, each(ctx, len(layers), func(ctx context.Context, i int) error {
			archives[i] = install.Archive{Name: layers[i].name(), Path: filepath.Join(dir, fmt.Sprint(i, ".tgz"))}
			f, err := os.Create(archives[i].Path)
			if err != nil {
				return refusal(err.Error(), "make the cache writable, and check its free space")
			}
			return cmp.Or(r.copy(ctx, f, layers[i]), f.Close())
		})
	}
}
