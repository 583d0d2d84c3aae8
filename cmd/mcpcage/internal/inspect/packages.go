package inspect

import (
	"context"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// AuditPackages looks up the pinned packages of one or more servers. It installs and starts nothing.
func AuditPackages(ctx context.Context, servers []*host.Server) (*render.PackageAudit, error) {
	audit := &render.PackageAudit{Lock: servers[0].Lock().Path(), Servers: make([]render.AuditedServer, len(servers))}
	servers[0].Machine().LookUpSoon(ctx, servers...)
	host.InParallel(servers, func(i int, s *host.Server) {
		defer s.Progress("")
		s.Progress("looking up advisories")
		row := &audit.Servers[i]
		row.Name = s.Name()
		_, err := s.Entry()
		if err == nil {
			row.Check, err = s.Code().Advisories(ctx)
		}
		switch {
		case err != nil:
			row.Problem = problem.Describe(err)
		case s.IsRemote():
			row.NotChecked = "it is a remote server, whose code is unknown"
		case s.Config().Image != "":
			row.NotChecked = "it is an image, whose packages mcp.lock doesn't list"
		case row.Check == nil:
			row.NotChecked = "it is a local command, whose code is not pinned"
		case s.Code().UsesImage():
			row.Check.Notes = append(row.Check.Notes, "the packages of a base image are not checked")
		}
	})
	return audit, ctx.Err()
}
