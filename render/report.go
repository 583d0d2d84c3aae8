package render

import (
	"fmt"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A Report is the outcome of lock or verify.
type Report struct {
	Lock    string // the lock's path
	Written bool   // lock changed the file
	Servers []Server
	Notes   []string
}

// A Status is the outcome for one server.
type Status string

// The outcomes.
const (
	Locked  Status = "locked"  // lock captured it
	OK      Status = "ok"      // verify found the locked definitions
	Changed Status = "changed" // the same, but its info, capabilities or protocol revision changed
	Drift   Status = "drift"
	Failed  Status = "failed" // it couldn't be captured or checked
)

// A Server is one server's part of a Report.
type Server struct {
	Name    string
	Status  Status
	Config  lockfile.Server
	Runtime string // that built its cage

	// Package and Version name the pinned package, and Packages counts its
	// whole tree. They are empty for code that is not pinned.
	Package, Version string
	Packages         int

	Definitions *lockfile.Definitions // nil if it failed
	Changes     []lockfile.Change
	Notes       []string // shown before the changes
	Hints       []string // shown after them
	Problem     *Problem
}

// Text returns the report for standard output. Of a server's Problem it has only the
// message; the rest belongs on standard error.
func (r *Report) Text(style Style) string {
	var b strings.Builder
	for _, s := range r.Servers {
		style.writeServer(&b, s)
	}
	for _, note := range r.Notes {
		b.WriteString(Escape(note) + "\n")
	}
	return b.String()
}

var statusColors = map[Status]string{Locked: green, OK: green, Changed: yellow, Drift: red, Failed: red}

func (s Style) writeServer(b *strings.Builder, server Server) {
	fmt.Fprintf(b, "%s: %s", s.paint(bold, Escape(server.Name)), s.paint(statusColors[server.Status], string(server.Status)))
	if defs := server.Definitions; defs != nil {
		fmt.Fprintf(b, " (%s; protocol %s)", counts(defs), Escape(defs.Protocol))
	}
	b.WriteByte('\n')
	line := func(label, text string) { fmt.Fprintf(b, "  %s: %s\n", label, Escape(text)) }

	if server.Problem != nil {
		line("reason", server.Problem.Message)
	}
	if server.Definitions != nil {
		if server.Package == "" {
			line("code not pinned", "it is a local command")
		} else {
			line("code", fmt.Sprintf("%s@%s, pinned with %s", server.Package, server.Version, count(server.Packages, "package")))
		}
		if !server.Config.Uncaged {
			line("cage", describeCage(server))
		}
	}
	for _, warning := range Warnings(server.Config) {
		b.WriteString("  " + s.paint(bold+";"+red, "WARNING: "+warning) + "\n")
	}
	for _, note := range server.Notes {
		line("note", note)
	}
	for _, change := range server.Changes {
		s.writeChange(b, change)
	}
	for _, hint := range server.Hints {
		line("hint", hint)
	}
}

// Warnings returns what every report must say loudly about a server's settings.
func Warnings(s lockfile.Server) []string {
	var warnings []string
	if s.Uncaged {
		warnings = append(warnings, "UNCAGED (sandbox = false): it runs with all of your permissions")
	}
	if s.AllowSensitiveMount {
		warnings = append(warnings, "SENSITIVE MOUNTS (allow_sensitive_mount = true): its grants may hold credentials or start-up files")
	}
	return warnings
}

func describeCage(s Server) string {
	parts := []string{s.Runtime, "no network"}
	if s.Config.AllowNet {
		parts[1] = "the whole network"
	}
	add := func(verb string, list []string) {
		if len(list) > 0 {
			parts = append(parts, verb+" "+strings.Join(list, ", "))
		}
	}
	add("reads", s.Config.Read)
	add("writes", s.Config.Write)
	add("gets", variableNames(s.Config.Env))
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
