package clients

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// The states of an entry.
const (
	caged      = "caged"
	uncaged    = "uncaged"
	remote     = "remote"
	locked     = "locked" // a remote server behind the proxy
	disabled   = "disabled"
	unreadable = "unreadable"
)

// A row is one entry in a survey, and its JSON.
type row struct {
	Name     string               `json:"name"`
	Client   string               `json:"client"`
	Config   string               `json:"config"`
	Line     int                  `json:"line"`
	Project  string               `json:"project,omitempty"`
	Status   string               `json:"status"`
	Caged    bool                 `json:"caged"`
	Pinned   bool                 `json:"code_pinned"`
	Reaches  string               `json:"reaches"`
	Secrets  []string             `json:"clear_text_secrets"`
	Findings []findings.Finding   `json:"findings,omitempty"`
	Fixed    bool                 `json:"fixed,omitempty"`
	Tried    []string             `json:"hosts_tried,omitempty"`
	Notes    []string             `json:"notes,omitempty"`
	Error    *problem.Description `json:"error,omitempty"`

	entry   *entry
	servers []*host.Server // that it serves, if it is a proxy
	// bare says that the client starts or reaches the server itself, so that it can be adopted.
	bare bool
	// obstacle says why such a server can't be adopted after all.
	obstacle error
	// lacksServer says that the entry names a server that mcp.lock doesn't have.
	lacksServer bool
	// untilFixed has those of the notes that no longer hold once the entry is rewritten.
	untilFixed []string
}

type jsonConfig struct {
	Path   string `json:"path"`
	Client string `json:"client"`
	Backup string `json:"backup,omitempty"`
	Error  string `json:"error,omitempty"`
}

type jsonCage struct {
	Runtime    string   `json:"runtime"`
	Engine     string   `json:"engine,omitempty"`
	Gaps       []string `json:"gaps,omitempty"`
	Unenforced []string `json:"unenforced,omitempty"`
}

// A Survey says how the servers of some configs stand.
type Survey struct {
	OK      bool         `json:"ok"`
	Configs []jsonConfig `json:"configs"`
	Servers []*row       `json:"servers"`
	// Extensions may add servers that no config has.
	Extensions []extension `json:"unchecked_extensions,omitempty"`
	// Cages has each kind of cage that a server was started in.
	Cages []jsonCage `json:"cages,omitempty"`

	machine host.Machine
	search  Search
	places  []place
	files   []*file
	fixing  bool
	started []render.Server
}

// Look reads the configs. It starts nothing and writes nothing.
func Look(m host.Machine, search Search) (*Survey, error) {
	places, err := search.places(thisSystem())
	s := look(m, places)
	s.search = search
	s.Extensions = search.extensions(thisSystem())
	return s, err
}

func look(m host.Machine, places []place) *Survey {
	s := &Survey{Configs: []jsonConfig{}, Servers: []*row{}, machine: m, places: places}
	for _, p := range places {
		f := p.read()
		config := jsonConfig{Path: p.path, Client: f.client.id}
		if f.problem != nil {
			config.Error, f.entries = f.problem.Error(), nil
		}
		s.files, s.Configs = append(s.files, f), append(s.Configs, config)
	}
	mergeLayers(s.files)
	for _, f := range s.files {
		for _, e := range f.entries {
			if !e.isOnlyALayer() {
				s.Servers = append(s.Servers, e.assess(m))
			}
		}
	}
	return s
}

// Names lists the entries.
func (s *Survey) Names() (names []string) {
	for _, r := range s.Servers {
		names = append(names, r.Name)
	}
	return names
}

func (s *Survey) checkNames(names []string) error {
	for _, name := range names {
		if !slices.Contains(s.Names(), name) {
			return problem.New("no config has a server named %q", name).Hint("`mcpcage protect` lists them")
		}
	}
	return nil
}

func (r *row) fail(err error) {
	hide := r.entry.hider()
	r.Error = problem.Describe(err)
	r.Error.Message = hide(r.Error.Message)
	for _, lines := range [][]string{r.Error.Hints, r.Error.Stderr} {
		for i := range lines {
			lines[i] = hide(lines[i])
		}
	}
}

func (r *row) failToRead(err error) {
	r.Status, r.Reaches, r.lacksServer = unreadable, "", errors.Is(err, errNoServer)
	r.fail(err)
}

const everything = "all your files, the whole network"

func (e *entry) assess(m host.Machine) *row {
	r := &row{
		Name: e.name, Client: e.file.client.id, Config: e.file.path, Line: e.node.Line, Project: e.folder,
		Status: uncaged, Reaches: everything, entry: e,
	}
	r.Secrets, _ = e.clearText()
	switch {
	case e.problem != nil:
		r.failToRead(e.problem)
	case e.disabled:
		r.Status, r.Reaches = disabled, ""
	case e.remote:
		r.Status, r.Reaches, r.bare = remote, sentTo(e.hostReached()), true
	case !e.namesMcpcage():
		r.assessBare()
	case e.impostor(m) != "":
		r.Notes = []string{e.impostor(m)}
	default:
		r.assessWrapped(m)
	}
	if obstacle := cmp.Or(e.obstacle, e.checkHelper()); r.bare && obstacle != nil {
		r.bare, r.obstacle = false, obstacle
		r.fail(obstacle)
	}
	r.Caged, r.Secrets = r.Status == caged, append([]string{}, r.Secrets...)
	return r
}

func sentTo(host string) string { return strings.TrimSuffix("whatever it is sent, at "+host, ", at ") }

func (r *row) assessBare() {
	e := r.entry
	words := launcher.Plain(append([]string{e.command}, e.args...))
	r.bare = true
	if launcher.IsDocker(words) {
		r.Reaches = "its mounts, the whole network"
		r.Pinned = slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "@sha256:") })
		line := strings.ReplaceAll(strings.Join(words, " "), "=", " ")
		if strings.Contains(line, " --network none") || strings.Contains(line, " --net none") {
			r.Reaches = "its mounts"
		}
	}
	if e.sandboxed {
		r.Reaches = "what VS Code's sandbox allows, where that runs"
	}
	values, _ := host.ReadEnvFile(e.pathOf(e.envFile, e.folder))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if e.envFile != "" && e.isSecret(name, values[name]) {
			r.Secrets = append(r.Secrets, name+" (in its envFile)")
		}
	}
}

func (r *row) assessWrapped(m host.Machine) {
	l := r.entry.line()
	switch l.command {
	case "run":
		_, unboxed := l.flags["--no-sandbox"]
		_, r.Pinned = l.flags["--image"]
		if rest := r.entry.args[slices.Index(r.entry.args, "--")+1:]; len(rest) > 0 {
			_, isPackage, _ := launcher.Parse(rest)
			r.Pinned = r.Pinned || isPackage || launcher.IsDocker(rest)
		}
		if address, isRemote := l.flags["--url"]; isRemote {
			r.Status, r.Reaches = locked, sentTo(hostIn(address))
		} else if value, given := l.flags["--sandbox"]; !unboxed && (!given || value == "" || value == "true") {
			r.Status, r.Reaches = caged, "what its line grants"
		}
	case "proxy":
		switch servers, err := r.entry.proxied(m); {
		case errors.Is(err, errVaries):
			r.Status, r.Reaches, r.Notes = caged, "what mcp.lock grants", []string{err.Error()}
		case err != nil:
			r.failToRead(err)
		default:
			r.assessServers(servers)
			r.noteFlaws()
		}
	default:
		r.failToRead(errors.New("the entry runs mcpcage, but neither proxy nor run"))
	}
}

// assessServers judges a proxy by the worst of its servers.
func (r *row) assessServers(servers []*host.Server) {
	r.servers, r.Pinned, r.Status, r.Reaches = servers, true, caged, render.Grants(servers[0].Granted())
	for _, s := range servers {
		var described render.Server
		s.Describe(&described)
		r.Pinned = r.Pinned && (described.Package != "" || s.Config().Image != "")
		if s.IsRemote() {
			r.Status, r.Reaches = locked, sentTo(hostIn(s.Config().URL))
		}
	}
	if slices.ContainsFunc(servers, func(s *host.Server) bool { return s.Config().Uncaged }) {
		r.Status, r.Reaches, r.Notes = uncaged, everything, []string{"mcp.lock says sandbox = false"}
	} else if len(servers) > 1 {
		r.Reaches = fmt.Sprintf("what mcp.lock grants %d servers", len(servers))
	}
}

// Inspect adds each server's findings: a locked server's from mcp.lock, and any other's from a start in a cage that
// has no network and can write nothing.
func (s *Survey) Inspect(ctx context.Context, progress host.Progress) {
	var steps []*step
	for _, r := range s.Servers {
		if r.servers != nil {
			var found []findings.Finding
			for _, server := range r.servers {
				entry, _ := server.Entry() // it has loaded before
				found = append(found, server.Findings(nil, entry.Definitions)...)
			}
			r.setFindings(found)
		} else if !r.bare {
			continue
		} else if r.entry.isRemoteOrBridge() {
			r.Notes = append(r.Notes, "not inspected, since that would connect to the server; --fix does")
		} else if a, err := r.entry.adopt(adoptOptions{unasked: r.entry.file.project != ""}); err != nil {
			r.fail(err)
		} else {
			if a.unasked {
				a.withholdLoaded()
			}
			steps = append(steps, &step{adoption: a, row: r, lock: a.file.lock(s.machine)})
		}
	}
	for lock, adoptions := range byLock(steps) {
		review.Inspect(ctx, s.machine, lock, adoptions, progress)
	}
	for _, done := range steps {
		if done.Err != nil {
			done.row.fail(done.Err)
		} else {
			done.row.setFindings(done.Report.Findings)
			done.row.Tried = done.Report.Tried
			s.noteCage(done.Report)
		}
	}
}

func (r *row) setFindings(found []findings.Finding) {
	hide := r.entry.hider()
	for _, f := range found {
		f.Match = hide(f.Match)
		r.Findings = append(r.Findings, f)
	}
	if len(found) == 0 {
		r.Notes = append(r.Notes, "no findings")
	}
}

// Uncaged counts the servers that run without a cage, or elsewhere without being locked.
func (s *Survey) Uncaged() (n int) {
	for _, r := range s.Servers {
		if r.Status == uncaged || r.Status == remote {
			n++
		}
	}
	return n
}

// HasFailures reports whether a file or an entry couldn't be read, or --fix couldn't change a caged server.
func (s *Survey) HasFailures() bool {
	failed := func(r *row) bool {
		return r.Status == unreadable || s.fixing && r.Error != nil && (r.Status == caged || r.Status == locked)
	}
	return slices.ContainsFunc(s.Configs, func(c jsonConfig) bool { return c.Error != "" }) ||
		slices.ContainsFunc(s.Servers, failed)
}
