package sandbox

import (
	"io"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/rootfs"
)

const cageInit = grant.CageFolder + "/init"

// cageBrowser stands in for xdg-open. It is init under another name, and does nothing: the supervisor has read its
// argument by the time it runs.
const cageBrowser = grant.CageFolder + "/browser/xdg-open"

// A Plan is a cage as every backend must build it: the grants, resolved and checked, as mounts.
// A backend sees nothing of the program or its environment, which only init is told, once it is up.
type Plan struct {
	Mounts []grant.Mount     // sorted
	Links  map[string]string // at the top of the root, such as bin -> usr/bin
	// Image is the folder of the image that is the root. Without one, the root is empty but for Mounts.
	Image string
	// Packages is the folder that Mounts show read-only at grant.CageInstall, or "".
	Packages string
	// InitDir is the folder that init starts in. The backend makes it if it is missing.
	InitDir string

	AllowNet bool
	// Certificates are the CAs that the cage trusts besides the system's.
	Certificates []byte
	// GitSettings is text for the /etc/gitconfig of a cage with no image.
	GitSettings string
	// Limits has its defaults filled in.
	Limits Limits

	// FailedLately says that this backend has failed on this machine, so that a quick test may save building the cage.
	FailedLately bool
	// InPlace is nil unless the plan is for a backend that mounts nothing. That backend needs little else.
	InPlace *InPlace

	// StateDir and CacheDir are where a backend keeps its own files.
	StateDir, CacheDir string

	image     *rootfs.Image // nil without an Image
	loader    []string      // what init is run by, if anything
	launch    cageinit.Launch
	granted   []grant.Mount // at their paths on the host
	missing   []missingGrant
	reserved  []string // paths in the cage's own folders that the program may not make or remove
	temporary string   // the run's temporary folder, or ""
	stderr    io.Writer

	besideCode map[string][]string // the pinned names in each folder of Config.BesideCode that is writable

	homeChanged func() bool // reports whether another cage has changed the links in the kept home; may be nil
	releases    []func()    // of what the cage holds on the host
}

// InitArgs returns the command that runs init in the cage, with one of cageinit's transports.
func (p *Plan) InitArgs(transport string) []string {
	return slices.Concat(p.loader, []string{cageInit, cageinit.Command, transport})
}

// Relayed reports whether init passes the program's connections to a relay outside the cage.
func (p *Plan) Relayed() bool { return p.launch.Network != nil }

// Supervised is false for the fallback, in which mounts guard the grants.
func (p *Plan) Supervised() bool { return p.launch.Supervisor != nil }

// StartLinks returns the targets of the symlinks that init is to make, by their paths.
func (p *Plan) StartLinks() map[string]string { return p.launch.Links }

// AllCertificates returns Certificates and the system's CAs.
func (p *Plan) AllCertificates() string {
	return strings.TrimSpace(string(p.Certificates)+string(systemRoots())) + "\n"
}

// Shows reports whether a path of the cage lies in one of the mounts.
func (p *Plan) Shows(path string) bool {
	return slices.ContainsFunc(p.Mounts, func(m grant.Mount) bool { return grant.Within(path, m.Path) })
}

// add shows a host path read-only, if it exists.
func (p *Plan) add(path, source string) {
	source, err := localfs.EvalSymlinks(source)
	if err != nil {
		return
	}
	if info, err := localfs.Stat(source); err == nil {
		p.Mounts = append(p.Mounts, grant.Mount{Path: path, Source: source, IsDir: info.IsDir()})
	}
}
