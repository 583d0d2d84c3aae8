package inspect

import (
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// Bill returns the servers' bill of materials. It reads only the lockfile, so it is the same on every machine.
// An unusable entry fails it, since a bill that lacks a server would pass for a whole one.
func Bill(servers []*host.Server) (*render.Bill, error) {
	bill := &render.Bill{ToolVersion: installed.Version()}
	for _, s := range servers {
		entry, err := s.Lock().Entry(s.Name())
		if err != nil {
			return nil, err
		}
		request := s.Code().Request
		row := render.BillServer{Name: s.Name(), Config: entry.Server, Git: request.Git, Publisher: entry.Publisher}
		row.ImageDigest, row.IsLocalImage = strings.CutPrefix(entry.ImageDigest, install.LocalImage)
		graph := install.NewGraph(request, entry.Packages, "")
		for i, p := range entry.Packages {
			neededBy, isDirect := graph.NeededBy(i)
			row.Packages = append(row.Packages, render.BillPackage{
				Package: p, PublishedName: install.PublishedName(p), IsMain: graph.IsMain(i),
				NeededBy: neededBy, IsDirect: isDirect,
			})
		}
		bill.Servers = append(bill.Servers, row)
	}
	return bill, nil
}
