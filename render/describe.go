package render

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// code says what a server runs.
func (p *printer) code(s Server) {
	c := s.Config
	switch {
	case c.URL != "":
		p.fact("remote", shownURL(c)+"; its code is neither pinned nor caged, and it gets whatever it is sent")
	case c.Image != "":
		p.fact("code", c.Image+", pinned as "+s.ImageDigest)
	case s.Package == "":
		p.fact("code not pinned", "it is a local command")
	default:
		p.fact("code", fmt.Sprintf("%s@%s, pinned with %s", s.Package, s.Version, count(s.Packages, "package")))
	}
	if request, _, _ := launcher.Parse(c.Command); s.Package != "" {
		p.fact("code not pinned", request.InnerAdvice())
	}
	p.fact("publisher", s.publisherLine())
	p.fact("signatures", s.signaturesLine())
	p.fact("built from commit", s.Commit)
	p.fact("pulled from", c.From)
	if c.BaseImage == lockfile.DefaultBaseImage {
		p.fact("base image", "the interpreter's official image, pinned on this machine")
	} else if c.BaseImage != "" {
		p.fact("base image", c.BaseImage+", pinned as "+s.ImageDigest)
	}
	if len(c.InstallScripts) > 0 {
		p.fact("install scripts", strings.Join(c.InstallScripts, ", ")+"; what they make is not pinned")
	}
}

// facts says what a server runs and gets.
func (p *printer) facts(s Server) {
	c := s.Config
	p.code(s)
	if s.caged() {
		offline := noNetwork
		if len(s.Personal.Egress) > 0 {
			offline = "no host from mcp.lock"
		}
		runtime := s.Runtime
		if s.Engine != "" {
			runtime += " (" + s.Engine + ")"
		}
		p.fact("cage", strings.TrimPrefix(runtime+"; "+describeGrants(c, offline), "; "))
		p.fact("this cage doesn't enforce", strings.Join(s.Gaps, ", "))
	}
	for _, secret := range c.ParsedSecrets() {
		p.fact("secret", describeSecret(secret))
	}
	for _, name := range c.RemoteSecrets() {
		p.fact("secret", name+" is sent to the server")
	}
	p.fact("allows", strings.Join(c.Allow, ", "))
	if !s.Personal.IsZero() {
		p.fact("personal grants", describePersonal(s.Personal))
	}
	p.fact("approval", s.Approval)
	if s.caged() && s.Memory > 0 && (!s.PinsMoved() || len(s.Unenforced) > 0) {
		p.fact("limits", describeLimits(s))
	}
	if len(c.Read)+len(c.Write) == 0 && !c.Uncaged && s.Status == Locked && s.Runtime != "" && !s.PinsMoved() {
		p.fact("files", "it sees none of yours; if it works on the project, add --read PATH")
	}
	if c.OnDrift == lockfile.DriftIsolate {
		p.fact("on drift", "isolate")
	}
	p.fact("sources", strings.Join(c.Sources, ", "))
	p.fact("sinks", strings.Join(c.Sinks, ", "))
	if n := len(s.Policy.Rules); n > 0 {
		p.fact("policy", count(n, "rule"))
	}
	if len(c.Tools) > 0 {
		p.fact("exposes", fmt.Sprintf("%d of %s", exposed(s), count(len(s.Definitions.List(lockfile.Tool)), "tool")))
	}
}

func (s Server) caged() bool { return !s.Config.Uncaged && s.Config.URL == "" }

func describePersonal(p lockfile.Grants) string {
	granted := lockfile.Server{
		Read: p.Read, Write: p.Write, Env: p.Env,
		AllowNet: p.AllowNet, Egress: p.Egress, EgressPrivate: p.EgressPrivate, Listen: p.Listen,
	}
	return cmp.Or(describeGrants(granted, ""), noNetwork)
}

func (s Server) warnings() []string {
	s.Config.AllowSensitiveMount = s.Config.AllowSensitiveMount || s.Personal.AllowSensitiveMount
	if s.Policy.Shadow && len(s.Policy.Rules) > 0 {
		return append(Warnings(s.Config), ShadowWarning(s.Policy))
	}
	return Warnings(s.Config)
}

// ShadowWarning returns what must be said of a policy in shadow mode.
func ShadowWarning(p lockfile.Policy) string {
	if p.Path == "" {
		return `POLICY IS NOT ENFORCED (mode = "shadow"): the rules in mcp.lock are only recorded`
	}
	return "POLICY IS NOT ENFORCED: the rules of " + p.Path + " are only recorded, because it has `mode: shadow`"
}

// keys writes the keys and rules that only a full report spells out.
func (p *printer) keys(s Server) {
	settings := s.Config.Settings()
	for _, k := range lockfile.Keys {
		if !k.Is(lockfile.Summarized) {
			p.fact(k.Name, strings.Trim(fmt.Sprintf("%q", settings[k.Name]), "[]"))
		}
	}
	for _, rule := range s.Policy.Rules {
		p.fact("rule", rule.String())
	}
}

func exposed(s Server) (n int) {
	for _, tool := range s.Definitions.List(lockfile.Tool) {
		if s.Config.Exposes(tool.Name) {
			n++
		}
	}
	return n
}

func describeLimits(s Server) string {
	var parts []string
	add := func(name string, value any) {
		limit := fmt.Sprint(name, " ", value)
		if slices.Contains(s.Unenforced, name) {
			limit += " (NOT ENFORCED on this machine)"
		}
		parts = append(parts, limit)
	}
	add("memory", size(s.Memory))
	if s.Config.CPUs > 0 {
		add("cpus", s.Config.CPUs)
	}
	add("pids", s.Pids)
	if s.Runtime == "" { // only a start shows which of them hold
		parts = append(parts, "`mcpcage doctor` says which of these hold here")
	}
	return strings.Join(parts, "; ")
}

func size(bytes int64) string {
	value, unit := float64(bytes), "B"
	for _, next := range []string{"KiB", "MiB", "GiB"} {
		if value >= 1024 {
			value, unit = value/1024, next
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + unit
}

// Warnings returns what every report must say loudly about a server's settings.
func Warnings(s lockfile.Server) (warnings []string) {
	if u, err := url.Parse(s.URL); err == nil && u.Scheme == "http" && !lockfile.MeansThisMachine(u.Hostname()) {
		warnings = append(warnings,
			"NOT ENCRYPTED (http): anyone on the way can read and change its calls, results and headers")
	}
	if s.Uncaged {
		warnings = append(warnings, "UNCAGED (sandbox = false): it runs with all of your permissions")
	}
	if s.AllowSensitiveMount {
		warnings = append(warnings,
			"SENSITIVE MOUNTS (allow_sensitive_mount = true): its grants may hold credentials or start-up files")
	}
	if s.OnDrift == lockfile.DriftWarn {
		warnings = append(warnings,
			`DRIFT IS NOT STOPPED (on_drift = "warn"): its calls go on after its definitions change`)
	}
	return warnings
}

// Grants says in a line what a caged server gets.
func Grants(c lockfile.Server) string {
	if c.URL != "" {
		return "REMOTE, neither pinned nor caged: it gets whatever it is sent"
	}
	return describeGrants(c, noNetwork)
}

const noNetwork = "no network"

// describeGrants starts with offline, unless that is "", if the server reaches no host.
func describeGrants(c lockfile.Server, offline string) string {
	var parts []string
	add := func(verb string, list []string) {
		if len(list) > 0 {
			parts = append(parts, verb+" "+strings.Join(list, ", "))
		}
	}
	if c.AllowNet {
		parts = append(parts, "the whole network")
	} else {
		add("reaches", reachedHosts(c))
		add("takes private addresses for", c.EgressPrivate)
	}
	if parts == nil && offline != "" {
		parts = append(parts, offline)
	}
	add("listens on", c.Listen)
	add("reads", c.Read)
	add("writes", c.Write)
	add("gets", variableNames(c.Env))
	add("uses the secret", c.Secrets)
	if c.State {
		parts = append(parts, "keeps its home, and is listed with it")
	}
	if c.NoState {
		parts = append(parts, "its home is discarded after each run")
	}
	return strings.Join(parts, "; ")
}

func variableNames(env []string) []string {
	names := make([]string, len(env))
	for i, entry := range env {
		names[i], _, _ = strings.Cut(entry, "=")
	}
	return names
}

func counts(defs *lockfile.Definitions) string {
	parts := []string{count(len(defs.List(lockfile.Tool)), "tool")}
	for _, kind := range []lockfile.Kind{lockfile.Prompt, lockfile.Resource, lockfile.Template} {
		if n := len(defs.List(kind)); n > 0 {
			parts = append(parts, count(n, string(kind)))
		}
	}
	return strings.Join(parts, ", ")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func reachedHosts(c lockfile.Server) []string {
	hosts := slices.Clone(c.Egress)
	for _, s := range c.ParsedSecrets() {
		if s.Brokered() {
			hosts = lockfile.AddOnce(hosts, s.Host.String())
		}
	}
	return hosts
}

func describeSecret(s lockfile.Secret) string {
	place := "the Authorization header"
	switch {
	case !s.Brokered():
		return s.Name + " is plain: the server holds its value"
	case s.Header != "":
		place = "the header " + s.Header
	case s.Query != "":
		place = "the query key " + s.Query
	}
	return fmt.Sprintf("%s is brokered: the server holds a placeholder, and only %s gets the value, in %s",
		s.Name, s.Host, place)
}

// shownURL leaves out the query, where a secret may stand in spite of all warnings.
func shownURL(c lockfile.Server) string {
	if address, _, hasQuery := strings.Cut(c.URL, "?"); hasQuery {
		return address + "?..."
	}
	return c.URL
}
