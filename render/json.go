package render

import (
	"bytes"
	"encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/render/problem"
)

// JSON returns the report as one JSON object. Here and below, members may be added, and never change or go.
func (r *Report) JSON() string {
	servers := listOf(r.Servers, func(s Server) object { return s.object(r.Full) })
	out := object{{"lock", r.Lock}, {"written", r.Written}, {"servers", servers}}
	out.add("agents", listOf(r.Agents, Agent.object))
	out.add("notes", r.Notes)
	out.add("bypasses", r.Bypasses)
	return marshal(out)
}

// FailureJSON returns the object that stands for a report when the whole command failed.
func FailureJSON(err error) string { return marshal(object{{"error", problem.Describe(err)}}) }

// byKind has a member for each kind of item.
func byKind(d *lockfile.Definitions, value func([]lockfile.Item) any) (out object) {
	for _, kind := range []lockfile.Kind{lockfile.Tool, lockfile.Prompt, lockfile.Resource, lockfile.Template} {
		out.set(string(kind)+"s", value(d.List(kind)))
	}
	return out
}

func definitionsObject(d *lockfile.Definitions) (out object) {
	out.add("instructions", d.Instructions)
	out.add("server_info", json.RawMessage(d.ServerInfo))
	return append(out, byKind(d, func(items []lockfile.Item) any {
		return listOf(items, func(item lockfile.Item) json.RawMessage { return item.JSON })
	})...)
}

func changeObject(c lockfile.Change) object {
	out := object{{"kind", c.Kind}}
	out.add("name", c.Name)
	return append(out, object{{"op", c.Op}, {"drift", c.Drift()}, {"fields", c.Fields}}...)
}

func (s Server) object(withDefinitions bool) object {
	out := object{{"name", s.Name}, {"status", s.Status}, {"caged", s.caged()}}
	out.addKeys(s.Config, "url", "headers", "allow", "prefix", "era")
	out.add("runtime", s.Runtime)
	out.add("engine", s.Engine)
	out.add("gaps", s.Gaps)
	out.add("why_weaker", s.WhyWeaker)
	out.set("allow_net", s.Config.AllowNet)
	out.set("allow_sensitive_mount", s.Config.AllowSensitiveMount)
	out.addKeys(s.Config, "read", "write", "env", "secrets", "egress", "egress_private")
	out.add("hosts_tried", s.Tried)
	out.set("code_pinned", s.Package != "" || s.Config.Image != "" && s.ImageDigest != "")
	out.add("package", s.Package)
	out.add("version", s.Version)
	out.add("commit", s.Commit)
	out.add("packages", s.Packages)
	out.addProvenance(s)
	out.addKeys(s.Config, "from", "image", "base_image")
	out.add("image_digest", s.ImageDigest)
	out.addKeys(s.Config, "install_scripts", "mount_at", "state")
	if s.caged() && s.Memory > 0 {
		limits := object{{"memory", s.Memory}}
		limits.add("cpus", s.Config.CPUs)
		limits.set("pids", s.Pids)
		limits.add("unenforced", s.Unenforced)
		out.set("limits", limits)
	}
	out.addKeys(s.Config, "lazy")
	// The keys above are named only to keep their places. All others come here.
	for _, k := range lockfile.Keys {
		out.addKeys(s.Config, k.Name)
	}
	if len(s.Policy.Rules) > 0 {
		ids := listOf(s.Policy.Rules, func(rule lockfile.Rule) string { return rule.ID })
		out.set("policy", object{{"shadow", s.Policy.Shadow}, {"rules", ids}})
	}
	if s.Definitions != nil {
		out.add("protocol", s.Definitions.Protocol)
		out.set("counts", byKind(s.Definitions, func(items []lockfile.Item) any { return len(items) }))
	}
	out.set("changes", listOf(s.Changes, changeObject))
	out.add("package_changes", s.Pins)
	out.add("earlier_image_digest", s.EarlierImage)
	out.add("grant_changes", s.Grants)
	out.set("findings", append([]findings.Finding{}, s.Findings...))
	out.add("package_check", s.Advisories)
	if !s.Personal.IsZero() {
		s.Personal.Env = variableNames(s.Personal.Env)
		out.set("personal", s.Personal)
	}
	out.add("approval", s.Approval)
	if withDefinitions && s.Definitions != nil {
		out.set("definitions", definitionsObject(s.Definitions))
	}
	out.add("release_age", s.Age)
	out.add("notes", s.Notes)
	out.add("hints", s.Hints)
	out.add("error", s.Problem)
	return out
}

// An object is a JSON object whose members stay in the order in which they were added.
type object []member

type member struct {
	name  string
	value any
}

func (o *object) set(name string, value any) { *o = append(*o, member{name, value}) }

// add is like set, but leaves out an empty value.
func (o *object) add(name string, value any) {
	v := reflect.ValueOf(value)
	isEmpty := !v.IsValid() || v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0
	if !isEmpty {
		o.set(name, value)
	}
}

// addKeys adds those of the named keys that the server has, and the object doesn't have yet.
func (o *object) addKeys(c lockfile.Server, names ...string) {
	for _, name := range names {
		k, _ := lockfile.KeyNamed(name)
		switch {
		case k.Is(lockfile.NotInJSON):
		case slices.ContainsFunc(*o, func(m member) bool { return m.name == name }):
		case name == "headers": // the values of headers and variables are never printed
			o.add(name, listOf(c.Headers, func(h lockfile.Header) string { return h.Name }))
		case name == "env":
			o.add(name, variableNames(c.Env))
		case name == "secrets":
			o.add(name, secretObjects(c))
		case name == "state" && c.NoState:
			o.set(name, false)
		default:
			o.add(name, k.Value(&c))
		}
	}
}

// MarshalJSON implements [json.Marshaler].
func (o object) MarshalJSON() ([]byte, error) {
	b := bytes.NewBufferString("{")
	encoder := json.NewEncoder(b)
	encoder.SetEscapeHTML(false)
	for i, m := range o {
		if i > 0 {
			b.WriteByte(',')
		}
		b.WriteString(`"` + m.name + `":`)
		if err := encoder.Encode(m.value); err != nil {
			return nil, err
		}
	}
	return append(b.Bytes(), '}'), nil
}

// marshal writes hidden characters as escapes, since people read JSON in terminals too.
func marshal(v any) string {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(v); err != nil {
		panic(err) // reports hold only strings, numbers, booleans and checked JSON
	}
	text := problem.EscapeJSON(b.String(), func(_ int, r rune) bool { return r != '\n' && problem.IsHidden(r) })
	return strings.ReplaceAll(text, "##[", `##\u005b`) // see Escape
}

func secretObjects(c lockfile.Server) (all []object) {
	for _, s := range c.ParsedSecrets() {
		out := object{{"name", s.Name}, {"brokered", s.Brokered()}}
		if s.Brokered() {
			out.add("host", s.Host.String())
		}
		out.add("header", s.Header)
		out.add("query", s.Query)
		all = append(all, out)
	}
	for _, name := range c.RemoteSecrets() {
		all = append(all, object{{"name", name}, {"brokered", false}})
	}
	return all
}

// listOf converts each item. It never returns nil, which JSON would write as null.
func listOf[T, U any](items []T, convert func(T) U) []U {
	list := make([]U, len(items))
	for i, item := range items {
		list[i] = convert(item)
	}
	return list
}
