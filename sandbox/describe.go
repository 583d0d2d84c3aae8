package sandbox

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

var (
	// The parts of /etc that programs need and that hold no secret.
	systemSettings = []string{
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/services", "/etc/protocols",
		"/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/ssl/openssl.cnf", "/etc/ca-certificates", "/etc/crypto-policies",
		"/etc/pki/ca-trust", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/tls/openssl.cnf",
		"/etc/java*", "/etc/chromium.d",
	}
	headerFolders = []string{"/usr/include", "/usr/local/include"}
)

// describe fills in the cage's mounts and its launch. A cage with no supervisor guards its grants with mounts.
func (p *Plan) describe(c Config, supervised bool) error {
	self, binaries, err := initFiles(c)
	if err != nil {
		return err
	}
	c.respellWords()
	prog, args, err := resolveCommand(c, grant.CageInstall)
	if err != nil {
		return err
	}
	var included map[string]string
	if before := prog.Path; !c.Installing { // a build needs all of Node's installation
		included = prog.LeaveOutOtherTools()
		if len(args) > 0 && args[0] == before {
			args = slices.Concat([]string{prog.Path}, args[1:])
		}
	}
	policy := newPolicy(c)
	named, missing, err := resolveGrants(c, policy)
	if err != nil {
		return err
	}
	keep, toBeMade := guardMissing(missing, named)
	commands := findCommands(c, policy, named, included)
	shown := slices.Concat(policy.WithRepositories(named), commands.mounts)
	cover, err := coverGrants(policy, shown, prog.Needs, slices.Concat(c.Protect, keep, binaries), supervised)
	if err != nil {
		return err
	}
	cover.Grants = append(cover.Grants, toBeMade...)

	granted := cover.Mounts
	p.granted, p.missing = slices.Clone(granted), missing
	p.launch = cageinit.Launch{Args: args, Dir: c.Root, Umask: umask(), Links: commands.links}
	env := map[string]string{"PATH": commands.around("/usr/local/bin:/usr/bin:/bin")}
	if c.image() != "" {
		err = p.useImage(c, policy, granted, env)
	} else {
		err = p.useHost(c, granted, prog.Needs)
	}
	if err != nil {
		return err
	}
	env["USER"], env["LOGNAME"] = grant.CageName, grant.CageName
	env["npm_config_update_notifier"] = "false" // or each npx that a server runs asks the registry for a newer npm
	addUserBase(cmp.Or(prog.UserBase, commands.userBase), named, env)
	p.addAuthor(c.author, env)
	p.reserveMissing(c.MountAt, supervised)
	if err := p.addZone(c, env); err != nil {
		return err
	}
	if err := p.addHome(c, env); err != nil {
		return err
	}
	p.addChromium(c, self, env)
	if temporary := p.temporary; temporary != "" {
		env["TMPDIR"] = temporary
		cover.Grants = append(cover.Grants, guarded.Grant{Path: temporary, Write: true, Temporary: true})
		source := cagepath.Host(temporary)
		p.Mounts = append(p.Mounts, grant.Mount{Path: temporary, Source: source, Access: grant.Writable, IsDir: true})
	}
	if c.Relay != nil && !c.AllowNet {
		c.Env = slices.Concat(c.Env, p.addRelay(c.Relay, c.Listen))
	}
	p.launch.Env = environment(env, c.Env, prog.Dirs)
	if err := p.addOwn(c, self); err != nil {
		return err
	}
	if err := p.addBesideCode(c, supervised); err != nil {
		return err
	}
	p.addWorkingFolder(cagepath.Of(c.dir))
	p.respellPaths()
	slices.SortFunc(p.Mounts, grant.ByPath)
	if c.inPlace() {
		return p.putInPlace(c, cover)
	}

	p.launch.Writable = append([]string{"/dev"}, grant.ScratchFolders...)
	for _, m := range p.Mounts {
		if m.Access == grant.Writable {
			p.launch.Writable = append(p.launch.Writable, m.Path)
		} else {
			p.launch.ReadOnly = append(p.launch.ReadOnly, m.Path)
		}
	}
	p.launch.Readable = slices.Concat(p.launch.Readable, []string{"/proc", "/etc", "/.dockerenv"}, p.launch.ReadOnly)
	p.launch.ReadOnly = append(p.launch.ReadOnly, "/")
	if supervised {
		p.launch.Supervisor = p.supervisorConfig(cover)
		err = p.addRecords()
		if !c.Installing {
			p.addWatch(c)
		}
	}
	return err
}

// addRecords gives the supervisor its folder of records. Only cages that can write to the same places share one,
// because a server can list the folder.
func (p *Plan) addRecords() error {
	var places []string
	for _, m := range p.granted {
		if m.Access == grant.Writable && m.IsDir {
			places = append(places, m.Source)
		}
	}
	if len(places) == 0 {
		return nil
	}
	slices.Sort(places)
	dir := store.Drafts.In(p.StateDir, store.Name(places))
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return store.Unwritable(err)
	}
	p.launch.Supervisor.Records = grant.CageFolder + "/drafts"
	err := p.addWritable(p.launch.Supervisor.Records, dir)
	slices.SortFunc(p.Mounts, grant.ByPath)
	return err
}

// supervisorConfig tells the supervisor which of the cage's paths show a grant, and what the others allow.
func (p *Plan) supervisorConfig(cover grant.Cover) *supervisor.Config {
	c := &supervisor.Config{Grants: cover.Grants, Paths: map[string]guarded.Rule{}, SharedNetwork: p.AllowNet}
	byName := guarded.NewPolicy(cover.Grants, nil)
	for path, rule := range cover.Paths {
		if byName.Judge(path, false).Granted {
			c.Paths[path] = rule
		}
	}
	for _, m := range p.Mounts {
		area := supervisor.Area{Path: m.Path, Writable: m.Access == grant.Writable, IsFile: !m.IsDir}
		area.Pinned, area.OnlyData = p.besideCode[m.Path]
		showsGrant := slices.ContainsFunc(p.granted, func(g grant.Mount) bool {
			return g.Source == m.Source && g.Access != grant.Hidden && !g.Programs
		})
		if showsGrant && m.Access != grant.Hidden || m.Path == p.temporary {
			area.Source, area.Temporary = cagepath.Of(m.Source), m.Path == p.temporary
		}
		c.Areas = append(c.Areas, area)
	}
	for _, path := range p.reserved {
		c.Areas = append(c.Areas, supervisor.Area{Path: path, Complete: true})
	}
	for i, paths := range [][]string{p.launch.Readable, append(p.launch.Writable, "/dev/shm")} {
		for _, path := range paths {
			if !slices.ContainsFunc(c.Areas, func(a supervisor.Area) bool { return a.Path == path }) {
				c.Areas = append(c.Areas, supervisor.Area{Path: path, Writable: i == 1})
			}
		}
	}
	return c
}

// coverGrants returns the mounts of the grants and of the program, and what is guarded in them.
// The paths in keep can't be changed.
func coverGrants(
	policy *grant.Policy, granted []grant.Mount, needs, keep []string, supervised bool,
) (grant.Cover, error) {
	for _, path := range needs {
		mounts, err := policy.ResolveProgram(path)
		if err != nil {
			return grant.Cover{}, err
		}
		granted = append(granted, mounts...)
	}
	return policy.Cover(granted, keep, []string{temporaryFolders()}, supervised)
}

// useHost makes the root out of the host's program folders.
func (p *Plan) useHost(c Config, granted []grant.Mount, needs []string) error {
	usesHost := sharesKernel || c.inPlace()
	if !usesHost && len(c.Command) > 0 {
		return problem.New("this system's programs can't run in a cage, which is Linux").
			Hint("name a Linux image that has the program with --base-image")
	}
	if usesHost {
		p.addSystem()
	}
	if c.Installing {
		for _, dir := range headerFolders {
			p.add(dir, dir)
		}
		for _, path := range needs {
			if headers := filepath.Join(filepath.Dir(path), "include"); filepath.Base(path) == "lib" && !p.Shows(headers) {
				p.add(headers, headers)
			}
		}
	}
	// An alias that goes through a link which the cage has anyway, such as /bin, can't be mounted.
	granted = slices.DeleteFunc(granted, func(m grant.Mount) bool {
		holdsIt := func(dir string) bool { return grant.Within(m.Path, dir) }
		return m.Path != m.Source && slices.ContainsFunc(grant.SystemFolders, holdsIt)
	})
	if err := p.addGrants(granted); err != nil {
		return err
	}
	// Below /tmp the working folder would be writable, and writes to it lost.
	p.hideBelow([]string{"/tmp"}, granted, c.Root)
	if grant.Within(c.RootAlias, "/tmp") && !p.Shows(c.RootAlias) {
		p.Mounts = append(p.Mounts, grant.Mount{Path: c.RootAlias, Access: grant.Hidden, IsDir: true})
	}
	p.hideBelow(grant.SystemFolders, granted, append(grant.Homes(), c.Root, c.StateDir)...)
	return nil
}

// addOwn adds what mcpcage itself puts in the cage.
func (p *Plan) addOwn(c Config, self string) error {
	p.add(cageInit, self)
	if c.Installing {
		p.launch.Dir = filepath.Join(grant.CageInstall, c.WorkDir)
		return p.addWritable(grant.CageInstall, c.packages())
	}
	if c.packages() != "" {
		p.Packages = c.packages()
		p.add(grant.CageInstall, p.Packages)
	}
	return nil
}

// addWritable shows one of mcpcage's own folders, which the program may change freely.
func (p *Plan) addWritable(path, dir string) error {
	dir, err := localfs.EvalSymlinks(dir)
	p.Mounts = append(p.Mounts, grant.Mount{Path: path, Source: dir, Access: grant.Writable, IsDir: true})
	return err
}

// hideBelow empties each of the folders that lies below one of the parents and is not granted.
func (p *Plan) hideBelow(parents []string, granted []grant.Mount, folders ...string) {
	for _, dir := range folders {
		dir, err := localfs.EvalSymlinks(dir)
		below := slices.ContainsFunc(parents, func(parent string) bool { return grant.Within(filepath.Dir(dir), parent) })
		isGranted := slices.ContainsFunc(granted, func(m grant.Mount) bool { return grant.Within(dir, m.Path) })
		hidden := grant.Mount{Path: dir, Access: grant.Hidden, IsDir: true}
		if err == nil && below && !isGranted && !slices.Contains(p.Mounts, hidden) {
			p.Mounts = append(p.Mounts, hidden)
		}
	}
}

func (p *Plan) addSystem() {
	for _, dir := range grant.SystemFolders {
		if target, err := localfs.Readlink(dir); err == nil && filepath.Dir(dir) == "/" {
			p.Links[dir[1:]] = target
		} else {
			p.add(dir, dir)
		}
	}
	patterns := systemSettings
	if p.AllowNet {
		patterns = slices.Concat(patterns, grant.NetworkSettings)
	}
	for _, pattern := range patterns {
		paths, _ := localfs.Glob(pattern)
		for _, path := range paths {
			p.add(path, path)
		}
	}
}

func (p *Plan) addGrants(granted []grant.Mount) error {
	p.Mounts = slices.DeleteFunc(p.Mounts, func(system grant.Mount) bool {
		return slices.ContainsFunc(granted, func(m grant.Mount) bool { return grant.Within(system.Path, m.Path) })
	})
	for _, m := range granted {
		if m.Access == grant.Hidden || !sharesKernel {
			continue
		}
		identity, err := cageinit.Identify(m.Source)
		if err != nil {
			return err
		}
		identity.Path = m.Path
		p.launch.Expect = append(p.launch.Expect, identity)
	}
	p.Mounts = append(p.Mounts, granted...)
	return nil
}
