package main

import (
	"context"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render"
)

type unwrapCmd struct {
	Names []string `arg:"" optional:"" name:"entry" help:"Only the entries of these names."`
	Yes   bool     `short:"y" hidden:""` // as for protect; it asks nothing
	Configs
	Output
}

func (unwrapCmd) Help() string {
	return "A file that hasn't changed since protect --fix is restored byte for byte. In any other, only the rewritten entries are."
}

func (c *unwrapCmd) Run(ctx context.Context, g *Globals) error {
	answer, err := c.answer(g, func(m host.Machine) (*render.Answer, error) {
		search, err := c.search(g)
		if err != nil {
			return nil, err
		}
		return clients.Unwrap(ctx, m, search, c.Names)
	})
	if err == nil && !answer.Value.(*clients.Unwrapped).OK {
		return exitFailed
	}
	return err
}
