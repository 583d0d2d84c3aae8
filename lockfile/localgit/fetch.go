package localgit

import (
	"context"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

var (
	// The settings of an ordinary clone. A fetch ignores each, or Ask overrides it, or it names no program or file.
	isOrdinaryKey = lazyregexp.Matcher(`^(` +
		`(branch|user|pull|push|commit|tag|rebase|rerere|status|log|color|gui|gc|index|lfs|submodule|advice)\..*|` +
		`include\.path|includeif\..*\.path|` + // what they include is listed too
		`core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|` +
		`autocrlf|eol|longpaths|untrackedcache|worktree|hookspath|fsmonitor|sparsecheckout|sparsecheckoutcone)|` +
		`extensions\.(partialclone|worktreeconfig|objectformat|relativeworktrees)|` +
		`fetch\.(prune|recursesubmodules)|maintenance\.(auto|strategy)|http\.(.*\.)?extraheader|` +
		`remote\.[\w-]+\.(url|pushurl|fetch|push|tagopt|prune|promisor|partialclonefilter|gh-resolved))$`)

	// An https or ssh address, or ssh's [user@]host:path. A host of one letter would be a drive.
	isNetworkURL = lazyregexp.Matcher(`^((https|ssh)://\w|([\w.-]+@)?\w[\w.-]+:(/?[\w~.]))`)
)

// fetchFlags keep a fetch from the other repositories that this one names, whose settings were not checked.
var fetchFlags = []string{
	"-c", "fetch.recurseSubmodules=no", "-c", "core.alternateRefsCommand=true",
	"-c", "gc.auto=0", "-c", "maintenance.auto=false",
}

// mayFetch reports whether a checkout is a partial clone over https or ssh, with no setting of its own that could
// make a fetch run a program or open a path. The user's own settings are trusted.
func mayFetch(ctx context.Context, git, top string) bool {
	// Only when it looks for the repository does git refuse another user's, who could change it after this check.
	if _, err := run(ctx, git, noFetchEnv, "-C", top, "rev-parse"); err != nil {
		return false
	}
	list, err := run(ctx, git, noFetchEnv, append(where(top), "config", "--list", "--null", "--show-scope")...)
	if err != nil {
		return false
	}
	var promisors []string
	isOnNetwork := map[string]bool{} // by the name of a remote, whether all its addresses are
	for fields := strings.Split(list, "\x00"); len(fields) >= 2; fields = fields[2:] {
		if scope := fields[0]; scope == "system" || scope == "global" || scope == "command" {
			continue
		}
		key, value, _ := strings.Cut(fields[1], "\n")
		remote, setting, _ := strings.Cut(strings.TrimPrefix(key, "remote."), ".")
		switch {
		case !isOrdinaryKey(key):
			return false
		case key == "extensions.partialclone":
			promisors = append(promisors, value)
		case !strings.HasPrefix(key, "remote."):
		case setting == "promisor" || setting == "partialclonefilter":
			promisors = append(promisors, remote)
		case setting == "url":
			others, hasOthers := isOnNetwork[remote]
			isOnNetwork[remote] = isNetworkURL(value) && (others || !hasOthers)
		}
	}
	for _, remote := range promisors {
		if !isOnNetwork[remote] {
			return false
		}
	}
	return len(promisors) > 0
}
