package host

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// holdUntil keeps no server waiting for its telemetry.
func (src *source) holdUntil(h lockfile.Host) time.Time {
	if recipes.IsTelemetry(h.Name) {
		return time.Time{}
	}
	return src.proxy.HoldUntil(h)
}

// reportEgress tells the log and the open calls what became of a connection.
func (src *source) reportEgress(e egress.Event, isNews bool) {
	s, log := src.current().Server, src.proxy.Log()
	if s.listensOn(e.Host) {
		return
	}
	if isNews {
		log.Printf("%s", DescribeEgressFailure(e))
		if hint := EgressRemedy(s, e); hint != "" {
			log.Hints(hint)
		}
	}
	src.proxy.ReportBlock(monitor.Blocked{Key: lookupKey(e.Host.Name)})
	// A successful connection withdraws only the block that said its host was not allowed.
	ev := monitor.Blocked{Key: e.Host.String(), Waits: e.Verdict == egress.Held}
	if e.Verdict != egress.Allowed {
		ev.Explain = func(call monitor.BlockedCall) monitor.Note { return src.current().explainEgress(e, call) }
		if e.Cause != egress.Unlisted && e.Cause != egress.Private {
			ev.Key += " " + string(e.Cause)
		}
	}
	// A server may connect once, at its start, and answer without the host ever after.
	isAtStart := !src.hasAnswered.Load() && !isDisplay(e.Host) && e.Host.Name != updateCheck
	if causeOf(e) == egress.Unlisted && (isAtStart || isVouchedFor(s, e.Host, monitor.BlockedCall{})) {
		ev.Scope = monitor.LaterCalls
		if isNews {
			go isOwnRegistry(s, e.Host) // so that no result waits for npm
		}
	}
	if inCall := src.proxy.ReportBlock(ev); inCall || ev.Scope == monitor.NoCall {
		src.earlyHosts.Delete(e.Host)
	} else {
		src.earlyHosts.Store(e.Host, true)
	}
}

// A Python server that asks this host wants to know whether it has a newer release.
const updateCheck = "pypi.org"

// isUpdateCheck leaves out a connection that a call may have caused, or that may explain a failure.
func isUpdateCheck(s *Server, h lockfile.Host, call monitor.BlockedCall) bool {
	return call.Later && !call.Failed && isOwnRegistry(s, h)
}

// isOwnRegistry reports whether a server is an npm package, and a host is npm's default registry or the user's.
func isOwnRegistry(s *Server, h lockfile.Host) bool {
	const patience = 5 * time.Second
	request, isPackage, _ := launcher.Parse(s.config.Command)
	if !isPackage || request.Python || s.config.Image != "" {
		return false
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	registries, _ := install.NpmRegistries(ctx) // without them, it is a host like any other
	return slices.ContainsFunc(registries, func(address string) bool {
		u, err := url.Parse(address)
		if err != nil {
			return false
		}
		port := cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
		known, err := lockfile.ParseHost(net.JoinHostPort(u.Hostname(), port))
		return err == nil && known.Port == h.Port && (known.Name == h.Name || known.IsLocalhost() && h.IsLocalhost())
	})
}

func lookupKey(name string) string { return "lookup " + name }

// noteLookup tells the open calls of a name that is not listed, unless a connection follows and has its own note.
func (w *blockWatch) noteLookup(name string) {
	h, err := lockfile.ParseHost(name)
	s := w.source.current().Server
	if err != nil || h.IsLocalhost() || s.listsName(name) || recipes.IsTelemetry(name) || egress.IsMetadata(name) {
		return
	}
	l := lack.Lack{Kind: supervisor.Lookup, Path: cmp.Or(withoutSecrets(s, egress.Event{Host: h}).Host.Name, "[REDACTED]")}
	explain := func(call monitor.BlockedCall) monitor.Note {
		w.log(l, true)
		return monitor.Note{Text: happened(s, call, l.AnonymousDeed()), Fix: fixWith(s, "")}
	}
	w.source.proxy.ReportBlock(monitor.Blocked{Key: lookupKey(name), Explain: explain, Expendable: true})
}

// isDisplay reports whether a host is one of the first X displays, which libraries try when they find no desktop.
func isDisplay(h lockfile.Host) bool { return h.IsLocalhost() && h.Port >= 6000 && h.Port <= 6003 }

// earlyHosts are the hosts that the current process may need, and has tried only outside its calls.
// It may never try them again, so allowing one takes a new process.
type earlyHosts struct{ sync.Map }

func (hosts *earlyHosts) anyAllowed(s *Server) bool {
	for h := range hosts.Range {
		if s.Rules().Allows(h.(lockfile.Host)) {
			return true
		}
	}
	return false
}

// egressDeeds complete "the server". They name no host, since the server chose that text.
var egressDeeds = map[egress.Cause]string{
	egress.Unlisted:    "tried to reach a host that is not listed in its egress",
	egress.Private:     "tried to reach a host whose name leads to a private address",
	egress.OtherName:   "was refused a connection that named another host than the listed one",
	egress.Protocol:    "was refused a connection that was neither HTTP nor TLS",
	egress.Limit:       "was refused a connection, because too many are open",
	egress.Unreachable: "found that an allowed host couldn't be reached",
	egress.Certificate: "was refused a connection, because the certificate of an allowed host was not trusted",
	egress.Distrust:    "didn't accept the certificate of mcpcage's broker",
	egress.Misplaced:   "sent a secret's placeholder where mcpcage doesn't fill the value in",
	unrecorded:         "was refused a connection, because the audit log can't be written",
}

// isVouchedFor reports whether someone other than the server has named a host.
func isVouchedFor(s *Server, h lockfile.Host, call monitor.BlockedCall) bool {
	recipe, _ := recipes.For(s.config)
	variables := slices.Concat(s.Variables().environment(), SecretNames(s.config))
	named := slices.Concat(recipe.Hosts, s.Granted().Egress, recipes.ServiceHosts(variables))
	for _, entry := range recipe.Secrets {
		if secret, err := lockfile.ParseSecret(entry); err == nil && secret.Brokered() {
			named = append(named, secret.Host.String())
		}
	}
	// Below a wildcard, the server would choose the rest of the name.
	return h.Name != "" && (slices.Contains(named, h.String()) || trustedText(s, call).NamesHost(h))
}

// explainEgress returns the note for a call that was open when a connection didn't go through.
func (s *serving) explainEgress(e egress.Event, call monitor.BlockedCall) monitor.Note {
	cause := causeOf(e)
	isUnlisted := cause == egress.Unlisted || cause == telemetry
	isNamed := (isUnlisted || cause == egress.Private) && isVouchedFor(s.Server, e.Host, call)
	host := problem.ShellWord(e.Host.String())
	switch {
	case s.listensOn(e.Host):
		return monitor.Note{}
	case (isUnlisted || cause == egress.Private) && NowAllows(s.Server, e):
		return monitor.Note{Text: fmt.Sprintf(allowedSince, s.name), Rank: monitor.Exact}
	case isNamed && isUnlisted:
		text := happened(s.Server, call, "tried to reach "+host+", a host that is not listed in its egress")
		if exposure := exposure(s.Server); exposure != "" {
			text += " " + exposure
		}
		hosts := append([]string{host}, s.hostsAfter(e.Host)...)
		fix := fixWith(s.Server, s.Command("egress allow", hosts...))
		return monitor.Note{Text: text, Rank: monitor.Exact, Subject: host, Offer: s.offerHost(e.Host), Fix: fix}
	case isNamed:
		text := happened(s.Server, call, "tried to reach "+host+", whose name leads to a private address")
		fix := fixWith(s.Server, s.Command("egress allow", host, "--private"))
		return monitor.Note{Text: text, Rank: monitor.Exact, Fix: fix}
	case isUnlisted && (isDisplay(e.Host) || isUpdateCheck(s.Server, e.Host, call)):
		return monitor.Note{}
	case !call.Failed && (cause == telemetry || cause == metadataService || cause == egress.Unreachable):
		return monitor.Note{}
	case cause == telemetry:
		return monitor.Note{Text: fmt.Sprintf("During this call, %q tried to reach a host that is known telemetry. "+
			"That is not needed, and unlikely to be why the call failed.", s.name)}
	case cause == metadataService:
		return monitor.Note{Text: fmt.Sprintf("During this call, %q was refused a connection to a cloud metadata service. "+
			"If the server needs credentials, ask the user to supply some. Don't try to get around that.", s.name)}
	}
	note := monitor.Note{Text: happened(s.Server, call, egressDeeds[cause]), Fix: fixWith(s.Server, "")}
	note.Fix.Needed = !call.Later && e.Host.Name != updateCheck && s.RemedyForHost(e).Text != ""
	if !isUnlisted { // it concerns a host that the server is known to need
		note.Rank = monitor.Exact
	}
	return note
}

// listsName reports whether the server may connect to some port of a host.
func (s *Server) listsName(name string) bool {
	return slices.ContainsFunc(s.Rules().Allow, func(listed lockfile.Host) bool {
		return lockfile.Host{Name: listed.Name}.Covers(lockfile.Host{Name: name})
	})
}

// IsListedSince reports whether a lack is the lookup of a host that the server has been granted.
func (s *Server) IsListedSince(l lack.Lack) bool {
	return l.Kind == supervisor.Lookup && s.listsName(l.Path)
}
