package supervisor

import (
	"path"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A policy judges the cage's paths. The supervisor's mutex guards it.
type policy struct {
	areas         []Area // the longest first
	tree          Tree
	sharedNetwork bool
	bound         func(port uint16)

	scanner  *guarded.Scanner
	found    guarded.Findings
	scanning chan scan // nil unless a scan is under way
	scanned  scan
}

type scan struct {
	found          guarded.Findings
	started, ended time.Time
}

func newPolicy(c Config) *policy {
	p := &policy{areas: slices.Clone(c.Areas), tree: c.Tree, sharedNetwork: c.SharedNetwork, bound: c.Bound}
	slices.SortStableFunc(p.areas, func(a, b Area) int { return len(b.Path) - len(a.Path) })
	p.scanner = &guarded.Scanner{Grants: c.Grants, Paths: c.Paths, Locate: p.locate}
	p.found.Policy = guarded.NewPolicy(c.Grants, c.Paths)
	return p
}

// inCage returns where the cage shows a path of the host, or "".
func (p *policy) inCage(host string) string {
	for i := range p.areas {
		if a := &p.areas[i]; a.Source != "" && guarded.Within(host, a.Source) {
			if a.Path == a.Source {
				return host
			}
			return a.Path + host[len(a.Source):]
		}
	}
	return ""
}

// locate returns where this process finds a path of the host that the cage shows, or "".
func (p *policy) locate(host string) string { return p.tree.Host(p.inCage(host)) }

func (p *policy) startScan() {
	done := make(chan scan, 1)
	p.scanning = done
	go func() {
		start := time.Now()
		found := p.scanner.Scan()
		done <- scan{found, start, time.Now()}
	}()
}

// refresh keeps the findings current while the grants are in use, at a twentieth of the time. A call waits for a
// scan that is quick, or if its own path has changed. Otherwise a large tree would slow every call.
func (p *policy) refresh(name string, a *Area) {
	const share, quick = 20, 5 * time.Millisecond
	took := p.scanned.ended.Sub(p.scanned.started)
	if p.scanning == nil && time.Since(p.scanned.ended) > max(share*took, time.Millisecond) {
		p.startScan()
	}
	if p.scanning != nil && (took < quick || len(p.scanning) > 0 || p.hasChanged(name, a)) {
		p.awaitScan()
	}
}

func (p *policy) awaitScan() {
	p.scanned, p.scanning = <-p.scanning, nil
	p.found = p.scanned.found
}

// scanAfter makes sure that the findings are no older than a time.
func (p *policy) scanAfter(t time.Time) {
	for p.scanned.started.Before(t) {
		if p.scanning == nil {
			p.startScan()
		}
		p.awaitScan()
	}
}

// hasChanged reports whether a file, or a folder above it, has changed since the last scan.
func (p *policy) hasChanged(name string, a *Area) bool {
	const clockTick = 20 * time.Millisecond
	for ; len(name) >= len(a.Path); name = path.Dir(name) {
		var stat unix.Stat_t
		err := unix.Lstat(p.tree.Host(name), &stat)
		if err == nil && time.Unix(stat.Ctim.Unix()).Add(clockTick).After(p.scanned.started) {
			return true
		}
	}
	return false
}

// A verdict says how the cage's programs may use a path.
type verdict struct {
	guarded.Verdict
	area *Area  // nil if the path is in none
	host string // "" unless the path is in a grant
	// isCode says that the path is beside installed code, and might pass for a part of that.
	isCode bool
}

var unnamed = Area{Writable: true}

func (p *policy) judge(name string, isFolder bool) verdict {
	if name == "" {
		return verdict{area: &unnamed}
	}
	for i := range p.areas {
		a := &p.areas[i]
		if !guarded.Within(name, a.Path) {
			continue
		}
		if a.Source == "" {
			isBesideCode := a.OnlyData && name != a.Path
			return verdict{area: a, isCode: isBesideCode && MayBeCode(name[len(a.Path)+1:], isFolder, a.Pinned)}
		}
		if !a.Temporary {
			p.refresh(name, a)
		}
		host := a.Source + name[len(a.Path):]
		return verdict{Verdict: p.found.Judge(host, isFolder), area: a, host: host}
	}
	return verdict{}
}

// isUsers reports whether the path lies in a granted folder, where names are guarded.
func (v verdict) isUsers() bool { return v.host != "" && !v.ByName && !v.Programs }

// fileMode returns the mode that a file at this path may get. Beside installed code it can't be run, or a package that
// downloads its program would run that in place of any later pinned version.
func (v verdict) fileMode(mode uint32) uint32 {
	if v.isBesideCode() {
		return mode &^ 0o111
	}
	return mode
}

func (v verdict) isBesideCode() bool { return v.area != nil && v.area.OnlyData }

func (v verdict) inDevices() bool { return v.area != nil && v.area.Path == "/dev" }

// checkChange returns why nothing at this path may be written, created or removed.
func (v verdict) checkChange() error {
	switch {
	case v.area != nil && v.area.Path == "/proc":
		return unix.EACCES
	case v.area == nil || !v.area.Writable || v.inDevices() || v.host != "" && !v.Write || v.isCode:
		return unix.EROFS
	case v.Locked():
		return unix.EACCES
	}
	return nil
}

// checkChange returns why an existing file may not be changed, moved or removed.
func (s *Supervisor) checkChange(f *file, v verdict) error {
	switch err := v.checkChange(); {
	case err != nil:
		return err
	case v.Rule&guarded.Draft != 0 && f.isBeingWritten(), f.hides(v.Rule):
		return unix.EACCES
	case s.mounts.isReplaced(v.area):
		return unix.ESTALE
	}
	return nil
}
