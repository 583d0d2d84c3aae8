package main

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/render"
)

type outdatedCmd struct {
	Names []string `arg:"" optional:"" name:"name" help:"The servers to look up. Default: all."`
	Aging
	Output
}

func (outdatedCmd) Help() string {
	return `Shows each server's pinned and newest release, their ages, and the advisories of its pinned packages. Starts no
server and installs nothing. Exits with 0, or with 3 if a server couldn't be looked up.`
}

func (c *outdatedCmd) Run(ctx context.Context, g *Globals) error {
	g.orPersonal, g.machine.MinAge = true, c.MinAge
	servers, err := g.openSome(c.Names, g.progress())
	if err != nil {
		return err
	}
	updates, err := review.Outdated(ctx, servers)
	return g.check(updates, err, exitFailed, func() bool {
		return slices.ContainsFunc(updates.Servers, func(u render.Update) bool { return u.Status == render.Unchecked })
	})
}
