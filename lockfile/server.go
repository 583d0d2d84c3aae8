package lockfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// ResourceMode says how a server's list of resources is treated.
type ResourceMode string

// The values of the resources key. The zero value means ResourcesLocked.
const (
	ResourcesLocked ResourceMode = "locked"
	ResourcesLive   ResourceMode = "live"
	ResourcesOff    ResourceMode = "off"
)

const resourcesRemedy = `use "locked", "live" or "off"`

func (m ResourceMode) orDefault() ResourceMode {
	if m == "" {
		return ResourcesLocked
	}
	return m
}

// A Server is one [servers.NAME] table of the upper half, as written.
type Server struct {
	Command             []string
	Read, Write         []string
	Env                 []string // NAME or NAME=value
	AllowNet            bool
	Uncaged             bool // sandbox = false
	AllowSensitiveMount bool
	Resources           ResourceMode
	Open                []string // TOOL:/json/pointer
}

// OpenPointers returns the JSON pointers that the open key gives for a tool.
func (s Server) OpenPointers(tool string) []string {
	var pointers []string
	for _, label := range s.Open {
		if name, pointer, ok := cutLabel(label); ok && name == tool {
			pointers = append(pointers, pointer)
		}
	}
	return pointers
}

func cutLabel(label string) (tool, pointer string, ok bool) {
	tool, rest, ok := strings.Cut(label, ":/")
	return tool, "/" + rest, ok && tool != ""
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

func onlyOf(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }

// isVariable reports whether s is $NAME or ${...}, which a lock would take literally.
func isVariable(s string) bool {
	name, ok := strings.CutPrefix(s, "$")
	braced := strings.HasPrefix(name, "{") && strings.IndexByte(name, '}') == len(name)-1
	return ok && name != "{root}" && (braced || onlyOf(name, strings.ToUpper(letters)+"_"))
}

func decodeServer(t *table) Server {
	s := Server{
		Command:             t.list("command"),
		Read:                t.list("read"),
		Write:               t.list("write"),
		Env:                 t.list("env"),
		AllowNet:            t.flag("allow_net"),
		Uncaged:             !t.flag("sandbox") && t.has("sandbox"),
		AllowSensitiveMount: t.flag("allow_sensitive_mount"),
		Resources:           ResourceMode(t.text("resources")).orDefault(),
		Open:                t.list("open"),
	}
	t.close()
	if t.values["resources"] == "" {
		t.fail("resources", "resources can't be empty", resourcesRemedy)
	}
	s.check(t)
	return s
}

// check records in t, the server's own table, what is wrong with its name or values.
func (s Server) check(t *table) {
	if name := t.path[1]; !onlyOf(name, letters+digits+"_.-") || !onlyOf(name[:1], letters+digits) || len(name) > 64 {
		t.fail("", fmt.Sprintf("%q can't be a server's name", name),
			"use up to 64 letters, digits, dashes, dots and underscores, starting with a letter or digit")
	}
	if len(s.Command) == 0 || s.Command[0] == "" {
		t.fail("command", fmt.Sprintf("server %q has no command", t.path[1]),
			`give one, such as command = ["npx", "-y", "some-server"]`)
	}
	for _, k := range s.keys() {
		for _, v := range k.list {
			if !utf8.ValidString(v) || strings.ContainsRune(v, 0) {
				t.fail(k.name, fmt.Sprintf("%s holds %q, which is not text", k.name, v), "use UTF-8, with no NUL character")
			}
			if isPath := k.name == "read" || k.name == "write"; isPath && isVariable(strings.Split(v, "/")[0]) {
				t.fail(k.name, fmt.Sprintf("%s has %q, but variables are not expanded", k.name, v), `use "~" for the home folder, or a path from the lock's folder`)
			}
			if v == "" && k.name != "command" {
				t.fail(k.name, k.name+" has an empty entry", "remove it or fill it in")
			}
		}
	}
	seen := map[string]bool{}
	for _, v := range s.Env {
		name, value, _ := strings.Cut(v, "=")
		if isVariable(value) {
			t.fail("env", fmt.Sprintf("env has %q, but variables are not expanded", v), fmt.Sprintf("write %q alone to pass it through", name))
		}
		if !onlyOf(name, letters+digits+"_.-") {
			t.fail("env", fmt.Sprintf("%q is not a variable's name", name), "write NAME to pass a variable through, or NAME=value to set one")
		}
		if seen[name] {
			t.fail("env", "env names "+name+" twice", "keep one of them")
		}
		seen[name] = true
	}
	if !slices.Contains([]ResourceMode{ResourcesLocked, ResourcesLive, ResourcesOff}, s.Resources.orDefault()) {
		t.fail("resources", fmt.Sprintf("resources can't be %q", s.Resources), resourcesRemedy)
	}
	for _, label := range s.Open {
		if _, _, ok := cutLabel(label); !ok {
			t.fail("open", fmt.Sprintf("open has %q, which is not TOOL:/json/pointer", label), `write it like "scrape:/options"`)
		}
	}
}

// checkLabels reports a label that names no tool.
func (s Server) checkLabels(name string, defs *Definitions) *flaw {
	for _, label := range s.Open {
		tool, _, _ := cutLabel(label)
		if _, ok := defs.Find(Tool, tool); !ok {
			return &flaw{[]string{"servers", name, "open"},
				fmt.Sprintf("open names the tool %q, which %q doesn't have", tool, name),
				"correct the tool's name, or remove that entry"}
		}
	}
	return nil
}

// A serverKey is one key of a server's table with its value: a list, or else a
// scalar as TOML spells it.
type serverKey struct {
	name      string
	list      []string
	scalar    string
	isDefault bool
}

func (s Server) keys() []serverKey {
	list := func(name string, v []string) serverKey {
		return serverKey{name: name, list: v, isDefault: len(v) == 0}
	}
	scalar := func(name, verb string, v, standard any) serverKey {
		return serverKey{name: name, scalar: fmt.Sprintf(verb, v), isDefault: v == standard}
	}
	return []serverKey{
		list("command", s.Command),
		list("read", s.Read),
		list("write", s.Write),
		list("env", s.Env),
		scalar("allow_net", "%t", s.AllowNet, false),
		scalar("sandbox", "%t", !s.Uncaged, true),
		scalar("allow_sensitive_mount", "%t", s.AllowSensitiveMount, false),
		scalar("resources", "%q", s.Resources.orDefault(), ResourcesLocked),
		list("open", s.Open),
	}
}
