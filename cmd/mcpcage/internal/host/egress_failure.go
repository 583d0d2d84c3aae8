package host

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/egress"
)

// metadataService takes the place of an event's cause in all that a person or a model is told. It has no remedy.
const metadataService egress.Cause = "metadata"

// telemetry does the same for an unlisted host that no server needs.
const telemetry egress.Cause = "telemetry"

func causeOf(e egress.Event) egress.Cause {
	if e.RefusesMetadata() {
		return metadataService
	}
	if e.Cause == egress.Unlisted && recipes.IsTelemetry(e.Host.Name) {
		return telemetry
	}
	return e.Cause
}

// DescribeEgressFailure says, for a person, what became of a connection that didn't go through.
func DescribeEgressFailure(e egress.Event) string {
	host := e.Host.String()
	if e.Host.Name == "" {
		return "refused a connection to a name that is not a valid host name, or holds a secret"
	}
	switch causeOf(e) {
	case metadataService:
		return "refused a connection to " + host +
			", a cloud metadata service, which gives out the machine's credentials"
	case telemetry:
		return "refused a connection to " + host + ", which is known telemetry and not needed"
	case egress.Unlisted:
		if e.Verdict == egress.Held {
			return fmt.Sprintf("holding a connection to %s for %s, because it is not listed",
				host, time.Until(e.Until).Round(time.Second))
		}
		if e.Host.IsLocalhost() {
			return "blocked " + host
		}
		return "refused a connection to " + host + ", which is not listed"
	case egress.Private:
		return "refused a connection to " + host + ": " + e.Detail + ", which is not a public address"
	case egress.Limit:
		return "refused a connection to " + host + ": too many are open"
	case unrecorded:
		return "refused a connection to " + host + ": the audit log can't be written"
	case egress.Unreachable:
		return "couldn't reach " + host + ": " + e.Detail
	case egress.Certificate:
		return "the certificate of " + host + " is not trusted: " + e.Detail
	case egress.Distrust:
		return "the server broke off its handshake for " + host + ": " + e.Detail
	case egress.Misplaced:
		return "at " + host + ", " + e.Detail + ", so its value was not filled in"
	}
	return "refused a connection to " + host + ": " + e.Detail
}

// egressRemedy says what may fix a failure. allow and allowPrivate spell the ways to grant its host.
func egressRemedy(e egress.Event, allow, allowPrivate string) string {
	if e.Host.Name == "" {
		return ""
	}
	switch causeOf(e) {
	case egress.Unlisted:
		if e.Host.IsLocalhost() {
			return "to allow the connection, " + allow
		}
		return "if the server needs that host, " + allow
	case egress.Private:
		if e.Target == egress.OwnNetwork {
			return "if that host is on your own network, " + allowPrivate
		}
	case egress.Unreachable:
		return "check that the host is up; behind a proxy, set HTTPS_PROXY for mcpcage, in your client's entry too"
	case egress.Certificate:
		return "if your own CA signed the certificate, set NODE_EXTRA_CA_CERTS or SSL_CERT_FILE for mcpcage, " +
			"in your client's entry too"
	case egress.Distrust:
		return "a server that pins certificates, or ignores SSL_CERT_FILE and NODE_EXTRA_CA_CERTS, " +
			"needs its secret handed over, as NAME alone"
	case egress.Misplaced:
		if e.Entry != "" {
			return "if the API's documentation wants the secret there, " +
				"lock the server with --secret " + problem.ShellWord(e.Entry)
		}
		return "a value is filled in only in a header or the query, and off this machine only over https; " +
			"otherwise the secret must be handed over, as NAME alone"
	}
	return ""
}

// EgressRemedy is for a server that a client runs.
func EgressRemedy(s *Server, e egress.Event) string {
	host := problem.ShellWord(e.Host.String())
	return egressRemedy(e, "run "+s.Command("egress allow", host), "run "+s.Command("egress allow", host, "--private"))
}

// NowAllows reports whether the server's grants have since come to allow a connection that was refused.
func NowAllows(s *Server, e egress.Event) bool {
	rules := s.Rules()
	private := lockfile.HostRules{Allow: rules.Private}
	isTheEntry := func(entry string) bool { return strings.EqualFold(entry, e.Entry) }
	return s.Granted().AllowNet ||
		e.Entry != "" && slices.ContainsFunc(s.config.Secrets, isTheEntry) ||
		e.Cause == egress.Unlisted && (rules.Allows(e.Host) || s.listensOn(e.Host)) ||
		e.Cause == egress.Private && private.Allows(e.Host)
}

// EgressFailures are the first few things that went wrong with a server's connections, sorted by host.
type EgressFailures []egress.Event

// With returns the list with those of the events that it lacks.
func (f EgressFailures) With(events ...egress.Event) EgressFailures {
	const maxKept = 20
	f = slices.Clone(f)
	for _, e := range events {
		e.Cause = causeOf(e) // so that no report lists a metadata service or telemetry among the hosts to allow
		isSame := func(old egress.Event) bool { return old.Host == e.Host && old.Cause == e.Cause }
		if len(f) < maxKept && !slices.ContainsFunc(f, isSame) {
			f = append(f, e)
		}
	}
	slices.SortStableFunc(f, func(a, b egress.Event) int { return strings.Compare(a.Host.String(), b.Host.String()) })
	return f
}

// Lines describes each failure, with the flag to add.
func (f EgressFailures) Lines() (lines []string) {
	for _, e := range f {
		host := problem.ShellWord(e.Host.String())
		remedy := egressRemedy(e, "add --egress "+host, "add --egress-private "+host)
		lines = append(lines, strings.TrimSuffix(DescribeEgressFailure(e)+"; "+remedy, "; "))
	}
	return lines
}

// Unlisted returns the hosts that were blocked because the server's egress doesn't list them.
func (f EgressFailures) Unlisted() (hosts []string) {
	for _, e := range f {
		if e.Cause == egress.Unlisted && e.Host.Name != "" {
			hosts = append(hosts, e.Host.String())
		}
	}
	return hosts
}
