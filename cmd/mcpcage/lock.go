package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/registry"
	"github.com/mcpcage/mcpcage/render/problem"
)

type lockCmd struct {
	Name         string `placeholder:"NAME" help:"The server to add or change. Default: a name made from the command, or every server."`
	Update       bool   `help:"Resolve packages and images again, replacing the current pins."`
	Latest       bool   `help:"Like --update, but also raise an exact version or an image's version tag to the newest release. verify --latest previews that."`
	Import       string `placeholder:"FILE" help:"Convert mcpsum's JSON lockfile, and capture its servers again."`
	DenyFindings bool   `help:"Exit with 2, and write nothing, if a server has a high finding."`
	NotSecret    bool   `help:"Write a value to mcp.lock even if it looks like a secret."`
	Aging
	Asking
	Output
	KeyFlags
	ByName
	ServerLine
}

// ByName are the lock command's argument and flags for a server that is named, not spelled out.
type ByName struct {
	Reference *string `arg:"" optional:"" help:"An MCP Registry name (io.github.OWNER/NAME[@VERSION]), npm:PACKAGE[@VERSION] or pypi:PACKAGE[==VERSION], followed by the server's arguments."`

	Registry string   `group:"Registry" placeholder:"URL" help:"The registry's URL. Default: MCPCAGE_REGISTRY, or the official registry."`
	Via      string   `group:"Registry" placeholder:"KIND" help:"The package or remote to use: npm, pypi, oci, remote, streamable-http, sse, or its number. Default: the first that is usable, in that order."`
	Set      []string `group:"Registry" sep:"none" placeholder:"INPUT=VALUE" help:"Set an input of the registry entry. Write $${NAME} for a secret."`
	Omit     []string `group:"Registry" placeholder:"INPUT" help:"Leave out a variable, argument or header of the registry entry."`
}

func (lockCmd) Help() string {
	return `Starts the server in a cage, records its definitions and pins its code. A list flag adds to the list in
mcp.lock; to remove an item, edit the file. With no mcp.lock and no command, this imports the servers in the project's
client configs.

    mcpcage lock --name files -- npx -y @modelcontextprotocol/server-filesystem ./docs
    mcpcage lock -- uvx mcp-server-time
    mcpcage lock npm:@modelcontextprotocol/server-filesystem ./docs
    mcpcage lock io.github.OWNER/NAME --set region=eu -- --verbose
    mcpcage lock -- docker run -i --rm -e TOKEN registry.example/server
    mcpcage lock --name docs --url https://mcp.example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
    mcpcage lock --name files --write docs
    mcpcage lock --name github --secret GITHUB_TOKEN@api.github.com
    mcpcage lock --latest --name files`
}

func (c *lockCmd) Run(ctx context.Context, g *Globals) error {
	g.machine.MinAge = c.MinAge
	g.machine.Prompt, g.machine.Notice = promptLogin, newNotices()
	edit, err := c.editWith(c.KeyFlags)
	if err != nil {
		return err
	}
	namesCode := c.Reference != nil || len(c.Command) > 0 || edit.Image+edit.URL+c.Import != ""
	hasKeys := !reflect.ValueOf(edit).IsZero()
	var existing []string // a new server never goes in the personal lock unasked
	if !namesCode {
		existing = strings.Fields(c.Name)
	}
	path, found, err := g.findLockOf(existing)
	if err != nil {
		return err
	}
	if c.Import != "" && (c.Reference != nil || hasKeys) {
		return problem.New("--import takes no command and no keys").
			Hint("import first, and then change a server with `mcpcage lock --name NAME ...`")
	}
	if err := c.resolve(ctx, g, &edit); err != nil {
		return err
	}
	request := review.LockRequest{
		Path: path, Name: c.Name, Update: c.Update || c.Latest, Latest: c.Latest, Edit: edit, Import: c.Import,
		DenyFindings: c.DenyFindings, NotSecret: c.NotSecret, Confirm: c.confirm(ctx, os.Stderr, false),
	}
	if !c.Yes && isAttended() { // --yes is for approvals, and adds no grant
		request.Offer = request.Confirm
	}
	if !namesCode && found {
		request.FromClients = clients.FillLacking
	}
	if namesCode || found {
		return g.report(review.Lock(ctx, g.machine, request, g.progress()))
	} else if c.Name != "" || hasKeys {
		return noLock()
	}
	report, err := clients.Import(ctx, g.machine, request, g.progress())
	if errors.Is(err, clients.ErrNoServers) {
		return noLock()
	}
	return g.report(report, err)
}

// AfterApply keeps the first argument as Reference only if it names a server, and stood before any "--".
// Kong puts the first word of a command there too.
func (c *lockCmd) AfterApply(line *kong.Context) error {
	if c.Reference == nil {
		return nil
	}
	word, dashes := *c.Reference, slices.Index(line.Args, "--")
	after := len(line.Args) - dashes - 1
	isBefore := dashes < 0 || after <= len(c.Command)
	isReference := isBefore && (registry.IsName(word) || registry.IsPackage(word))
	if _, err := localfs.Stat(word); err == nil && dashes >= 0 && after == 0 {
		isReference = false // `lock bin.d/server --` runs that program
	}
	switch {
	case isReference:
		return nil
	case dashes < 0 && (c.Update || c.Latest) && c.Name == "" && len(c.Command) == 0: // as verify and outdated take it
		c.Reference, c.Name = nil, word
		return nil
	case dashes < 0 || isBefore && after > 0:
		return fmt.Errorf("%w %s", errStrayArgument, word)
	}
	c.Reference, c.Command = nil, slices.Insert(c.Command, 0, word)
	return nil
}

// resolve adds to the line's edit what its reference stands for.
func (c *lockCmd) resolve(ctx context.Context, g *Globals, e *review.Edit) (err error) {
	reference := *cmp.Or(c.Reference, new(""))
	switch {
	case !registry.IsName(reference) && (c.Registry+c.Via != "" || len(c.Set)+len(c.Omit) > 0):
		return problem.New("--registry, --via, --set and --omit are for a name in the MCP Registry").
			Hint("give such a name, as in `mcpcage lock io.github.OWNER/NAME`, or leave them out")
	case reference == "":
		return nil
	case e.Image+e.URL != "":
		return problem.New("%s says what runs, and so does --image or --url", reference).
			Hint("leave out --url and --image, or the name; an image's arguments go after --")
	case registry.IsPackage(reference):
		e.Command, err = registry.PackageCommand(reference, c.Command)
		return err
	}
	address := cmp.Or(c.Registry, os.Getenv("MCPCAGE_REGISTRY"), registry.Official)
	choices := registry.Choices{Name: c.Name, Via: c.Via, Set: c.Set, Omit: c.Omit}
	return e.Declare(ctx, g.machine, address, reference, choices, g.progress())
}
