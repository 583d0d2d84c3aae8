package host

import (
	"context"
	"fmt"
	"path"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// RemedyForOwnFiles offers to let the server add data to the folder of its package in which it tried to write.
// isMet says that it may do so by now.
func (s *Server) RemedyForOwnFiles(l lack.Lack) (r Remedy, isMet bool) {
	if l.Kind != lack.OwnFiles || !s.Code().IsPackage || cagepath.Differs { // where a grant is always of a drive
		return Remedy{}, false
	}
	cage, _ := s.Code().Installed(context.Background()) // which only looks; without the code, nothing is offered
	folder := sandbox.FolderForData(cage, l.Path)
	for _, granted := range s.Cage().BesideCode {
		isMet = isMet || path.Clean(granted) == folder
	}
	if folder == "" || isMet || problem.Escape(folder) != folder || strings.Contains(folder, "${") {
		return Remedy{}, isMet
	}
	text := fmt.Sprintf("%q may keep data beside its code, in %s.\n", s.name, folder) +
		"It can't change that code, or add a module or program. Data that it saved uncaged is not copied there.\n"
	return Remedy{Text: text, Grants: lockfile.Grants{Write: []string{folder}}, IsOwnData: true}, false
}
