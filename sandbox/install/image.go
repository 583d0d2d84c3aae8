package install

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

var (
	imagePin = lazyregexp.Matcher(`^(` + LocalImage + `)?sha256:[0-9a-f]{64}$`)

	errOtherPlatform = errors.New("the image is for another platform")
	errOtherContent  = errors.New("a part of the image doesn't match its digest")
)

func parseReference(ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, problem.New("%q is not the name of an image", ref).
			Hint("write it as for docker run, such as registry.example/team/server:1.2")
	}
	return parsed, nil
}

// Image returns the folder in the cache that holds the image of that digest, for
// this machine's processor. It pulls it from ref's repository if need be.
func (in Installer) Image(ctx context.Context, ref, digest string) (string, error) {
	if !imagePin(digest) {
		return "", problem.New("the image %s has no digest, so it isn't pinned", ref).Hint(updateRemedy)
	}
	if _, named, ok := strings.Cut(ref, "@"); ok && named != digest {
		return "", problem.New("the image %s is pinned to another digest than it names", ref).Hint(updateRemedy)
	}
	// The stored image names the user in /etc/passwd.
	entry := cache.At(in.Cage.CacheDir, cache.Image, digest, runtime.GOARCH, os.Geteuid(), os.Getegid())
	return in.fill(ctx, entry, ref, "pulling "+ref, func(dir, work string) (err error) {
		var image v1.Image
		if id, isLocal := strings.CutPrefix(digest, LocalImage); isLocal {
			image, err = saveLocalImage(ctx, ref, id, work)
		} else {
			image, err = pull(ctx, ref, digest)
		}
		if err == nil {
			err = storeImage(image, work, dir)
		}
		return explainPull(ctx, ref, err)
	})
}

func pull(ctx context.Context, ref, digest string) (v1.Image, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return nil, err
	}
	sizes := map[string]int64{}
	descriptor, err := fetchDescriptor(ctx, parsed.Context().Digest(digest), sizes)
	if hasStatus(err, http.StatusNotFound) {
		return nil, problem.New("refusing to run %s: its registry no longer has the pinned image", ref).
			Hint("the tag may now name another image; find out why, " +
				"and if you trust that image, run `mcpcage lock --update` for this server")
	} else if err != nil {
		return nil, err
	}
	image, err := descriptor.Image()
	if err != nil {
		if lacksThisPlatform(descriptor.Manifest) {
			err = errOtherPlatform
		}
		return nil, err
	}
	manifest, err := image.Manifest()
	if err != nil {
		return nil, err
	}
	for _, blob := range append(manifest.Layers, manifest.Config) {
		sizes[blob.Digest.String()] = blob.Size
	}
	return image, nil
}

// lacksThisPlatform is true for an index with no image for this machine. One that names no platform is for amd64.
func lacksThisPlatform(manifest []byte) bool {
	index, err := v1.ParseIndexManifest(bytes.NewReader(manifest))
	return err == nil && index.Manifests != nil && !slices.ContainsFunc(index.Manifests, func(d v1.Descriptor) bool {
		p := cmp.Or(d.Platform, &v1.Platform{OS: "linux", Architecture: "amd64"})
		return p.OS == "linux" && p.Architecture == runtime.GOARCH
	})
}

func storeImage(image v1.Image, work, dir string) error {
	config, err := image.ConfigFile()
	if err != nil {
		return err
	}
	if config.OS != "" && config.OS != "linux" || config.Architecture != "" && config.Architecture != runtime.GOARCH {
		return errOtherPlatform
	}
	layers, err := image.Layers()
	if err != nil {
		return err
	}
	if len(layers) != len(config.RootFS.DiffIDs) {
		return errors.New("the manifest lists other layers than its configuration does")
	}
	spool, err := os.Create(filepath.Join(work, "spool"))
	if err != nil {
		return err
	}
	defer spool.Close()
	tree := rootfs.NewTree(spool)
	for i, layer := range layers {
		if err := addLayer(tree, layer, config.RootFS.DiffIDs[i]); err != nil {
			return err
		}
	}
	c := config.Config
	return tree.Store(dir, rootfs.Image{Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env, WorkDir: c.WorkingDir}, c.User)
}

func addLayer(tree *rootfs.Tree, layer v1.Layer, want v1.Hash) error {
	content, err := layer.Uncompressed()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	hash := sha256.New()
	if err := tree.AddLayer(io.TeeReader(content, hash)); err != nil {
		return err
	}
	if fmt.Sprintf("sha256:%x", hash.Sum(nil)) != want.String() {
		return errOtherContent
	}
	return nil
}

func hasStatus(err error, codes ...int) bool {
	failure, ok := errors.AsType[*transport.Error](err)
	return ok && slices.Contains(codes, failure.StatusCode)
}

func explainPull(ctx context.Context, ref string, err error) error {
	if err == nil || len(problem.Describe(err).Hints) > 0 {
		return err
	}
	if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
		return cache.Unwritable(err)
	}
	e := problem.New("the image %s can't be pulled: %.400s", ref, scrub(err.Error()))
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, errOtherContent), errors.Is(err, gzip.ErrHeader), errors.Is(err, gzip.ErrChecksum):
		return hashMismatch("the content of " + ref)
	case errors.Is(err, errOtherPlatform):
		return problem.New("the image %s is not made for linux/%s", ref, runtime.GOARCH).
			Hint("use the server's npm or Python package, or build its image for this processor")
	case hasStatus(err, http.StatusUnauthorized, http.StatusForbidden):
		return problem.New("the registry refuses to give out %s", ref).
			Hint("check the image's name; if it is private, sign in with `docker login` or `podman login`")
	case hasStatus(err, http.StatusNotFound):
		return problem.New("the registry has no image %s", ref).Hint("check its name and tag")
	case isUntrusted:
		return e.Hint("put your company's CA in /etc/docker/certs.d/HOST/ca.crt or ~/.docker/certs.d/HOST/ca.crt")
	case errors.Is(err, rootfs.ErrMalformed):
		return e.Hint("the image is malformed or hostile; tell its authors")
	}
	return e.Hint("check the network and your Docker settings; " + fillRemedy)
}
