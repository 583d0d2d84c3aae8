package host

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/monitor/gateway"
	"github.com/mcpcage/mcpcage/monitor/proxy"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// A serving is the [proxy.Server] for one version of the lock.
type serving struct {
	*Server
	source       *source
	permit       approval.Permit
	waits        bool // for approval
	baseRedactor sensitive.Redactor
	stored       []secrets.Entry
	mayFallBack  bool
}

func (s *serving) version(entry *lockfile.Entry) *proxy.Version {
	digest, _ := s.lock.Digests(s.name)
	return &proxy.Version{Server: s, Entry: entry, LockPath: s.lock.AbsPath(), Digest: digest}
}

// refusing returns a version that lists nothing, and refuses every call.
func (s *serving) refusing(refusal, advice string, err error) *proxy.Version {
	v := s.version(&lockfile.Entry{Name: s.name, Definitions: &lockfile.Definitions{
		Capabilities: []byte(`{"tools":{},"prompts":{},"resources":{}}`),
		Instructions: strings.TrimSpace("mcpcage: " + refusal + " " + advice),
	}})
	v.Refusal, v.Advice, v.Err = refusal, advice, err
	return v
}

// listingReason gives a refusing version one tool, since clients show a server with no tools as connected, and few show
// its instructions.
func (src *source) listingReason(v *proxy.Version) *proxy.Version {
	name := gateway.StandInTool
	if len(src.group.servers) > 1 {
		name = lockfile.ListedName(strings.ReplaceAll(v.Entry.Name, ".", "_")+"__", name)
	}
	v.Entry.Definitions.Items = []lockfile.Item{gateway.ReasonTool(name, v.Refusal+" "+v.Advice)}
	return v
}

// load reads a server's entry, and checks that it is approved.
func (src *source) load(s *Server) (*proxy.Version, error) {
	entry, err := s.Entry()
	if err != nil {
		return nil, err
	}
	permit, err := s.Admit()
	wait, waits := errors.AsType[*WaitError](err)
	if err == nil {
		err = s.Check()
	}
	stored, _ := s.Variables().Stored() // an error is reported when the server starts
	for _, e := range stored {
		if e.In == secrets.File { // so that it is redacted before the server starts, too
			_, _ = s.Variables().Fetch(context.Background(), e.Name)
		}
	}
	next := &serving{Server: s, source: src, permit: permit, waits: waits, stored: stored}
	next.baseRedactor = s.Variables().newRedactor(entry.Audit)
	next.mayFallBack, _ = s.mayFallBack() // an error is reported when the server starts
	if v := next.refusingMalware(); v != nil {
		return v, nil
	}
	if !waits {
		return next.version(entry), err
	}
	v := next.refusing(wait.Error()+".", "Ask the user to run "+wait.command()+" and review the grants.", wait)
	v.Waits = true
	// Definitions that nobody has seen, or that a server may have written, are not served.
	if !wait.ForGrants() {
		return src.listingReason(v), nil
	}
	v.Entry = entry
	return v, nil
}

// refusingMalware returns nil unless this machine has learnt that the server's code has malware. The version stops a
// running process, and hides definitions that the malware may have written.
func (s *serving) refusingMalware() *proxy.Version {
	// Any other error is reported when the server starts.
	found, isMalware := errors.AsType[*MalwareError](s.Code().RefuseLearntMalware(context.Background()))
	if !isMalware {
		return nil
	}
	refusal := fmt.Sprintf("%q must not run, because %s.", s.name, found.forClient())
	return s.source.listingReason(s.refusing(refusal, "", s.named(found)))
}

// unservable stands in for a server until the lock, or whatever else is wrong, has been repaired.
func (src *source) unservable(s *Server, err error) *proxy.Version {
	refusal := fmt.Sprintf("%q can't be served.", s.name)
	advice := "Ask the user to run " + s.Command("doctor") + " to see why."
	return src.listingReason((&serving{Server: s, source: src}).refusing(refusal, advice, err))
}

// removed stands in for a server that has left the lock, which is served again if it comes back.
func (s *serving) removed() *proxy.Version {
	gone := &serving{Server: s.WithPersonal(lockfile.Grants{}), source: s.source, baseRedactor: s.baseRedactor}
	refusal := fmt.Sprintf("%q has been removed from mcp.lock, so it is no longer served.", s.name)
	v := gone.refusing(refusal, "", s.named(errors.New("the entry has been removed from mcp.lock")))
	v.Removed = true
	return v
}

func (s *serving) Compare(previous proxy.Server) (regranted, restart bool) {
	old := previous.(*serving)
	sameSecrets := slices.Equal(old.stored, s.stored)
	regranted = !sameSecrets || old.mayFallBack != s.mayFallBack ||
		!reflect.DeepEqual(old.personal, s.personal) || !old.permit.Equal(s.permit)
	withoutHosts := func(p lockfile.Grants) lockfile.Grants {
		p.Egress, p.EgressPrivate = nil, nil
		return p
	}
	sameCage := sameSecrets && (s.mayFallBack || !old.mayFallBack) &&
		reflect.DeepEqual(withoutHosts(old.personal), withoutHosts(s.personal)) &&
		s.permit.SamePaths(old.permit)
	return regranted, !sameCage || s.source.earlyHosts.anyAllowed(s.Server)
}

func (s *serving) Notes() (notes []string) {
	for _, warning := range render.Warnings(s.Granted()) {
		notes = append(notes, "WARNING: "+warning)
	}
	notes = append(notes, describeUnset(s.Server, "%s passes on %s, which the client didn't set")...)
	if undeclared := strings.Join(s.Variables().undeclared(), ", "); undeclared != "" {
		notes = append(notes, "the client gives "+undeclared+", which mcp.lock doesn't name, "+
			"so the server doesn't get that; add each variable with `mcpcage lock --name "+s.name+" --env NAME`")
	}
	for _, name := range s.Variables().MissingSecrets() {
		notes = append(notes, MissingSecretHint(name))
	}
	if withheld := WithheldNote(s.Server); withheld != "" {
		notes = append(notes, withheld)
	}
	return notes
}

func (s *serving) Redact(text string) string { return s.Variables().Redact(text) }
func (s *serving) MissingSecrets() []string  { return s.Variables().MissingSecrets() }

// Redactor adds the server's secrets as they are known by now. A keyring is read only when the server starts.
func (s *serving) Redactor() sensitive.Redactor {
	r := s.baseRedactor
	for _, c := range s.Variables().secretValues() {
		if len(c.value) >= minShortLength {
			r.Secrets = append(slices.Clip(r.Secrets), c.value, inJSON(c.value))
		}
	}
	return r
}

// HighFindings counts the high findings that live adds. For a huge change it returns -1 and leaves the scan to `diff`,
// since the proxy answers nothing meanwhile.
func (s *serving) HighFindings(locked, live *lockfile.Definitions) int {
	const maxScanned = 1 << 20
	size := len(live.Instructions) + len(live.ServerInfo)
	for _, item := range live.Items {
		if old, _ := locked.Find(item.Kind, item.Name); !bytes.Equal(old.JSON, item.JSON) {
			size += len(item.JSON)
		}
	}
	if size > maxScanned {
		return -1
	}
	return findings.CountHigh(s.Findings(locked, live))
}

// SaveQuarantine keeps live definitions for diff and approve, without the server's credentials.
func (s *serving) SaveQuarantine(live *lockfile.Definitions) error {
	var locked *lockfile.Definitions
	if entry, err := s.entry(); err == nil {
		locked = entry.Definitions
	}
	v := s.Variables()
	drift := approval.Drift{Definitions: live, Seen: time.Now(), Secret: v.SecretIn(live, locked)}
	return s.Memory().SaveDrift(s.name, approval.Quarantined, drift, v.Redact)
}

func (s *serving) QuarantineLifted() bool {
	drift, err := s.Memory().Drift(s.name, approval.Quarantined)
	return drift == nil && err == nil
}

func (s *serving) QuarantineHints(changes []lockfile.Change) []string {
	hints := append([]string{"run " + s.Command("diff") + " to see the change"}, DriftHints(s.Server, changes)...)
	if keepsHome(s.Server) && !s.config.State && lockfile.VolatileLabels(changes) == nil {
		hints = append(hints, "if verify finds no drift, something in the server's kept home is the cause; "+
			"lock the server with --no-state for an empty home, or with --state to capture its definitions with the kept home")
	}
	return hints
}

// DriftHints suggests a setting where the drift looks like a server's normal behaviour.
func DriftHints(s *Server, changes []lockfile.Change) []string {
	switch volatile := lockfile.VolatileLabels(changes); {
	case OnlyResourcesDrift(changes):
		return []string{"only the resources changed; " + s.liveResourcesHint()}
	case volatile != nil:
		command := "lock --name " + s.name
		for _, label := range volatile {
			command += " --volatile " + problem.ShellWord(label)
		}
		return []string{"if what changed differs at each start, as a random id does, run " + s.LockCommand(command)}
	case s.config.OnDrift == lockfile.DriftQuarantine && lockfile.OnlyAddsItems(changes):
		return []string{"the server only added definitions; if it does so as it runs, " +
			`on_drift = "isolate" (--on-drift isolate) hides them and keeps the rest working`}
	}
	return nil
}
