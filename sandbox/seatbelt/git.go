package seatbelt

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A repository's config may get a credential at any time, and a profile can't be changed, so the program never reads
// one. Git gives up at a config that is refused, but not at one that is missing. So it seems to be missing, and the
// cage's own settings include a copy that has no credential.

var (
	// Git takes these from the repository's own file alone, and without them could misread or damage the repository.
	formatKey   = lazyregexp.New(`(?im)(^|\])\s*(objectformat|compatobjectformat|refstorage|preciousobjects)\b`)
	worktreeKey = lazyregexp.New(`(?im)(^|\])\s*worktree\s*=`)
)

// copyGitConfigs adds a copy of each hidden config to the cage's settings, and notes the file in c.missing.
func (c *cage) copyGitConfigs(paths []string) error {
	var includes strings.Builder
	for i, path := range paths {
		verdict := c.policy.Judge(path, false)
		if !verdict.Granted || verdict.Rule&guarded.Hides != guarded.GitConfig {
			continue
		}
		content, folder := grant.ReadSmall(path, guarded.MaxView), filepath.Dir(path)
		isSubmodule := strings.Contains(folder, "/modules/") // whose files lie where git looks anyway
		if content == nil || bytes.IndexByte(content, 0) >= 0 || formatKey().Match(content) ||
			!isSubmodule && worktreeKey().Match(content) {
			fmt.Fprintf(c.Log, "mcpcage hides %q, and under Seatbelt git can't use a copy of it, so git fails there; "+
				"use Docker, or grant the file by name with --read\n", path)
			continue
		}
		name := fmt.Sprint("gitconfig-", i)
		view := guarded.View(path, verdict.Rule, content)
		if err := os.WriteFile(filepath.Join(filepath.Dir(c.GitSettings), name), view, 0o600); err != nil {
			return err
		}
		patterns := []string{gitPattern(folder)}
		if filepath.Base(path) == "config" {
			patterns = append(patterns, gitPattern(folder)+"/worktrees/*")
		}
		for _, pattern := range patterns {
			fmt.Fprintf(&includes, "[includeIf \"gitdir:%s\"]\n\tpath = %s\n", pattern, name)
		}
		c.missing = append(c.missing, path)
	}
	if includes.Len() == 0 {
		return nil
	}
	settings, err := os.ReadFile(c.GitSettings)
	return errors.Join(err, os.WriteFile(c.GitSettings, append(settings, includes.String()...), 0o600))
}

// gitPattern returns a glob for one path, as it stands in a section's name. That can hold no line break.
func gitPattern(path string) string {
	return strings.NewReplacer(`\`, `\\\\`, `*`, `\\*`, `?`, `\\?`, `[`, `\\[`, `"`, `\"`, "\n", "?").Replace(path)
}
