package clients

import (
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// allowlist says which of the entry's values may be copied to mcp.lock.
func (e *entry) allowlist() sensitive.Config {
	path := func(value string) string { return e.pathOf(value, e.workDir()) }
	return sensitive.Config{Fill: e.fillKnown, Literal: e.literal, Path: path, Exists: store.Exists}
}

// isSecret reports whether a value of the entry is to be reported as a secret in clear text.
func (e *entry) isSecret(name, value string) bool {
	name, value = strings.TrimPrefix(name, host.EnvPrefix), e.literal(value)
	if strings.Contains(value, markerStart) { // a marker stands where a secret stood
		return true
	}
	return sensitive.IsSecret(name, value) || !strings.Contains(value, "${}") && sensitive.IsNamedKey(name, value)
}

func (e *entry) isSecretArgument(args []string, i int) bool {
	name := launcher.FlagOf(args, i)
	_, value := launcher.CutFlag(args[i])
	isKey := sensitive.IsKeyArgument(name, value) && !store.Exists(e.pathOf(value, e.workDir()))
	return isKey || e.isSecret(name, value)
}

// clearText names the entry's secrets that stand in its file, and returns their values apart.
func (e *entry) clearText() (names, values []string) {
	add := func(name, value string) { names, values = append(names, name), append(values, value) }
	for _, v := range e.env {
		if e.isSecret(v.name, v.value) {
			add(strings.TrimPrefix(v.name, host.EnvPrefix), v.value)
		}
	}
	for i := range e.args {
		if e.isSecretArgument(e.args, i) {
			_, value := launcher.CutFlag(e.args[i])
			add(launcher.WordName(i+1), value)
		}
	}
	if e.isSecret("", e.command) {
		add(launcher.WordName(0), e.command)
	}
	for _, h := range slices.Concat(e.settings.At("headers").Members(), e.settings.At("http_headers").Members()) {
		if e.isSecret(h.Key, h.Text) {
			add("header "+h.Key, h.Text)
		}
	}
	for _, key := range slices.Concat(urlKeys, []string{"bearerToken", "bearer_token", "apiKey"}) {
		if value := e.settings.At(key).Value(); e.isSecret(key, value) {
			add(key, value)
		}
	}
	return names, values
}

// hider returns a function that takes out of a report every value of the entry that is, or may be, a secret.
func (e *entry) hider() func(string) string {
	_, values := e.clearText()
	for _, v := range e.env {
		if e.looksSecret(v) {
			values = append(values, v.value)
		}
	}
	if e.isRemoteOrBridge() && e.problem == nil { // whose rewritten entry has parts of its values
		if a, err := e.adopt(adoptOptions{unasked: true}); err == nil {
			for _, v := range slices.Concat(a.variables, a.spellings) {
				if e.literal(v.value) == v.value {
					values = append(values, v.value)
				}
			}
		}
	}
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })
	return func(text string) string {
		for _, value := range values {
			if len(value) >= 4 {
				text = strings.ReplaceAll(text, value, hidden)
			}
		}
		return text
	}
}

const hidden = "[hidden]"

// isPrivate reports whether a variable's value must stay out of mcp.lock: it isn't plainly harmless.
func (e *entry) isPrivate(v variable) bool {
	return e.looksSecret(v) || !e.allowlist().IsPlain(strings.TrimPrefix(v.name, host.EnvPrefix), v.value)
}

// looksSecret reports whether a variable's value is likely a secret, which a report hides wherever it stands.
func (e *entry) looksSecret(v variable) bool {
	name, value := strings.TrimPrefix(v.name, host.EnvPrefix), e.literal(v.value)
	if filepath.IsAbs(value) && !cagepath.IsOnNetwork(value) &&
		(store.Exists(value) || strings.Count(filepath.ToSlash(value), "/") > 1 && store.Exists(filepath.Dir(value))) {
		return false
	}
	isLikely := !strings.Contains(value, "${}") && sensitive.IsLikelySecret(name, value) &&
		!sensitive.NamesHeader(name, value)
	return isLikely || e.isSecret(name, v.value) || sensitive.MayBeKey(value) && !sensitive.IsOwnerID(name, value)
}

// hostIn returns the host and port of a URL, as egress spells them, or "".
func hostIn(text string) string {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.Scheme == "file" || strings.Contains(u.Host, "$") {
		return ""
	}
	ports := map[string]string{
		"http": ":80", "ws": ":80", "postgres": ":5432", "postgresql": ":5432", "mysql": ":3306", "redis": ":6379",
		"mongodb": ":27017",
	}
	if u.Port() == "" {
		return u.Host + ports[u.Scheme]
	}
	return u.Host
}
