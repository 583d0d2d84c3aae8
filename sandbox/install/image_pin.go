package install

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// LocalImage starts the pin of an image that was built on this machine. Docker's id of it follows.
const LocalImage = "docker:"

// PinImage returns the digest that ref means today: that of its index, if it has
// several platforms. For an image that only this machine's Docker has, it starts with [LocalImage].
func (in Installer) PinImage(ctx context.Context, ref string) (string, error) {
	parsed, err := parseReference(ref)
	if err != nil {
		return "", err
	}
	in.progress("resolving %s", ref)
	_, byDigest := parsed.(name.Digest)
	var local localImage
	if !byDigest {
		local, _ = inspectImage(ctx, usualEngine(), ref) // a machine needs no Docker to run an image
	}
	if local.ID != "" && !local.isPublished(ctx, parsed.Context()) {
		return LocalImage + local.ID, context.Cause(ctx)
	}
	descriptor, err := fetchDescriptor(ctx, parsed, nil)
	switch {
	case err == nil:
		return descriptor.Digest.String(), nil
	case local.ID != "" && isWithheld(err):
		return LocalImage + local.ID, nil
	}
	return "", explainPull(ctx, ref, err)
}

func isWithheld(err error) bool {
	return hasStatus(err, http.StatusNotFound, http.StatusUnauthorized, http.StatusForbidden)
}

// A localImage is what `docker image inspect` says.
type localImage struct {
	ID           string
	RepoDigests  []string
	Descriptor   *struct{} // only the containerd store has one
	ManifestType string    // only Podman has one
}

// usualEngine returns the engine whose own images can be pinned. Its Path is empty if the machine has none.
func usualEngine() program.Engine {
	engine, _ := program.FindEngine()
	return engine
}

// inspectImage asks docker or podman. It returns the zero value if there is no such image or program, and an
// error if the program can't say.
func inspectImage(ctx context.Context, engine program.Engine, ref string) (image localImage, err error) {
	if engine.Path == "" {
		return image, nil
	}
	out, err := engine.Ask(ctx, "image", "inspect", "--format", "{{json .}}", "--", ref)
	if err != nil {
		_, err = engine.Ask(ctx, "version")
		return image, err
	}
	err = json.Unmarshal(bytes.Trim(out, "[] \n"), &image) // Podman 4 prints a list
	if image.ID != "" && !strings.Contains(image.ID, ":") {
		image.ID = "sha256:" + image.ID
	}
	return image, err
}

// isPublished reports whether the image came from that repository, or went to it. One that was built here must
// not be taken for a stranger's of the same name. RepoDigests alone can't tell: Podman and Docker's containerd
// store list one for every tag, so the registry must confirm that it has that very digest.
func (image localImage) isPublished(ctx context.Context, repository name.Repository) bool {
	isPodmans := image.ManifestType != ""
	if isPodmans && repository.RegistryStr() == "localhost" { // which it puts before a name that has no registry
		return false
	}
	for _, listed := range image.RepoDigests {
		digest, err := name.NewDigest(listed)
		if err != nil || digest.Context().Name() != repository.Name() {
			continue
		}
		_, err = fetchDescriptor(ctx, digest, nil)
		// The older store, where an id is no manifest's digest, lists only what a registry has had. An outage
		// there is reported, rather than taken for an image that was built here.
		isOlderStore := digest.DigestStr() != image.ID && image.Descriptor == nil && !isPodmans
		if err == nil || isOlderStore && !isWithheld(err) {
			return true
		}
	}
	return false
}

// CheckImage fails if a docker or podman line may mean a local image that [Installer.PinImage] can't see.
func (l Launch) CheckImage(ctx context.Context, ref string) error {
	parsed, err := parseReference(ref)
	if err != nil || len(l.Command) == 0 || strings.Contains(ref, "@") {
		return err
	}
	engine := l.launcher()
	if engine != "docker" && engine != "podman" {
		return nil
	}
	for _, variable := range []string{"DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST", "CONTAINER_CONNECTION"} {
		isContainers := strings.Contains(strings.Join(l.Command, " "), variable) // as in -e DOCKER_HOST=...
		if !isContainers && l.getenv(variable) != os.Getenv(variable) {
			return problem.New("the server's %s names another daemon, which may have its own image %s", variable, ref).
				Hint("export the same %s and try again, or name the image by its digest", variable)
		}
	}
	// Only a name with no registry in it can belong to a stranger.
	namesRegistry := strings.ContainsAny(ref[:max(0, strings.IndexByte(ref, '/'))], ".:")
	asked := usualEngine()
	if engine == "podman" {
		path, _ := program.Find(engine)
		asked = program.EngineAt(path)
	}
	local, err := inspectImage(ctx, asked, ref)
	if err != nil && !namesRegistry {
		return problem.New("%s can't be asked whether %s was built on this machine: %.300v", engine, ref, err).
			Hint("start %s; for Docker Hub's image of that name, write docker.io/%s", engine, ref)
	}
	if engine != "podman" || local.ID == "" {
		return nil
	}
	pinned, _ := inspectImage(ctx, usualEngine(), ref) // Docker may be installed too
	if pinned.ID != local.ID && !local.isPublished(ctx, parsed.Context()) {
		return problem.New("podman has its own image %s, which is not the image in %s", ref, parsed.Context().Name()).
			Hint("name the image with its registry; if it was built here, push it to one first, " +
				"or copy it to Docker with `podman save` and `docker load`")
	}
	return nil
}

func saveLocalImage(ctx context.Context, ref, id, work string) (v1.Image, error) {
	engine := usualEngine()
	archive := filepath.Join(work, "image.tar")
	if _, err := engine.Run(ctx, nil, "save", "--output", archive, id); err != nil {
		if _, err := engine.Ask(ctx, "version"); err != nil {
			return nil, problem.New("%s was pinned from one machine's own Docker, "+
				"and Docker can't be reached here: %.300v", ref, err).
				Hint("start Docker, or push the image to a registry and lock that name")
		}
		return nil, problem.New("%s was pinned from one machine's own Docker, "+
			"and this machine's Docker doesn't have that very image", ref).
			Hint("push it to a registry, and lock that name; or build it here, and run `mcpcage lock --update` for this server")
	}
	return tarball.ImageFromPath(archive, nil)
}

const (
	defaultNodeImage   = "node:24-slim"
	defaultPythonMinor = 13

	machinePinVersion = 1
)

// A machinePin is the file in the state folder that records a default image's digest.
type machinePin struct {
	Version int    `json:"version"`
	Image   string `json:"image"`
	Digest  string `json:"digest"`
}

// DefaultImage names the official image of the interpreter that a command needs.
func DefaultImage(command []string, packages []lockfile.Package) (string, error) {
	r, isPackage, err := launcher.Parse(command)
	minor := defaultPythonMinor
	switch program := strings.Join(launcher.Plain(command[:min(1, len(command))]), ""); {
	case err != nil:
		return "", err
	case isPackage && !r.Python || program == "node":
		return defaultNodeImage, nil
	case askedMinor(r) != 0:
		minor = askedMinor(r)
	case isPackage:
		main, _ := MainPackage(r, packages)
		minor = max(minor, oldestPython(main))
	case program != "python" && program != "python3":
		return "", problem.New("there is no default image for %q", program).
			Hint("name a Linux image that has it with --base-image")
	}
	return fmt.Sprintf("python:3.%d-slim", minor), nil
}

// MachinePin returns the digest that this machine has recorded for a default
// image. If there is none yet, or to refresh it, it records today's.
func (in Installer) MachinePin(ctx context.Context, ref string, refresh bool) (string, error) {
	path := store.BaseImages.In(in.Cage.StateDir, strings.NewReplacer(":", "-", "/", "-").Replace(ref)+".json")
	if !refresh {
		if digest, err := readMachinePin(path); digest != "" || err != nil {
			return digest, err
		}
	}
	if in.LookOnly {
		return "", ErrNotInstalled
	}
	release, err := store.Lock(ctx, path+".lock")
	if err != nil {
		return "", err
	}
	defer release()
	if digest, err := readMachinePin(path); digest != "" && err == nil && !refresh {
		return digest, nil
	}
	digest, err := in.PinImage(ctx, ref)
	if err != nil {
		return "", err
	}
	return digest, store.WriteJSON(path, machinePin{machinePinVersion, ref, digest})
}

// readMachinePin returns "" if there is none.
func readMachinePin(path string) (digest string, err error) {
	var pin machinePin
	format := store.Format{Version: machinePinVersion, Remedy: "delete that file to record today's image"}
	_, err = format.Read(path, &pin)
	return pin.Digest, err
}
