package lockfile

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/tomledit"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A File is a lockfile that parses and whose settings section is valid. Each server's
// captured section is checked when [File.Entry] asks for it, so that damage to one
// stops no other.
type File struct {
	src     source
	servers map[string]Server
	agents  map[string]Agent
	policy  Policy
	audit   Audit
	minAge  Age
	locked  func() map[string]any
	lines   func() lineIndex
	hidden  func() map[string]int // see hiddenCharacters
	cache   *cache
}

// An Entry is one server of a lockfile, checked and ready to serve.
type Entry struct {
	Name        string
	Server      Server
	Packages    []Package
	Publisher   Publisher    // of the server's own package
	Definitions *Definitions // with ${root} and ${home} expanded
	ImageDigest string       // of Server.PinnedImage
	Policy      Policy       // the lockfile's rules that can apply to it
	Audit       Audit
}

// Load reads the lockfile at path. Its errors are of type [*Error].
func Load(path string) (*File, error) { return load(readSource(path)) }

// Parse is like Load for another version of the lockfile at path.
func Parse(path string, data []byte) (*File, error) {
	return load(sourceFrom(path, func(string) (string, error) { return string(data), nil }))
}

func load(src source, err error) (*File, error) {
	if err != nil {
		return nil, err
	}
	const create = "run `mcpcage lock --name NAME -- COMMAND...`"
	if src.missing {
		return nil, src.errorAt(0, "no such file in "+src.root,
			"check the path given to --lock (in a client's config, make it absolute), or "+create+" to create the file")
	}
	if strings.TrimSpace(src.text) == "" {
		return nil, src.errorAt(1, "the file is empty", "restore it from version control, or "+create)
	}
	return src.parse(refuseStrays)
}

func (s source) parse(strays strayRule) (*File, error) {
	values, err := s.decode()
	if err != nil {
		return nil, err
	}
	return newFile(s, values, strays)
}

func newFile(src source, values map[string]any, strays strayRule) (*File, error) {
	top := newTable(values)
	switch version, isInteger := values["version"].(int64); {
	case !top.has("version") && top.has("servers"):
		top.fail("version", "not an mcpcage lockfile: the file has no version",
			"if the file is meant for mcpcage, start it with `version = 1`; "+foreignHint)
	case !isInteger || version < 1:
		top.fail("version", "not an mcpcage lockfile: the file doesn't start with `version = 1`", foreignHint)
	case version > formatVersion:
		top.fail("version", fmt.Sprintf("format version %d is newer than this mcpcage reads (%d)", version, formatVersion),
			"upgrade mcpcage; "+foreignHint)
	}
	top.known = append(top.known, "version")
	hasVersion := top.flaw() == nil

	f := &File{servers: map[string]Server{}, agents: map[string]Agent{}}
	f.setSource(src)
	servers, agents := top.table("servers"), top.table("agents")
	policy := top.table("policy")
	f.policy, f.audit = decodePolicy(policy), decodeAudit(top.table("audit"))
	policy.close()
	f.minAge = decodeUpdates(top.table("updates"))
	locked := top.table("locked").values
	f.locked = func() map[string]any { return locked }
	top.close()
	if flaw := top.flaw(); flaw != nil && hasVersion && !top.has("servers") {
		flaw.hint += "; " + foreignHint
	}
	for _, name := range servers.keys() {
		f.servers[name] = decodeServer(servers.table(name))
	}
	for _, name := range agents.keys() {
		t := agents.table(name)
		f.agents[name] = decodeAgent(t)
		if servers.has(name) {
			failSharedName(t)
		}
	}
	if flaw := top.flaw(); flaw != nil {
		return nil, src.locate(flaw)
	}
	if err := src.checkPlaces(strays); err != nil {
		return nil, err
	}
	for i := range f.policy.Rules {
		f.policy.Rules[i].Line = f.nearest("policy", "rules", strconv.Itoa(i))
	}
	return f, nil
}

func (f *File) setSource(src source) {
	f.src, f.lines, f.hidden = src, sync.OnceValue(src.lines), sync.OnceValue(src.hiddenCharacters)
}

// Path returns the path that the lockfile was opened by.
func (f *File) Path() string { return f.src.path }

// Text returns the lockfile's text, with LF line ends.
func (f *File) Text() string { return f.src.text }

// Root returns the project folder, absolute and with symbolic links resolved.
func (f *File) Root() string { return f.src.root }

// AbsPath returns the lockfile's path under Root, which identifies the lockfile in this machine's state and logs.
func (f *File) AbsPath() string { return filepath.Join(f.Root(), filepath.Base(f.Path())) }

// Names lists the servers of the settings section, sorted.
func (f *File) Names() []string { return slices.Sorted(maps.Keys(f.servers)) }

// Orphans lists what the captured section holds for servers that the settings section no longer has.
func (f *File) Orphans() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f.locked())), f.hasServer)
}

func (f *File) hasServer(name string) bool {
	_, ok := f.servers[name]
	return ok
}

// Server returns a server's part of the settings section.
func (f *File) Server(name string) (Server, error) {
	s, ok := f.servers[name]
	if !ok {
		hint := "add the server with `mcpcage lock --name " + name + " -- COMMAND...`"
		if len(f.servers) > 0 {
			hint = "the servers are " + strings.Join(f.Names(), ", ") + "; use one of those, or " + hint
		}
		return Server{}, f.src.errorAt(0, fmt.Sprintf("no server named %q", name), hint)
	}
	return s, nil
}

// Entry returns a server whose captured section is intact and was captured for the
// settings section as it now stands.
func (f *File) Entry(name string) (*Entry, error) {
	server, err := f.Server(name)
	if err != nil {
		return nil, err
	}
	got := f.cache.get(name, true)
	if got == nil {
		got, err = f.check(name, server)
		if err != nil {
			return nil, err
		}
		if f.cache != nil {
			got.aliases = f.Aliases(name)
			f.cache.put(name, got)
		}
	}
	return &Entry{
		Name: name, Server: server, Packages: got.packages, Definitions: got.definitions,
		Publisher: got.publisher, ImageDigest: got.imageDigest, Policy: f.PolicyFor(name), Audit: f.audit,
	}, nil
}

func (f *File) check(name string, server Server) (*checked, error) {
	stale := func(key, problem string) error {
		return f.src.locate(&flaw{[]string{"servers", name, key}, problem,
			"run `mcpcage lock --name " + name + "` and review the result"})
	}
	changed := func(key, what string) error {
		return stale(key, fmt.Sprintf("the entry is stale: the %s of %q changed after it was captured", what, name))
	}
	if f.locked()[name] == nil {
		return nil, stale("", fmt.Sprintf("%q has not been captured, or the file was cut short", name))
	}
	r, flaw := f.record(name)
	if flaw == nil {
		flaw = r.checkDigests(name)
	}
	if flaw != nil {
		return nil, f.src.locate(flaw)
	}
	// Anyone can compute digests, and a reviewer wouldn't see such a character.
	if offset, found := f.hidden()[name]; found {
		return nil, f.src.errorAt(tomledit.LineAt(f.src.text, offset),
			"this line has an unescaped invisible character, which mcpcage never writes", recaptureHint(name))
	}
	switch {
	case r.url != server.URL:
		return nil, changed("url", "url")
	case !slices.Equal(r.allow, server.allowed()):
		return nil, changed("allow", "allow key") // which can change what the server lists
	case !slices.Equal(r.command, server.Command) && launcher.OnlyVersionDiffers(r.command, server.Command):
		return nil, stale("command",
			fmt.Sprintf("the entry is stale: the command of %q changed after it was captured, to another version", name))
	case !slices.Equal(r.command, server.Command):
		return nil, changed("command", "command")
	case !r.isFor(server) && server.BaseImage != "":
		return nil, changed("base_image", "image")
	case !r.isFor(server):
		return nil, changed("image", "image")
	case r.resources != server.Resources:
		return nil, stale("resources",
			fmt.Sprintf("the entry is stale: %q was captured with resources = %q", name, r.resources))
	}
	defs := r.definitions(capturedPlaces(f.src.root).seenBy(server))
	if flaw := server.checkLabels(name, defs); flaw != nil {
		return nil, f.src.locate(flaw)
	}
	return &checked{
		digest: r.storedDigest, codeDigest: r.storedCodeDigest,
		imageDigest: r.imageDigest, packages: r.packages, publisher: r.publisher, definitions: defs,
	}, nil
}

// Digests returns a server's digest and code digest as they are written, unchecked. They are empty if it has none.
func (f *File) Digests(name string) (all, code string) {
	if got := f.cached(name); got != nil {
		return got.digest, got.codeDigest
	}
	t := newTable(f.locked()).table(name)
	return t.text("digest"), t.text("code_digest")
}

// Aliases lists a server's npm packages that are installed under another name, each as "NAME as FOLDER", unchecked.
func (f *File) Aliases(name string) (aliases []string) {
	if got := f.cached(name); got != nil {
		return slices.Clone(got.aliases)
	}
	for _, p := range newTable(f.locked()).table(name).tables("packages") {
		if path, actual := p.text("path"), p.text("name"); path != "" && actual != "" {
			folders := strings.Split(path, "node_modules/")
			aliases = append(aliases, actual+" as "+folders[len(folders)-1])
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(aliases)))
}

func (f *File) cached(name string) *checked {
	if !f.hasServer(name) { // or else it may be no file's name
		return nil
	}
	return f.cache.get(name, false)
}

// ToolNames lists a server's locked tools, unchecked.
func (f *File) ToolNames(name string) []string {
	return newTable(f.locked()).table(name).table("tools").keys()
}

// record decodes a server's captured section as far as it goes. The record is never nil.
func (f *File) record(name string) (*record, *flaw) {
	t := newTable(f.locked(), "locked").table(name)
	r := decodeRecord(t)
	flaw := t.flaw()
	if flaw != nil {
		flaw.hint = recaptureHint(name) + "; if a newer mcpcage wrote the file, upgrade instead"
	}
	return r, flaw
}

// hiddenCharacters returns the offset of the first hidden character in each server's captured section.
func (s source) hiddenCharacters() map[string]int {
	isHidden := func(r rune) bool { return r > '~' && problem.IsHidden(r) }
	if !strings.ContainsFunc(s.text, isHidden) {
		return nil
	}
	first := map[string]int{}
	for _, st := range slices.Backward(tomledit.Scan(s.text)) {
		if i := strings.IndexFunc(s.text[st.Start:st.End], isHidden); i >= 0 && len(st.Path) > 1 && st.Under("locked") {
			first[st.Path[1]] = st.Start + i
		}
	}
	return first
}
