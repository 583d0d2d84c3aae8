package sandbox

import (
	"context"
	"slices"

	"github.com/mcpcage/mcpcage/render/problem"
)

// checkFall refuses auto the weaker cage unless the machine is why the others failed. A repository chooses an entry's
// grants and limits, and a server what lies in its folders, so either may be able to break one cage. Neither has a say
// in the self-test's. A recalled failure has passed this check before.
func checkFall(ctx context.Context, c Config, failures, recalled []*RuntimeError) error {
	for _, backend := range c.Backends {
		i := slices.IndexFunc(failures, func(f *RuntimeError) bool { return f.Runtime == backend.Name() })
		if i < 0 || slices.ContainsFunc(recalled, func(f *RuntimeError) bool {
			return f.Runtime == failures[i].Runtime && f.Reason == failures[i].Reason
		}) {
			continue
		}
		if runSelfTest(ctx, backend, c).Unusable == nil {
			return problem.New("auto doesn't take this weaker cage, since %s can build other cages here", backend.Name()).
				Hint("to accept it for this server, use --runtime landlock")
		}
	}
	return nil
}
