package host

import (
	"bytes"
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// Skipped examines the installed packages whose install scripts were not run.
func (c Code) Skipped(ctx context.Context) []install.Skipped {
	names := c.SkippedScripts()
	if len(names) == 0 {
		return nil
	}
	cage, err := c.Installed(ctx)
	if err != nil || cage.NodePackages == "" {
		return nil
	}
	return install.FindSkipped(cage.NodePackages, c.Packages, names)
}

// DescribeSkipped tells a person what a package lacks, and the command that supplies it.
func (s *Server) DescribeSkipped(p install.Skipped) (detail, remedy string) {
	detail = "the server looked for a file that " + p.Name + " lacks, and that package's install script was not run"
	if p.Addon == install.UnbuiltAddon {
		detail = p.Name + " lacks its native addon, since its install script was not run, so calls that need it fail"
	}
	return detail, "to run that script in a cage, run " + s.scriptCommand(p)
}

func (s *Server) scriptCommand(p install.Skipped) string {
	return s.Command("lock --name", "--install-scripts", problem.ShellWord(p.Name))
}

// noteUnbuilt takes the path of an addon or a program that the server didn't find in a package.
func (w *blockWatch) noteUnbuilt(path string) {
	for _, p := range w.skipped() {
		if p.Addon == install.SpareAddon || !p.Lacks(path) {
			continue
		}
		isNeeded := p.Addon == install.UnbuiltAddon
		ev := monitor.Blocked{Key: "unbuilt " + p.Name, Explain: func(call monitor.BlockedCall) monitor.Note {
			if !call.Failed && (call.Later || !isNeeded) {
				return monitor.Note{}
			}
			return w.explainSkipped(p, call)
		}}
		if isNeeded { // a server may try once, and remember the error
			ev.Scope = monitor.AllCalls
		}
		w.source.proxy.ReportBlock(ev)
	}
}

// explainMissedFile covers what the supervisor doesn't report. The answer only picks one of the lock's packages.
func (w *blockWatch) explainMissedFile(call monitor.BlockedCall) monitor.Note {
	if !bytes.Contains(call.Content, []byte("/node_modules/")) {
		return monitor.Note{}
	}
	content := string(call.Content)
	i := slices.IndexFunc(w.skipped(), func(p install.Skipped) bool {
		return (call.Failed || p.Addon != install.SpareAddon) && p.IsMissedIn(content)
	})
	if i < 0 {
		return monitor.Note{}
	}
	call.Later = false
	return w.explainSkipped(w.skipped()[i], call)
}

// explainSkipped has no [monitor.Fix], which would give way to doctor. That offers no change of mcp.lock.
func (w *blockWatch) explainSkipped(p install.Skipped, call monitor.BlockedCall) monitor.Note {
	rank := monitor.Exact
	if call.Later { // a block during the call is the likelier cause
		rank = monitor.Vague
	} else {
		w.lacks.keep(lack.Lack{Kind: supervisor.Unbuilt, Path: p.Name})
	}
	name := problem.ShellWord(p.Name)
	text := happened(w.Server, call, "lacked a file of the package "+name+", whose install script was not run") +
		" To run that script in a cage, ask the user to run " + w.scriptCommand(p) +
		" and then call again. Don't try to get around that."
	return monitor.Note{Text: text, Rank: rank, Subject: "the script of " + name}
}
