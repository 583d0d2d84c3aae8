package sandbox

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// addWatch has a finished plan's supervisor report blocks, and gives the cage its stand-in for a browser.
func (p *Plan) addWatch(c Config) {
	watch, areas := &supervisor.Watch{Listings: true, Walks: !c.HasGrants()}, p.launch.Supervisor.Areas
	project, _ := c.Folders()
	for _, m := range p.Mounts {
		if m.Access == grant.Hidden || m.Path == grant.CageHome {
			continue
		}
		watch.Listings = watch.Listings && !grant.Within(project, m.Source)
		for i := range areas {
			areas[i].Complete = areas[i].Complete || areas[i].Path == m.Path
		}
	}
	p.addBrowser()
	for _, entry := range p.launch.Env {
		if folders, isPath := strings.CutPrefix(entry, "PATH="); isPath {
			watch.Programs = strings.Split(folders, ":")
		}
	}
	p.launch.Supervisor.Watch = watch
}

func (p *Plan) addBrowser() {
	i := slices.IndexFunc(p.Mounts, func(m grant.Mount) bool { return m.Path == cageInit })
	if i < 0 || len(p.loader) > 0 { // only init itself is given the loader that it needs in an image
		return
	}
	p.add(cageBrowser, p.Mounts[i].Source)
	slices.SortFunc(p.Mounts, grant.ByPath)
	p.launch.Readable = append(p.launch.Readable, cageBrowser)
	p.launch.ReadOnly = append(p.launch.ReadOnly, cageBrowser)
	hasOwn := false
	for i, entry := range p.launch.Env {
		hasOwn = hasOwn || strings.HasPrefix(entry, "BROWSER=")
		if strings.HasPrefix(entry, "PATH=") {
			p.launch.Env[i] += ":" + path.Dir(cageBrowser)
		}
	}
	// Python's webbrowser, and the real xdg-open, look here when there is no desktop.
	if !hasOwn {
		p.launch.Env = append(p.launch.Env, "BROWSER="+cageBrowser)
	}
}
