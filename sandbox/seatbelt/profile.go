package seatbelt

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

var (
	//go:embed base.sb
	baseRules string
	//go:embed network.sb
	wholeNetworkRules string
)

// A cage is all that a profile is made from.
type cage struct {
	sandbox.InPlace
	policy  *guarded.Policy
	scanner *guarded.Scanner
	// missing holds hidden files that seem not to exist when they are opened.
	missing []string
	// dir is the working folder. macOS tells a program its path only if the program may list it.
	dir      string
	allowNet bool
	ports    []uint16 // of this machine, that the program may connect to
}

// A profile is a program in Seatbelt's language. Every path in it is a parameter, so that none can be taken for code.
//
// Which of two overlapping rules wins is not documented, and is reported to depend on their shapes. So no deny takes
// back an allow for the same operation: each allow lists its own exceptions. Only a narrower operation is denied where
// a wider one is allowed.
type profile struct {
	text    strings.Builder
	paths   []string          // the values of the parameters
	numbers map[string]int    // of the parameters, by value
	names   map[string]string // of the filters that have been defined, by text
	longest int               // the length of the longest regular expression
}

// An area is a file or folder that a rule is for, without what is guarded in it.
type area struct {
	path           string
	byName, byPath guarded.Any
	exempt         guarded.Any // from byName
}

func newProfile(c cage) (*profile, error) {
	p := &profile{numbers: map[string]int{}, names: map[string]string{}}
	p.text.WriteString(baseRules)
	p.allowReading(c)
	p.allowWriting(c)
	p.restrictMoving(c)
	p.allowSockets(c)
	return p, p.checkLimits()
}

// arguments returns the parameters as sandbox-exec takes them.
func (p *profile) arguments() (args []string) {
	for i, path := range p.paths {
		args = append(args, "-D", fmt.Sprintf("P%d=%s", i, path))
	}
	return args
}

func (p *profile) allowReading(c cage) {
	var areas []area
	for _, path := range slices.Concat(c.Readable, c.Private) {
		areas = append(areas, area{path: path, byPath: c.inner(path)})
	}
	var granted, programs, missing guarded.Any
	for _, g := range c.Grants {
		byName, exempt := c.policy.ByName(g.Path)
		areas = append(areas, area{g.Path, byName.Hidden, append(c.inner(g.Path), c.policy.ByPath(g.Path).Hidden...), exempt})
		granted = append(granted, guarded.Below(g.Path))
	}
	// A hidden file in a grant can be seen, and is refused. Any other file that isn't allowed seems to be missing, as it
	// is in a cage on Linux: many programs look for optional settings, and end at a refusal. But each looks at the
	// folders above its files, and at its input and output.
	p.rule("deny file-read*", granted)
	p.rule("allow file-read-metadata", append(guarded.Any{guarded.Folder{}, symlink, socket, fifo, device}, granted...))
	p.allowIn("file-read*", areas)
	for _, a := range areas {
		programs = append(programs, guarded.Below(a.path))
	}
	p.rule("allow process-exec", programs)
	p.rule("allow file-read*", guarded.All{guarded.Is(c.dir), guarded.Folder{}})
	for _, path := range c.missing {
		missing = append(missing, guarded.Is(path))
	}
	p.rule("deny file-read-data (with errno ENOENT)", missing)
}

func (p *profile) allowWriting(c cage) {
	var areas []area
	for _, path := range c.Private {
		areas = append(areas, area{path: path, byPath: append(c.inner(path), within(path, c.Locked)...)})
	}
	for _, g := range c.Grants {
		if g.Write {
			locked := append(c.inner(g.Path), c.policy.ByPath(g.Path).Locked...)
			byName, exempt := c.policy.ByName(g.Path)
			areas = append(areas, area{g.Path, byName.Locked, locked, exempt})
		}
	}
	p.allowIn("file-write*", areas)
}

// restrictMoving keeps a rename from taking a file past its guard. Seatbelt checks only the two names of what is
// renamed, and can't tell renaming from removing. So a folder can leave neither a grant, where it may hold a secret,
// nor a private folder, where it may have been filled with protected files. It can leave the temporary folder, which
// is guarded as a grant is. Nor can Seatbelt see where a symlink leads, so none gets into a grant or moves there.
func (p *profile) restrictMoving(c cage) {
	var kept, barred, fixed, noLinks guarded.Any
	for _, g := range c.Grants {
		if !g.Write {
			continue
		}
		own := guarded.All{guarded.Below(g.Path), guarded.Not{Filter: c.inner(g.Path)}}
		byPath := c.policy.ByPath(g.Path)
		kept = append(kept, guarded.All{own, byPath.Kept})
		byName, exempt := c.policy.ByName(g.Path)
		names := guarded.All{byName.Barred, guarded.Not{Filter: exempt}}
		barred = append(barred, guarded.All{own, append(byPath.Barred, names)})
		noLinks = append(noLinks, guarded.Below(g.Path))
		if g.Temporary {
			kept = append(kept, guarded.Is(g.Path))
		} else {
			fixed = append(fixed, guarded.Below(g.Path))
			kept = append(kept, guarded.All{guarded.Below(g.Path), socket}) // elsewhere it would pass for the program's own
		}
	}
	writesToGrant := len(fixed) > 0
	for _, path := range c.Private {
		kept = append(kept, guarded.Is(path))
		if writesToGrant {
			fixed = append(fixed, guarded.Below(path))
		}
	}
	p.rule("deny file-write-unlink", append(kept, guarded.All{fixed, guarded.Any{guarded.Folder{}, symlink}}))
	p.rule("deny file-write-create", append(barred, guarded.All{noLinks, symlink}))
}

// A fileType is a filter that holds for any file of that type.
type fileType struct {
	guarded.Filter
	name string
}

var (
	symlink, socket = fileType{name: "SYMLINK"}, fileType{name: "SOCKET"}
	fifo, device    = fileType{name: "FIFO"}, fileType{name: "CHARACTER-DEVICE"}
)

func (p *profile) allowSockets(c cage) {
	own := slices.Clone(c.Private)
	for _, g := range c.Grants {
		if g.Temporary {
			own = append(own, g.Path)
		} else if !g.Programs { // a socket that is granted by name
			fmt.Fprintf(&p.text, "(allow network-outbound (remote unix-socket (path-literal %s)))\n", p.parameter(g.Path))
		}
	}
	for _, path := range own {
		fmt.Fprintf(&p.text, "(allow network-bind network-inbound (local unix-socket (subpath %[1]s)))\n"+
			"(allow network-outbound (remote unix-socket (subpath %[1]s)))\n", p.parameter(path))
	}
	for _, port := range c.ports {
		fmt.Fprintf(&p.text, "(allow network-outbound (remote tcp \"localhost:%d\"))\n", port)
	}
	if c.allowNet {
		p.text.WriteString(wholeNetworkRules)
	}
}

// inner returns the places in a folder that have rules of their own.
func (c cage) inner(folder string) guarded.Any {
	places := slices.Clone(c.Closed)
	for _, g := range c.Grants {
		places = append(places, g.Path)
	}
	return within(folder, places)
}

func within(folder string, paths []string) (found guarded.Any) {
	for _, path := range paths {
		if path != folder && guarded.Within(path, folder) {
			found = append(found, guarded.Below(path))
		}
	}
	return found
}

// allowIn writes one rule for all areas that hide the same names, since those take much room.
func (p *profile) allowIn(operations string, areas []area) {
	var order []string
	var exempt guarded.Any
	rules := map[string]guarded.Any{}
	names := map[string]guarded.Any{}
	for _, a := range areas {
		key := p.filter(a.byName)
		if rules[key] == nil {
			order, names[key] = append(order, key), a.byName
		}
		place := guarded.All{guarded.Below(a.path), guarded.Not{Filter: a.byPath}}
		rules[key], exempt = append(rules[key], place), append(exempt, guarded.All{a.exempt, place})
	}
	p.rule("allow "+operations, exempt)
	for _, key := range order {
		p.rule("allow "+operations, guarded.All{rules[key], guarded.Not{Filter: names[key]}})
	}
}

// The filters that Seatbelt has no words for. They never reach the profile.
const always, never = "always", "never"

func (p *profile) rule(action string, f guarded.Filter) {
	if text := p.filter(f); text != never {
		fmt.Fprintf(&p.text, "(%s %s)\n", action, text)
	}
}

func (p *profile) filter(f guarded.Filter) string {
	switch f := f.(type) {
	case guarded.Matches:
		p.longest = max(p.longest, len(f))
		return p.define(`(regex #"` + string(f) + `")`)
	case guarded.Is:
		return "(literal " + p.parameter(string(f)) + ")"
	case guarded.Below:
		return "(subpath " + p.parameter(string(f)) + ")"
	case guarded.Starts:
		return "(prefix " + p.parameter(string(f)) + ")"
	case guarded.Folder:
		return "(vnode-type DIRECTORY)"
	case fileType:
		return "(vnode-type " + f.name + ")"
	case guarded.All:
		return p.join("require-all", f, always, never)
	case guarded.Any:
		return p.join("require-any", f, never, always)
	}
	switch text := p.filter(f.(guarded.Not).Filter); text {
	case always:
		return never
	case never:
		return always
	default:
		return "(require-not " + text + ")"
	}
}

// join leaves out the parts that change nothing, and returns a part that decides alone.
func (p *profile) join(word string, filters []guarded.Filter, neutral, decisive string) string {
	var parts []string
	for _, f := range filters {
		text := p.filter(f)
		if text == decisive {
			return decisive
		}
		if text != neutral && !slices.Contains(parts, text) {
			parts = append(parts, text)
		}
	}
	switch len(parts) {
	case 0:
		return neutral
	case 1:
		return parts[0]
	}
	return p.define("(" + word + " " + strings.Join(parts, " ") + ")")
}

// define gives a long filter a name, so that it is written once however many rules have it.
func (p *profile) define(filter string) string {
	const short = 64
	if len(filter) <= short {
		return filter
	}
	if p.names[filter] == "" {
		p.names[filter] = fmt.Sprint("f", len(p.names))
		fmt.Fprintf(&p.text, "(define %s %s)\n", p.names[filter], filter)
	}
	return p.names[filter]
}

func (p *profile) parameter(path string) string {
	if _, known := p.numbers[path]; !known {
		p.numbers[path], p.paths = len(p.paths), append(p.paths, path)
	}
	return fmt.Sprintf(`(param "P%d")`, p.numbers[path])
}
