package sandbox

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/pid1"
)

// What a server sees of itself, the same on every machine and under every runtime.
const (
	cageName    = "mcpcage" // the user and the host
	cageInit    = grant.CageFolder + "/init"
	cageHome    = grant.CageFolder + "/home"
	cageInstall = grant.CageFolder + "/install"
)

var (
	scratchFolders = []string{"/tmp", cageHome}
	// The parts of /etc that programs need and that hold no secret.
	systemSettings = []string{
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/services", "/etc/protocols",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
		"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf", "/etc/java*",
	}
	networkSettings = []string{"/etc/hosts", "/etc/resolv.conf"}
)

// A layout is a cage as every runtime must build it.
type layout struct {
	links    map[string]string // at the top of the root, such as bin -> usr/bin
	mounts   []grant.Mount     // sorted
	allowNet bool
	launch   pid1.Launch
}

func newLayout(c Config) (*layout, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p, args, err := resolveCommand(c, cageInstall)
	if err != nil {
		return nil, err
	}
	policy := newPolicy(c)
	granted, err := resolveGrants(c, policy)
	if err != nil {
		return nil, err
	}
	for _, path := range p.Needs {
		mounts, err := policy.ResolveProgram(path)
		if err != nil {
			return nil, err
		}
		granted = append(granted, mounts...)
	}
	if granted, err = policy.Cover(granted, append(slices.Clone(c.Protect), self)); err != nil {
		return nil, err
	}

	l := &layout{links: map[string]string{}, allowNet: c.AllowNet}
	l.launch = pid1.Launch{Args: args, Dir: c.Root, Umask: umask(), Env: environment(map[string]string{
		"HOME": cageHome, "USER": cageName, "LOGNAME": cageName, "PATH": "/usr/local/bin:/usr/bin:/bin",
	}, c.Env, p.Dirs)}
	l.addSystem()
	if err := l.addGrants(granted); err != nil {
		return nil, err
	}
	l.add(cageInit, self)
	if c.NodePackages != "" {
		l.add(cageInstall, c.NodePackages)
	}
	// Below /tmp the working folder would be writable, and writes to it lost.
	l.hideBelow([]string{"/tmp"}, granted, c.Root)
	l.hideBelow(grant.SystemFolders, granted, append(grant.Homes(), c.Root, c.StateDir)...)
	slices.SortFunc(l.mounts, grant.ByPath)

	l.launch.Writable = append([]string{"/dev"}, scratchFolders...)
	for _, m := range l.mounts {
		if m.Access == grant.Writable {
			l.launch.Writable = append(l.launch.Writable, m.Path)
		} else {
			l.launch.ReadOnly = append(l.launch.ReadOnly, m.Path)
		}
	}
	l.launch.Readable = append([]string{"/proc", "/etc", "/.dockerenv"}, l.launch.ReadOnly...)
	l.launch.ReadOnly = append(l.launch.ReadOnly, "/")
	return l, nil
}

// add shows a host path read-only, if it exists.
func (l *layout) add(path, source string) {
	source, err := filepath.EvalSymlinks(source)
	if err != nil {
		return
	}
	if info, err := os.Stat(source); err == nil {
		l.mounts = append(l.mounts, grant.Mount{Path: path, Source: source, IsDir: info.IsDir()})
	}
}

// hideBelow empties each of the folders that lies below one of the parents and is not granted.
func (l *layout) hideBelow(parents []string, granted []grant.Mount, folders ...string) {
	for _, dir := range folders {
		dir, err := filepath.EvalSymlinks(dir)
		below := slices.ContainsFunc(parents, func(parent string) bool { return grant.Within(filepath.Dir(dir), parent) })
		isGranted := slices.ContainsFunc(granted, func(m grant.Mount) bool { return grant.Within(dir, m.Path) })
		hidden := grant.Mount{Path: dir, Access: grant.Hidden, IsDir: true}
		if err == nil && below && !isGranted && !slices.Contains(l.mounts, hidden) {
			l.mounts = append(l.mounts, hidden)
		}
	}
}

// umask reads the mask without setting it, which other threads would feel.
func umask() *int {
	status, _ := os.ReadFile("/proc/self/status")
	mask := 0o077
	if _, rest, ok := strings.Cut(string(status), "\nUmask:"); ok {
		_, _ = fmt.Sscanf(rest, "%o", &mask)
	}
	return &mask
}

func (l *layout) shows(path string) bool {
	return slices.ContainsFunc(l.mounts, func(m grant.Mount) bool { return grant.Within(path, m.Path) })
}

func (l *layout) addSystem() {
	for _, dir := range grant.SystemFolders {
		if target, err := os.Readlink(dir); err == nil && filepath.Dir(dir) == "/" {
			l.links[dir[1:]] = target
		} else {
			l.add(dir, dir)
		}
	}
	patterns := systemSettings
	if l.allowNet {
		patterns = slices.Concat(patterns, networkSettings)
	}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		for _, path := range paths {
			l.add(path, path)
		}
	}
}

func (l *layout) addGrants(granted []grant.Mount) error {
	// An alias that goes through a link which the cage has anyway, such as /bin, can't be mounted.
	granted = slices.DeleteFunc(granted, func(m grant.Mount) bool {
		return m.Path != m.Source && slices.ContainsFunc(grant.SystemFolders, func(dir string) bool { return grant.Within(m.Path, dir) })
	})
	l.mounts = slices.DeleteFunc(l.mounts, func(system grant.Mount) bool {
		return slices.ContainsFunc(granted, func(m grant.Mount) bool { return grant.Within(system.Path, m.Path) })
	})
	for _, m := range granted {
		if m.Access == grant.Hidden {
			continue
		}
		identity, err := pid1.Identify(m.Source)
		if err != nil {
			return err
		}
		identity.Path = m.Path
		l.launch.Expect = append(l.launch.Expect, identity)
	}
	l.mounts = append(l.mounts, granted...)
	return nil
}
