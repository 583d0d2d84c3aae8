package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A PinChange is one package that differs between two sets of pins.
type PinChange struct {
	Name string `json:"name"` // its place in the tree, if that is not the top
	Op   PinOp  `json:"op"`
	// Old and New are versions.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Detail is the new URL, the two commits, or the real name of a package that goes by another.
	Detail string `json:"detail,omitempty"`
	Main   bool   `json:"main,omitempty"` // it is the server's own package
	// Script is set if the package has an install script that is new, or that will run with new code.
	Script ScriptUse `json:"install_script,omitempty"`
}

// A PinOp says what happened to a package.
type PinOp string

// The last four are rare in an honest update, and are never folded.
const (
	PinAdded   PinOp = "added"
	PinRemoved PinOp = "removed"
	PinMoved   PinOp = "version"
	PinCommit  PinOp = "commit"
	PinURL     PinOp = "url"
	PinPackage PinOp = "package"
	PinHash    PinOp = "hash"
	PinProgram PinOp = "program"
)

// ScriptUse says what becomes of an install script.
type ScriptUse string

// A script runs only if install_scripts names its package.
const (
	ScriptRuns    ScriptUse = "runs"
	ScriptSkipped ScriptUse = "skipped"
)

func (c PinChange) String() string {
	switch c.Op {
	case PinAdded, PinRemoved:
		return fmt.Sprintf("package %s %s %s", c.realName(c.Name), cmp.Or(c.New, c.Old), c.Op)
	case PinCommit:
		return fmt.Sprintf("package %s %s, commit %s", c.Name, c.New, c.Detail)
	case PinURL:
		return fmt.Sprintf("package %s %s now comes from %s", c.Name, c.New, cmp.Or(c.Detail, "the registry"))
	case PinPackage:
		return fmt.Sprintf("package %s is now ANOTHER PACKAGE, %s %s", c.Name, c.Detail, c.New)
	case PinHash:
		return fmt.Sprintf("package %s %s has ANOTHER HASH under the same version; find out why before you commit",
			c.Name, c.New)
	case PinProgram:
		return fmt.Sprintf("package %s %s names OTHER PROGRAMS under the same version; find out why before you commit",
			c.Name, c.New)
	}
	return fmt.Sprintf("package %s %s -> %s", c.Name, c.Old, c.New)
}

// realName keeps an added package from hiding behind an alias.
func (c PinChange) realName(name string) string {
	if c.Detail == "" {
		return name
	}
	return c.Detail + " (as " + name + ")"
}

func (c PinChange) isSuspect() bool {
	return slices.Contains([]PinOp{PinURL, PinPackage, PinHash, PinProgram}, c.Op)
}

// PinsMoved reports whether the report is about other code than before.
func (s Server) PinsMoved() bool { return len(s.Pins) > 0 || s.EarlierImage != "" }

// versions returns the server's own version before and after, or nothing if it has not moved.
func (s Server) versions() (before, after string) {
	for _, c := range s.Pins {
		if c.Main && c.Op == PinCommit && c.Old == c.New {
			before, after, _ = strings.Cut(c.Detail, " -> ")
			return fmt.Sprintf("commit %.12s", before), fmt.Sprintf("%.12s", after)
		} else if c.Main && c.Old != "" && c.New != "" && c.Old != c.New {
			return c.Old, c.New
		}
	}
	if s.EarlierImage == "" {
		return "", ""
	}
	if i := slices.IndexFunc(s.Grants, func(c lockfile.GrantChange) bool { return c.Key == "image" }); i >= 0 {
		return s.Grants[i].Old, s.Grants[i].New
	}
	return fmt.Sprintf("image %.19s", s.EarlierImage), fmt.Sprintf("%.19s", s.ImageDigest)
}

// RemovesMalware reports whether the status is [Malware] only for the earlier pins.
func (s Server) RemovesMalware() bool {
	isRemoved := func(a Advisory) bool { return a.Malware && a.Change == Fixed }
	return s.Status == Malware && len(s.Advisories.Malware()) == 0 && len(s.Advisories.those(isRemoved)) > 0
}

// outcome is the status in a heading, with the versions. Those say more than a bare "changed".
func (s Server) outcome() string {
	switch before, after := s.versions(); {
	case s.RemovesMalware() && before == "":
		return "malware in the pinned tree, which the update removes"
	case s.RemovesMalware():
		return "malware in the pinned tree of " + before + ", which the update to " + after + " removes"
	case before == "":
		return string(s.Status)
	case s.Status == Changed:
		return before + " -> " + after
	default:
		return string(s.Status) + ", " + before + " -> " + after
	}
}

// shownGrants leaves out a change to the command that only repeats the versions.
func (s Server) shownGrants() []lockfile.GrantChange {
	before, after := s.versions()
	return without(s.Grants, func(c lockfile.GrantChange) bool {
		moves := func(sign string) bool { return strings.Replace(c.Old, sign+before, sign+after, 1) == c.New }
		return !c.Widens && c.Key == "command" && before != "" && (moves("@") || moves("=="))
	})
}

func (s Server) suspectPins() []string {
	return listOf(without(s.Pins, func(c PinChange) bool { return !c.isSuspect() }), PinChange.String)
}

// scriptLines name the install scripts that an update brings.
func (s Server) scriptLines() (lines []string) {
	names := map[ScriptUse][]string{}
	for _, c := range s.Pins {
		names[c.Script] = append(names[c.Script], c.Name+" "+c.New)
	}
	if runs := names[ScriptRuns]; runs != nil {
		lines = append(lines, "new code in install scripts that run: "+strings.Join(runs, ", "))
	}
	if skipped := names[ScriptSkipped]; skipped != nil {
		lines = append(lines, "new install scripts, which are skipped: "+strings.Join(skipped, ", "))
	}
	return lines
}

// dependencies writes a line for each ordinary change of a package, or one for all if they are many and may be folded.
func (p *printer) dependencies(s Server, fold bool) {
	const few = 3
	for _, c := range s.Pins {
		if c.Main && !c.isSuspect() && c.Op != PinMoved { // which the heading has
			p.lines("  ", "", c.String())
		}
	}
	changes := without(s.Pins, func(c PinChange) bool { return c.isSuspect() || c.Main })
	if !fold || len(changes) <= few {
		p.lines("  ", "", listOf(changes, PinChange.String)...)
		return
	}
	var aliases, added []string
	counts := map[PinOp]int{}
	for _, c := range changes {
		counts[c.Op]++
		folders := strings.Split(c.Name, "/node_modules/")
		if name := c.realName(folders[len(folders)-1]); c.Op == PinAdded && c.Detail != "" {
			aliases = append(aliases, name)
		} else if c.Op == PinAdded {
			added = append(added, name)
		}
	}
	slices.Sort(added)
	var parts []string
	if n := counts[PinMoved] + counts[PinCommit]; n > 0 {
		parts = append(parts, fmt.Sprint(n, " at another version"))
	}
	if n := counts[PinRemoved]; n > 0 {
		parts = append(parts, fmt.Sprint(n, " removed"))
	}
	if n := counts[PinAdded]; n > 0 {
		parts = append(parts, fmt.Sprint(n, " added: ", fitting(slices.Compact(append(aliases, added...)), 1)))
	}
	p.fact("dependencies", strings.Join(parts, ", "))
	p.folded = true
}
