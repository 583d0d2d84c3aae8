package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A commit pins its submodules by their own commits. Their addresses are the repository's choice, and nobody has
// approved them. So they are fetched only from the same host, and with none of the user's credentials.

// checkoutSubmodules fills the submodules in the package's folder of the checkout top.
func (g repository) checkoutSubmodules(ctx context.Context, top string) error {
	const maxDepth = 4
	o, err := g.git(ctx, "ls-tree", "-r", "-z", g.commit, "--", "./"+g.Folder)
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(o.stdout, "\x00") {
		entry, isSubmodule := strings.CutPrefix(entry, "160000 commit ")
		if !isSubmodule {
			continue
		}
		commit, name, _ := strings.Cut(entry, "\t")
		source, isAllowed := g.Submodule(g.submoduleAddress(ctx, name))
		dir := filepath.Join(top, name)
		if resolved, _ := localfs.EvalSymlinks(dir); !isAllowed || resolved != dir || g.depth == maxDepth {
			return problem.New("the submodule %q of %s is not a repository on the same host, so it can't be pinned",
				name, g.URL).Hint(cloneRemedy)
		}
		sub := repository{Git: source, depth: g.depth + 1, anonymous: g.anonymousEnvironment(ctx, source.URL)}
		sub, err = sub.fetch(ctx, filepath.Dir(g.dir), commit, "--depth=1", "--", source.URL, commit)
		if err != nil {
			return problem.WithHints(fmt.Errorf("the submodule %q, which is fetched with no login: %w", name, err),
				cloneRemedy)
		}
		_ = os.Remove(dir) // git made it empty, or else checkout fails
		if _, err := sub.checkout(ctx, dir); err != nil {
			return err
		}
	}
	return nil
}

// submoduleAddress returns what .gitmodules says of the submodule at a path, or "".
func (g repository) submoduleAddress(ctx context.Context, path string) string {
	o, _ := g.git(ctx, "config", "--no-includes", "--blob", g.commit+":.gitmodules", "--null", "--list")
	settings := map[string]string{}
	section := ""
	for entry := range strings.SplitSeq(o.stdout, "\x00") {
		key, value, _ := strings.Cut(entry, "\n")
		settings[key] = value
		if name, isPath := strings.CutSuffix(key, ".path"); isPath && value == path {
			section = name
		}
	}
	return settings[section+".url"]
}

// anonymousEnvironment keeps, of the user's settings, only the way to reach an address.
func (g repository) anonymousEnvironment(ctx context.Context, address string) []string {
	if g.anonymous != nil {
		return g.anonymous
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		return !strings.HasSuffix(name, "_PROXY") && !slices.Contains([]string{
			"PATH", "SYSTEMROOT", "GIT_EXEC_PATH", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "SSL_CERT_FILE", "SSL_CERT_DIR",
		}, name)
	})
	for key, name := range map[string]string{"http.sslCAInfo": "GIT_SSL_CAINFO", "http.proxy": "https_proxy"} {
		o, _ := g.git(ctx, "config", "--type=path", "--get-urlmatch", key, address) // it fails if there is none
		if value := strings.TrimSpace(o.stdout); value != "" && os.Getenv(name) == "" {
			env = append(env, name+"="+value)
		}
	}
	// curl reads ~/.netrc, and a redirect could lead to another host.
	return append(env, "HOME="+g.dir, "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=http.followRedirects", "GIT_CONFIG_VALUE_0=false")
}
