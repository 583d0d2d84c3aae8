package main

import (
	"slices"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/inspect"
	"github.com/mcpcage/mcpcage/render"
)

type listCmd struct {
	Format string `enum:"text,json,cyclonedx" default:"text" help:"The report's format: text, json, or cyclonedx for a bill of materials."`
}

func (c *listCmd) Run(g *Globals) error {
	g.orPersonal = true
	lock, err := g.open()
	if err != nil {
		return err
	}
	servers, err := g.machine.Servers(lock, nil, nil)
	if err == nil && c.Format == "cyclonedx" {
		bill, err := inspect.Bill(servers)
		if err != nil {
			return err
		}
		return g.write(bill.CycloneDX())
	}
	listing := &render.Listing{Report: *inspect.Describe(g.machine, lock, servers, lock.AgentNames(), false)}
	return g.check(listing, err, exitFailed, func() bool {
		return slices.ContainsFunc(listing.Servers, func(s render.Server) bool { return s.Problem != nil }) ||
			slices.ContainsFunc(listing.Agents, func(a render.Agent) bool { return a.Problem != nil })
	})
}
