package review

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/share"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A client gives a server little time to start, and what was pulled earlier is waiting.
const timeoutWithCopy = 5 * time.Second

// A PullRequest is what a pull command line asks for, or run or serve with a reference.
type PullRequest struct {
	Path string
	Ref  share.Reference
	Name string // in place of the one that it was pushed under
	Key  string // the fingerprint that is demanded, if any
	// ToServe leaves alone what was pulled earlier, if it is still current or the registry is unreachable.
	ToServe bool
	// Beside are the servers and agents of the command's earlier references, which this one mustn't replace.
	Beside       []string
	ServerOnly   bool
	DenyFindings bool
	Confirm      Confirm
}

// Pulled is the report of a pull.
type Pulled struct {
	render.Report
	share.Pull
	Key   string
	shown int // how many of its notes a person has seen, along with its servers
}

// Name returns the name in the lock of what was pulled.
func (p *Pulled) Name() string { return p.Names()[0] }

// Names returns Name, and for an agent those of its servers too.
func (p *Pulled) Names() []string {
	if p.Agent != "" {
		return append([]string{p.Agent}, p.Pull.Servers...)
	}
	return p.Pull.Servers
}

// Text repeats nothing that was shown before the question.
func (p *Pulled) Text(style render.Style) string {
	if p.shown > 0 {
		return (&render.Report{Notes: p.Notes[p.shown:]}).Text(style)
	}
	return p.Report.Text(style)
}

// JSON adds the artifact to the object of a report on servers.
func (p *Pulled) JSON() string {
	var members map[string]json.RawMessage
	_ = json.Unmarshal([]byte(p.Report.JSON()), &members)
	for name, value := range map[string]string{"reference": p.Reference, "digest": p.Digest, "key": p.Key} {
		members[name], _ = json.Marshal(value)
	}
	return (&render.Answer{Value: members}).JSON()
}

// A pull holds the state of one [Pull].
type pull struct {
	PullRequest
	machine  host.Machine
	progress host.Progress
	opened   *lockfile.Draft
	trust    *share.Trust
	last     share.Pull
	personal bool
	folder   string // where relative paths start
	out      Pulled
}

// Pull checks an artifact, shows it, asks, installs it and adds it to the lock. Until all else has gone well, it
// changes neither the lock nor the pinned key.
func Pull(ctx context.Context, m host.Machine, r PullRequest, progress host.Progress) (*Pulled, error) {
	p := &pull{PullRequest: r, machine: m, progress: progress}
	// What is still current is served without waiting for another pull, which may be asking a person.
	if r.ToServe && p.open() == nil && p.hasLast() {
		if signed, earlier, err := p.lookUp(ctx); signed == nil {
			return earlier, err
		}
	}
	// Of the copies that a client starts, one does the work.
	release, err := store.Lock(ctx, share.TrustPath(m.StateDir, r.Ref.Repository)+".lock")
	if err != nil {
		return nil, err
	}
	defer release()
	if err := p.open(); err != nil {
		return nil, err
	}
	signed, earlier, err := p.lookUp(ctx)
	if signed == nil {
		return earlier, err
	}
	p.out.Key, p.out.Digest = signed.Fingerprint, signed.Digest
	return &p.out, p.accept(ctx, signed.Lock)
}

// lookUp returns an artifact whose signer is trusted, or else the earlier pull if that will do.
func (p *pull) lookUp(ctx context.Context) (*share.Signed, *Pulled, error) {
	hasCopy, limit := p.ToServe && p.hasLast(), p.machine.Timeout
	if hasCopy {
		limit = min(limit, timeoutWithCopy)
	}
	if hasCopy && p.Ref.Digest != "" {
		return nil, p.earlier(), nil
	}
	signed, err := p.fetch(ctx, limit)
	if hasCopy && errors.Is(err, share.ErrUnreachable) {
		return nil, p.earlier("warning: "+err.Error(), "using what was pulled earlier, "+p.last.Digest), nil
	}
	if err != nil {
		return nil, nil, err
	}
	if err := p.trust.Check(p.Ref, signed.Fingerprint, p.Key); err != nil {
		return nil, nil, err
	}
	if hasCopy && signed.Digest == p.last.Digest && signed.Fingerprint == p.trust.Key {
		return nil, p.earlier(), nil
	}
	return signed, nil, nil
}

func (p *pull) open() (err error) {
	personal := p.machine.PersonalLock()
	p.personal = sandbox.Resolve(p.Path, workDir()) == sandbox.Resolve(personal, "/")
	if p.personal {
		p.Path = personal
	}
	p.opened, err = p.machine.OpenDraft(p.Path)
	if err != nil {
		return err
	}
	if len(p.opened.Damaged) > 0 {
		return problem.New("%s is damaged or conflicted", p.Path).Hint("repair the file with `mcpcage lock` first")
	}
	p.folder = p.opened.Root()
	if p.personal {
		p.folder = workDir()
	}
	p.trust, err = share.LoadTrust(p.machine.StateDir, p.Ref.Repository)
	if err != nil {
		return err
	}
	p.out.Report.Lock = p.Path
	p.out.Pull = share.Pull{
		Reference: p.Ref.String(), Lock: filepath.Join(p.opened.Root(), filepath.Base(p.Path)), As: p.Name,
	}
	p.last = p.trust.Last(p.Ref, p.out.Pull.Lock, p.folder, p.Name)
	return nil
}

func workDir() string {
	wd, _ := os.Getwd()
	return sandbox.Resolve(wd, "/")
}

func (p *pull) fetch(ctx context.Context, limit time.Duration) (*share.Signed, error) {
	p.progress(p.Ref.String(), "checking")
	defer p.progress(p.Ref.String(), "")
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return share.Open(ctx, p.machine.Store(), p.Ref)
}

// hasLast reports whether the lock still holds the last pull, and this request would take it.
func (p *pull) hasLast() bool {
	if len(p.last.Servers) == 0 || p.Key != "" && p.Key != p.trust.Key {
		return false
	}
	if _, err := p.opened.Agent(p.last.Agent); p.last.Agent != "" && (err != nil || p.ServerOnly) {
		return false
	}
	return !slices.ContainsFunc(p.last.Servers, func(name string) bool {
		entry, err := p.opened.Entry(name)
		return err != nil || entry.Server.From != p.Ref.Repository+"@"+p.last.Digest
	})
}

func (p *pull) earlier(notes ...string) *Pulled {
	return &Pulled{Report: render.Report{Lock: p.Path, Notes: notes}, Pull: p.last, Key: p.trust.Key}
}

// accept shows, installs and stores an artifact whose signer is trusted.
func (p *pull) accept(ctx context.Context, text []byte) error {
	content, err := p.unpack(text)
	if err != nil {
		return err
	}
	jobs, agent, err := p.preview(content)
	if err != nil {
		return err
	}
	p.out.Notes = append(p.out.Notes, p.signer())
	if p.DenyFindings && p.denyFindings(jobs) {
		return nil
	}
	if err := p.ask(jobs, agent); err != nil {
		return err
	}
	if err := p.installAll(ctx, jobs); err != nil {
		return err
	}
	if err := p.write(content, jobs, agent); err != nil {
		return err
	}
	for i := range p.out.Agents {
		p.out.Agents[i].Status = render.Locked
	}
	outcome := outcomeNote(p.Path, p.out.Written, p.personal)
	p.out.Notes = append(p.out.Notes, fmt.Sprintf("pulled %s as %s", p.Ref, p.out.Name()), outcome)
	return nil
}

// denyFindings goes by the suppressions that the lock has already. The artifact's are its publisher's word.
func (p *pull) denyFindings(jobs []*job) (denied bool) {
	for i, j := range jobs {
		own, _ := p.opened.Server(j.server.Name())
		if findings.CountHigh(j.findingsWith(own.Suppress)) > 0 || j.publisherChange != nil {
			row := &p.out.Report.Servers[i]
			row.Status, denied = render.Denied, true
			row.Hints = []string{"nothing was written; if the findings are harmless, pull without --deny-findings"}
		}
	}
	return denied
}

// findingsWith returns all findings in the job's definitions, under other suppressions than the server's own.
func (j *job) findingsWith(suppress []string) []findings.Finding {
	c := j.server.Config()
	c.Suppress = suppress
	return j.server.WithConfig(c).Findings(nil, j.report.Definitions)
}

func (p *pull) signer() string {
	signed := p.Ref.String() + " is signed with the key " + p.out.Key
	switch {
	case p.trust.Key == p.out.Key:
		return signed + ", which is pinned for its repository"
	case p.trust.Key != "":
		return signed + ", which REPLACES the pinned " + p.trust.Key
	case p.Key != "":
		return signed + ", as --key demands; that pins it for its repository"
	default:
		return signed + ", which is NEW for this repository; accepting pins it, so compare it with the publisher's"
	}
}

// isSettled reports whether a person has accepted this digest, and taking it again would approve nothing that they
// haven't seen.
func (p *pull) isSettled(jobs []*job, agent *host.Agent) bool {
	if p.trust.Key != p.out.Key || !p.trust.Accepted(p.out.Digest, p.folder) {
		return false
	}
	if jobs[0].server.Lock().Text() == p.opened.Text() && (agent == nil || agent.Approved() == nil) &&
		!slices.ContainsFunc(jobs, func(j *job) bool { return j.server.Approved() != nil }) {
		return true
	}
	// Under another server's name, the pulled server would get that server's personal grants.
	replaces := slices.ContainsFunc(p.out.Names(), func(name string) bool {
		return p.isTaken(name) && (!p.personal || !p.isRelated(name))
	})
	return p.ToServe && !replaces && !slices.ContainsFunc(jobs, (*job).followsLink)
}

func (p *pull) ask(jobs []*job, agent *host.Agent) error {
	if p.isSettled(jobs, agent) {
		return nil
	}
	shown := p.out.Report
	err := p.Confirm(&shown, "Add this to mcp.lock, and approve it on this machine?")
	if shown.Servers == nil {
		p.out.shown = len(p.out.Notes)
	}
	return err
}

// installAll checks every server's packages before it installs any. It does so even if the cache has them, so that an
// altered artifact is always refused. Malware is refused whatever the publisher suppresses.
func (p *pull) installAll(ctx context.Context, jobs []*job) error {
	p.machine.LookUpSoon(ctx, mapped(jobs, func(j *job) *host.Server { return j.server })...)
	var installs []func() error
	for _, j := range jobs {
		defer j.server.Progress("")
		archives, discard, err := j.server.Code().Download(ctx, false)
		defer discard()
		if err != nil {
			return err
		}
		config := j.server.Config()
		own, _ := p.opened.Server(j.server.Name())
		config.Suppress = own.Suppress
		installs = append(installs, func() error { return j.server.WithConfig(config).Code().InstallFrom(ctx, archives) })
	}
	for _, install := range installs {
		if err := install(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// write stores and approves exactly what was shown.
func (p *pull) write(content *contents, jobs []*job, agent *host.Agent) error {
	reason := fmt.Sprintf("the server was pulled from %s at %s, signed with %s", p.Ref, p.out.Digest, p.out.Key)
	result, written, err := commit(p.Path, "pull", reason, func(fresh *lockfile.Draft) ([]*job, error) {
		if !content.sameIn(p.opened.File, fresh.File) || len(fresh.Damaged) > 0 {
			return nil, problem.New("%s has changed meanwhile", p.Path).Hint("run the command again")
		}
		return jobs, content.store(fresh)
	})
	if err != nil && !written {
		return err
	}
	p.out.Written = written
	for _, j := range jobs {
		j.forgetDrift()
	}
	err = errors.Join(err, p.trust.Save(p.out.Key, p.out.Pull))
	if agent != nil && err == nil {
		agent.Lock = result
		err = agent.Approve("pull")
	}
	return err
}
