package sandbox

import (
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

// A plan is worked out in the host's paths. Where the cage's differ, as on Windows, these two steps translate it.

// respellWords translates the paths in all that the program is told.
func (c *Config) respellWords() {
	if !cagepath.Differs {
		return
	}
	folders := append(c.grantPaths(), c.Root, Home())
	slices.SortFunc(folders, func(a, b string) int { return len(b) - len(a) })
	for _, words := range []*[]string{&c.Command, &c.Exec, &c.Entrypoint, &c.Env} {
		*words = slices.Clone(*words)
		for i, word := range *words {
			(*words)[i] = cagepath.Word(word, folders...)
		}
	}
}

// respellPaths translates each path that init or a backend takes for one in the cage.
func (p *Plan) respellPaths() {
	p.InitDir, p.launch.Dir = cagepath.Of(p.InitDir), cagepath.Of(p.launch.Dir)
	for i, m := range p.Mounts {
		p.Mounts[i].Path = cagepath.Of(m.Path)
	}
	for i, path := range p.reserved {
		p.reserved[i] = cagepath.Of(path)
	}
}
