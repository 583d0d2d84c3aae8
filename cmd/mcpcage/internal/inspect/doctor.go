package inspect

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/monitor/taint"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// checks collects what is known of one server.
type checks []render.Check

// add records a check that passed with detail, or failed with err. It reports which.
func (c *checks) add(name, detail string, err error) bool {
	check := render.Check{Name: name, OK: err == nil, Detail: detail}
	if err != nil {
		problem := problem.Describe(err)
		check.Detail, check.Hints = problem.Message, problem.Hints
	}
	*c = append(*c, check)
	return check.OK
}

func (c checks) ok() bool {
	return !slices.ContainsFunc(c, func(check render.Check) bool { return !check.OK })
}

// checkAll examines the servers in parallel.
func checkAll(ctx context.Context, servers []*host.Server, examine func(*host.Server) checks) (*render.Checkup, error) {
	checkup := &render.Checkup{Servers: make([]render.ServerCheckup, len(servers))}
	host.InParallel(servers, func(i int, s *host.Server) {
		defer s.Progress("")
		found := examine(s)
		warnings := append(host.ResourceWarnings(s), render.Warnings(s.Config())...)
		checkup.Servers[i] = render.ServerCheckup{Name: s.Name(), OK: found.ok(), Checks: found, Warnings: warnings}
	})
	checkup.OK = !slices.ContainsFunc(checkup.Servers, func(s render.ServerCheckup) bool { return !s.OK })
	if len(servers) > 0 {
		checkup.Lock = servers[0].Lock().Path()
	}
	return checkup, ctx.Err()
}

// Doctor says what each server lacks here. It builds each cage, but fetches nothing and runs no server.
// With no servers, it checks the machine alone.
func Doctor(ctx context.Context, m host.Machine, servers []*host.Server, agents []string) (*render.Checkup, error) {
	tests, passed := selfTests(ctx, m) // first, since the outcome decides whether a runtime starts servers
	checkup, err := checkAll(ctx, servers, func(s *host.Server) checks { return examine(ctx, s) })
	addSkipped(ctx, checkup, servers)
	addBlocked(checkup, servers)
	for _, name := range agents {
		found := examineAgent(m.Agent(servers[0].Lock(), name))
		checkup.Agents = append(checkup.Agents, render.ServerCheckup{Name: name, OK: found.ok(), Checks: found})
		checkup.OK = checkup.OK && found.ok()
	}
	if len(servers) == 0 {
		var c checks
		checkup.OK = c.addRuntime(ctx, m.EmptyCage())
		checkup.Machine = c
		checkup.Notes = []string{"there are no servers yet; add a server with `mcpcage lock --name NAME -- COMMAND...`"}
	}
	checkup.SelfTests, checkup.OK = tests, checkup.OK && passed
	return checkup, err
}

func examine(ctx context.Context, s *host.Server) (c checks) {
	s.Progress("checking")
	_, err := s.Entry()
	locked := c.add("lock", "the server's entry is intact", err)
	approved := c.add("approval", "the server may start on this machine", s.Approved())
	c.addOversight(s.Machine())
	if s.IsRemote() {
		c.addSecrets(ctx, s, approved)
		c.add("remote",
			"the server's code is neither pinned nor caged, and it was NOT CONTACTED; "+s.Command("verify")+" does that", nil)
		if host.HasLogin(s) {
			c.add("login", "the store has the server's tokens", nil)
		}
		return c
	}
	cage := s.Cage()
	canCage := c.addRuntime(ctx, sandbox.Config{
		Backends: cage.Backends, Runtime: cage.Runtime, Uncaged: cage.Uncaged, Root: cage.Root, Limits: cage.Limits,
		StateDir: cage.StateDir, CacheDir: cage.CacheDir,
	})
	for i, path := range slices.Concat(cage.Read, cage.Write) {
		if !cage.Uncaged && approved { // checking a write grant makes its folder
			canCage = c.add("grant", path, sandbox.CheckGrant(cage, path, i >= len(cage.Read))) && canCage
		}
	}
	if home, err := host.HomeOf(s); home != "" || err != nil {
		c.add("home", "the home is kept in "+home, err)
	}
	unset := s.Variables().Unset()
	for _, name := range s.Config().Env {
		switch {
		case slices.Contains(unset, name):
			c.add("variable", "", problem.New("%s is not set", name).
				Hint("export the variable for `mcpcage lock` and `mcpcage verify`, and set it in the env of your client's entry"))
		case s.Variables().Given(name):
			c.add("variable", name+" is set in your client's entry", nil)
		case !strings.Contains(name, "="):
			c.add("variable", name+" is set here", nil)
		}
	}
	c.addSecrets(ctx, s, approved)
	if !locked {
		return c
	}
	if err := s.Code().RefuseLearntMalware(ctx); err != nil {
		c.add("malware", "", err)
		return c
	}
	if cage, installed := c.addInstall(ctx, s); installed && canCage && approved {
		_, err := sandbox.Probe(ctx, cage)
		if _, waits := errors.AsType[*host.FallbackError](err); waits {
			c.add("approval", "", err)
		} else if err != nil {
			c.add("program", "", err)
		}
	}
	return c
}

// addSecrets opens the keyring only for a server that may start.
func (c *checks) addSecrets(ctx context.Context, s *host.Server, approved bool) {
	missing := s.Variables().MissingSecrets()
	for _, name := range host.SecretNames(s.Config()) {
		var err error
		if slices.Contains(missing, name) {
			err = problem.New("%s has no value", name).
				Hint("store a value with `mcpcage secrets set %s`, or export the variable", name).
				Hint("an mcp.lock that someone else wrote gets a stored secret only after %s", s.Command("approve --grants"))
		} else if approved {
			_, err = s.Variables().Fetch(ctx, name)
		}
		switch {
		case s.Variables().Given(name):
			c.add("secret", name+" is set in your client's entry", err)
		case os.Getenv(name) != "":
			c.add("secret", name+" is set in this environment; a client needs the value in its entry, or in the store", err)
		default:
			c.add("secret", name+" is in the store", err)
		}
	}
}

// addOversight says nothing of a personal policy that isn't there.
func (c *checks) addOversight(m host.Machine) {
	log := audit.Open(audit.Folder(m.StateDir))
	c.add("audit", "the log can be written", cmp.Or(log.Check(), log.Close(), taint.Check(m.StateDir)))
	if policies, err := host.LoadPolicies(nil); err != nil || len(policies) > 0 {
		c.add("policy", host.PersonalPolicy()+" is valid", err)
	}
}

func (c *checks) addRuntime(ctx context.Context, cage sandbox.Config) bool {
	process, err := sandbox.Probe(ctx, cage)
	detail := "the server runs uncaged"
	if err == nil && !cage.Uncaged {
		detail = process.Describe()
		if lack := process.NoSupervisor(); lack != nil {
			detail += "; " + host.FallbackNote(lack)
		}
	}
	return c.add("runtime", detail, err)
}

func (c *checks) addInstall(ctx context.Context, s *host.Server) (sandbox.Config, bool) {
	cage, err := s.Code().Installed(ctx)
	if errors.Is(err, install.ErrNotInstalled) {
		if code := s.Code(); code.IsPackage {
			if err := install.CheckTools(code.Request); err != nil {
				c.add("program", "", err)
			}
		}
		missing := problem.New("%w", err).Hint("run `mcpcage cache fill %s`", s.Name())
		err = missing
		if s.Code().IsLocalImage() {
			err = missing.Hint("that works only where Docker has the very image that was locked; " +
				"elsewhere, the image must be pushed to a registry and locked by that name")
		}
	} else if err == nil {
		err = s.Code().CheckInstalled(ctx)
	}
	return cage, c.add("install", installedDetail(cage), err)
}

// examineAgent contacts no provider, and reads no key.
func examineAgent(a *host.Agent, unreadable error) (c checks) {
	if !c.add("lock", "the agent's servers and prompt are there", unreadable) {
		return c
	}
	c.add("approval", "the agent may run on this machine", a.Approved())
	detail, err := a.KeyName()+" is set in this environment", a.Check()
	if has, stored := a.HasKey(); stored {
		detail = a.KeyName() + " is in the store"
	} else if !has && a.AtProvider() {
		err = a.NoKey()
	} else if !has {
		detail = "there is no " + a.KeyName() + ", so none is sent"
	}
	c.add("key", detail, err)
	c.add("model", a.Config.BaseURL+" was NOT CONTACTED", nil)
	return c
}
