package install

import (
	"context"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/render/problem"
)

// checkLinks refuses a commit that has a link to a network share. Git for Windows opens each link that it makes, to
// learn whether it leads to a folder.
func (g repository) checkLinks(ctx context.Context) error {
	tree, err := g.git(ctx, "ls-tree", "-r", "-z", g.commit)
	if err != nil {
		return err
	} else if len(tree.stdout) >= maxOutput {
		return problem.New("%s has too many files to check", g.URL).Hint(cloneRemedy)
	}
	for entry := range strings.SplitSeq(tree.stdout, "\x00") {
		entry, isLink := strings.CutPrefix(entry, "120000 blob ")
		if !isLink {
			continue
		}
		hash, name, _ := strings.Cut(entry, "\t")
		target, err := g.git(ctx, "cat-file", "blob", hash)
		if err != nil {
			return err
		}
		if len(target.stdout) >= maxOutput || cagepath.ShareOf(target.stdout) != "" {
			return problem.New("%.200q in %s is a link to a network share, and looking there would sign you in to its host",
				name, g.URL).Hint("use a version of the server without that link")
		}
	}
	return nil
}
