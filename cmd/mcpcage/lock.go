package main

import (
	"context"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

type lockCmd struct {
	Name   string `placeholder:"NAME" help:"The server to add, change or capture again. Default: one made from the command, or every server."`
	Update bool   `help:"Resolve the packages again, in place of keeping the pinned ones."`
	Output

	Read                []string `group:"Grants" sep:"none" placeholder:"PATH" help:"Let it read a folder or file."`
	Write               []string `group:"Grants" sep:"none" placeholder:"PATH" help:"Let it read and write a folder or file."`
	Env                 []string `group:"Grants" sep:"none" placeholder:"NAME[=VALUE]" help:"Pass a variable through, or set one that is no secret."`
	AllowNet            *bool    `group:"Grants" negatable:"" help:"Give it the whole network."`
	Sandbox             *bool    `group:"Grants" negatable:"" help:"Run it in a cage, which is the default."`
	AllowSensitiveMount *bool    `group:"Grants" negatable:"" help:"Allow grants of credentials, start-up files and the like."`
	Resources           string   `group:"Checks" placeholder:"MODE" help:"Its list of resources is locked (the default), live or off."`
	Open                []string `group:"Checks" sep:"none" placeholder:"TOOL:/POINTER" help:"Let an argument take any value."`

	Command []string `arg:"" optional:"" help:"After --, the server's command."`
}

func (lockCmd) Help() string {
	return `Flags that take a list add to the lock's; to take something away, edit the lock.

    mcpcage lock --name files -- npx -y @modelcontextprotocol/server-filesystem ./docs
    mcpcage lock --name files --write docs
    mcpcage lock --update`
}

func (c *lockCmd) Run(ctx context.Context, g *Globals) error {
	return c.report(false, func(progress review.Progress) (*render.Report, error) {
		machine, err := g.machine()
		if err != nil {
			return nil, err
		}
		path, found, err := g.findLock()
		if err != nil {
			return nil, err
		}
		if !found && len(c.Command) == 0 {
			return nil, noLock()
		}
		return review.Lock(ctx, machine, review.LockRequest{Path: path, Name: c.Name, Update: c.Update, Edit: review.Edit{
			Command: c.Command, Read: c.Read, Write: c.Write, Env: c.Env, Open: c.Open,
			AllowNet: c.AllowNet, Sandbox: c.Sandbox, AllowSensitiveMount: c.AllowSensitiveMount,
			Resources: lockfile.ResourceMode(c.Resources),
		}}, progress)
	})
}
