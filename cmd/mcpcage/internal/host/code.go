package host

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/share"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

const installTimeout = 30 * time.Minute

func installContext(ctx context.Context) (context.Context, context.CancelFunc) {
	cause := problem.New("fetching the server's code didn't finish within %s", installTimeout).
		Hint("check the network, and your npm, uv or Docker settings")
	return context.WithTimeoutCause(ctx, installTimeout, cause)
}

// Pins say exactly which code a server runs.
type Pins struct {
	Packages    []lockfile.Package
	ImageDigest string
	Publisher   lockfile.Publisher
	Age         *render.ReleaseAge // of packages that have just been resolved
	// PassedOver tells of the malware that resolving has done without.
	PassedOver []string

	waysOut []string // the hints, if resolving has found no tree without malware
}

// PinsOf returns an entry's pins, or none for nil.
func PinsOf(e *lockfile.Entry) Pins {
	if e == nil {
		return Pins{}
	}
	return Pins{Packages: e.Packages, ImageDigest: e.ImageDigest, Publisher: e.Publisher}
}

// Code is what a server runs: a package or an image, which is pinned and installed, or else a local command.
type Code struct {
	Pins
	// Request is the package that the command asks for, if IsPackage. Err says why a launcher's line can't be read.
	Request   launcher.Request
	IsPackage bool
	Err       error
	// Picked says that mcpcage chose the version in Request, so nobody has vouched for young releases in its tree.
	Picked bool
	// RaisedFrom is the version that --latest has moved the server from. It may stay there if all above is malware.
	RaisedFrom string
	// Vets has FindMove pass over releases that are known malware. It is for a command that resolves nothing.
	Vets bool

	avoided install.Avoided
	config  lockfile.Server
	server  *Server // whose cage installs it
}

// Code returns the server's code. In an image, a launcher is a program like any other.
func (s *Server) Code() Code {
	c := Code{config: s.config, server: s}
	if s.pins != nil {
		c.Pins = *s.pins
	} else if entry, err := s.entry(); err == nil {
		c.Pins = PinsOf(entry)
	}
	if s.config.Image == "" {
		c.Request, c.IsPackage, c.Err = launcher.Parse(expandAll(s.config.Command, s.lock.Root()))
	}
	return c
}

func (c Code) installer() install.Installer {
	in := install.Installer{Cage: c.server.Cage(), Scripts: c.config.InstallScripts, Progress: c.server.Progress}
	in.Vet, in.Avoided = c.vet, c.avoided
	if c.config.From != "" {
		in.Source = share.Source(c.server.machine.Store(), c.config.From)
	}
	return in
}

// Download is install.Installer.Download for the packages, if there are any.
func (c Code) Download(ctx context.Context, everyPlatform bool) (_ []install.Archive, discard func(), _ error) {
	if !c.IsPackage {
		return nil, func() {}, c.server.named(c.Err)
	}
	ctx, cancel := installContext(ctx)
	defer cancel()
	archives, discard, err := c.installer().Download(ctx, c.Request, c.Packages, everyPlatform)
	return archives, discard, c.server.named(err)
}

// InstallFrom is Install with the packages that Download returned, which it uses up.
func (c Code) InstallFrom(ctx context.Context, archives []install.Archive) error {
	in := c.installer()
	in.Source = func(context.Context, string, func(string) bool) ([]install.Archive, error) { return archives, nil }
	_, err := c.prepare(ctx, in)
	return c.server.named(err)
}

// PinPackages returns the pins with the packages that the command means today. A local command has none.
func (c Code) PinPackages(ctx context.Context) (Pins, error) {
	ctx, cancel := installContext(ctx)
	defer cancel()
	pins, err := Pins{ImageDigest: c.ImageDigest}, c.Err
	if c.IsPackage {
		pins, err = c.resolveClean(ctx)
		pins.ImageDigest = c.ImageDigest
	}
	return pins, c.server.named(err)
}

// PinImage returns the pins with the digest that the image's name means today. The machine keeps the digest of a
// default base image.
func (c Code) PinImage(ctx context.Context) (pins Pins, err error) {
	ctx, cancel := installContext(ctx)
	defer cancel()
	pins = c.Pins
	pins.ImageDigest = ""
	if ref := c.config.PinnedImage(); ref != "" {
		pins.ImageDigest, err = c.installer().PinImage(ctx, ref)
	} else if c.usesDefaultImage() {
		_, _, err = c.defaultImage(ctx, c.installer(), true)
	}
	return pins, c.server.named(err)
}

// IsLocalImage reports whether only the Docker that built the pinned image has it.
func (p Pins) IsLocalImage() bool { return strings.HasPrefix(p.ImageDigest, install.LocalImage) }

// UsesImage reports whether the server runs from an image, or on a base image.
func (c Code) UsesImage() bool { return c.config.PinnedImage() != "" || c.usesDefaultImage() }

// usesDefaultImage is true wherever the cage is Linux, and the host's interpreter is not built for that.
func (c Code) usesDefaultImage() bool {
	needsLinux := !c.config.Uncaged && c.config.PinnedImage() == "" && c.config.URL == ""
	return c.config.BaseImage == lockfile.DefaultBaseImage ||
		runtime.GOOS != "linux" && needsLinux && c.server.Cage().Runtime != sandbox.Seatbelt
}

func (c Code) defaultImage(ctx context.Context, in install.Installer, refresh bool) (ref, digest string, err error) {
	ref, err = install.DefaultImage(c.config.Command, c.Packages)
	if err == nil {
		digest, err = in.MachinePin(ctx, ref, refresh)
	}
	return ref, digest, err
}

// Install fetches what the cache lacks of the server's code, and returns the cage that runs it.
func (c Code) Install(ctx context.Context) (sandbox.Config, error) {
	cage, err := c.prepare(ctx, c.installer())
	return cage, c.server.named(err)
}

// Installed is like Install, but fetches nothing. With install.ErrNotInstalled, the cage names what there is.
func (c Code) Installed(ctx context.Context) (sandbox.Config, error) {
	in := c.installer()
	in.LookOnly = true
	return c.prepare(ctx, in)
}

func (c Code) prepare(ctx context.Context, in install.Installer) (sandbox.Config, error) {
	ctx, cancel := installContext(ctx)
	defer cancel()
	err := cmp.Or(c.Err, c.server.checkSeatbelt(in.Cage))
	ref, digest := c.config.PinnedImage(), c.ImageDigest
	if err == nil && c.usesDefaultImage() {
		ref, digest, err = c.defaultImage(ctx, in, false)
	}
	if err == nil && c.config.Image != "" {
		in.Cage.Image, err = in.Image(ctx, ref, digest)
	} else if err == nil && ref != "" {
		in.Cage.BaseImage, err = in.Image(ctx, ref, digest)
	}
	if err != nil || !c.IsPackage {
		return in.Cage, err
	}
	return c.prepareVetted(ctx, in)
}

// SkippedScripts names the packages whose install scripts the lock doesn't allow.
func (c Code) SkippedScripts() (names []string) {
	if c.IsPackage && !c.Request.Python {
		for _, name := range install.WithScripts(c.Request, c.Packages) {
			if !slices.Contains(c.config.InstallScripts, name) {
				names = append(names, name)
			}
		}
	}
	return names
}

// CacheFolders returns the parts of the cache that a cage uses.
func CacheFolders(c sandbox.Config) []string {
	all := []string{c.NodePackages, c.PythonPackages, c.Image, c.BaseImage}
	return slices.DeleteFunc(all, func(dir string) bool { return dir == "" })
}

// CacheItems returns as much as the cache has of the server's code.
func (c Code) CacheItems(ctx context.Context) []install.Item {
	if c.server.IsRemote() {
		return nil
	}
	cage, _ := c.Installed(ctx) // the cage names what there is, even if a part is missing
	folders := CacheFolders(cage)
	if len(folders) == 0 {
		return nil
	}
	return install.Items(c.server.machine.CacheDir, folders...)
}

// CheckInstalled reads every file that the cache has of the server's code, and fails if one was changed, added or
// removed since it was installed. Code that is not installed passes, since installing checks the lock's hashes.
func (c Code) CheckInstalled(ctx context.Context) error {
	for _, item := range c.CacheItems(ctx) {
		if item.Intact() {
			continue
		}
		e := problem.New("%s has changed in the cache since it was installed, so it is not the pinned code", item.Label).
			Hint("find out what changed %s", item.Dir).
			Hint("then run %s to install the code again", c.server.Command("cache fill"))
		if c.config.Uncaged {
			e = e.Hint("an uncaged server can write there itself; if it keeps data there, move that first")
		}
		return e
	}
	return nil
}
