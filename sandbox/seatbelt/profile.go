package seatbelt

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

var (
	//go:embed base.sb
	baseRules string
	//go:embed network.sb
	wholeNetworkRules string
)

const (
	maxPath   = 1023 // macOS opens no longer one
	maxString = 1000 // Seatbelt reads a string of about 1,024 bytes
	// Seatbelt compiles the patterns of one list into at most 65,535 bytes. This leaves room for their code.
	maxRuleData = 32 << 10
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
// Which of two overlapping rules wins is not documented, and is reported to depend on their shapes. So no rule takes
// back another for the same operation: each allow lists its own exceptions. Only a narrower operation is denied where
// a wider one is allowed.
type profile struct {
	text  strings.Builder
	paths []string
	err   error
}

// An area is a file or folder that a rule is for, without what is guarded in it.
type area struct {
	path           string
	byName, byPath guarded.Any
}

func newProfile(c cage) (*profile, error) {
	p := &profile{}
	p.text.WriteString(baseRules)
	p.allowReading(c)
	p.allowWriting(c)
	p.restrictMoving(c)
	p.allowSockets(c)
	return p, p.err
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
	for _, g := range c.Grants {
		hidden := append(c.inner(g.Path), c.policy.ByPath(g.Path).Hidden...)
		areas = append(areas, area{g.Path, c.policy.ByName(g.Path).Hidden, hidden})
	}
	p.allowIn("file-read*", areas)
	var programs guarded.Any
	for _, a := range areas {
		programs = append(programs, guarded.Below(a.path))
	}
	p.rule("allow process-exec", programs)
	p.rule("allow file-read*", guarded.All{guarded.Is(c.dir), guarded.Folder{}})
	for paths := range slices.Chunk(c.missing, maxRuleData/(maxPath+1)) {
		var files guarded.Any
		for _, path := range paths {
			files = append(files, guarded.Is(path))
		}
		p.rule("deny file-read-data (with errno ENOENT)", files)
	}
}

func (p *profile) allowWriting(c cage) {
	var areas []area
	for _, path := range c.Private {
		areas = append(areas, area{path: path, byPath: append(c.inner(path), within(path, c.Locked)...)})
	}
	for _, g := range c.Grants {
		if g.Write {
			locked := append(c.inner(g.Path), c.policy.ByPath(g.Path).Locked...)
			areas = append(areas, area{g.Path, c.policy.ByName(g.Path).Locked, locked})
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
		barred = append(barred, guarded.All{own, append(byPath.Barred, c.policy.ByName(g.Path).Barred...)})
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

var symlink, socket = fileType{name: "SYMLINK"}, fileType{name: "SOCKET"}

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
	rules := map[string]guarded.Any{}
	names := map[string]guarded.Any{}
	for _, a := range areas {
		key := p.filter(a.byName)
		if rules[key] == nil {
			order, names[key] = append(order, key), a.byName
		}
		rules[key] = append(rules[key], guarded.All{guarded.Below(a.path), guarded.Not{Filter: a.byPath}})
	}
	for _, key := range order {
		p.rule("allow "+operations, guarded.All{rules[key], guarded.Not{Filter: names[key]}})
	}
}

// The filters that Seatbelt has no words for. They never reach the profile.
const always, never = "always", "never"

func (p *profile) rule(action string, f guarded.Filter) {
	if text := p.filter(f); text != never {
		fmt.Fprintf(&p.text, "(%s\n%s)\n", action, text)
	}
}

func (p *profile) filter(f guarded.Filter) string {
	switch f := f.(type) {
	case guarded.Matches:
		if len(f) > maxString && p.err == nil {
			p.err = problem.New("a granted path has too many folders in it for Seatbelt").
				Hint("grant a folder nearer the top of the disk")
		}
		return `(regex #"` + string(f) + `")`
	case guarded.Is:
		return "(literal " + p.parameter(string(f)) + ")"
	case guarded.Below:
		return "(subpath " + p.parameter(string(f)) + ")"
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
	return "(" + word + "\n" + strings.Join(parts, "\n") + ")"
}

func (p *profile) parameter(path string) string {
	switch {
	case p.err != nil:
	case !utf8.ValidString(path):
		p.err = problem.New("Seatbelt can't be given the path %q, which is not UTF-8", path).Hint("rename the file")
	case len(path) > maxPath:
		p.err = problem.New("Seatbelt can't be given a path of more than %d bytes: %.80q...", maxPath, path).
			Hint("move the file to a shorter path")
	}
	i := slices.Index(p.paths, path)
	if i < 0 {
		i, p.paths = len(p.paths), append(p.paths, path)
	}
	return fmt.Sprintf(`(param "P%d")`, i)
}
