package seatbelt

import (
	"context"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// scan finds what guarded names lead to now, and the repositories.
func (c *cage) scan() error {
	c.scanner = &guarded.Scanner{Grants: c.Grants, Paths: c.Paths}
	c.policy = c.scanner.Scan().Policy
	return c.copyGitConfigs(c.scanner.GitConfigs())
}

// unguarded returns a path that needs a guard which the profile lacks, or "". A new link named .env makes one.
func (c *cage) unguarded() string {
	now := c.scanner.Scan()
	for path := range now.Paths() {
		verdict, needed := now.Judge(path, false), guarded.Hides&^guarded.Sample
		if verdict.Write {
			needed |= guarded.Runs
		}
		if verdict.Granted && verdict.Rule&needed&^c.policy.Judge(path, false).Rule != 0 {
			return path
		}
	}
	return ""
}

// awaitUnguarded returns such a path once there is one, or "" when ctx ends.
func (c *cage) awaitUnguarded(ctx context.Context) string {
	const shortestPause, pausePerWork = time.Second, 50 // so that a large grant costs 2% of a processor
	for pause := shortestPause; ; {
		select {
		case <-ctx.Done():
			return ""
		case <-time.After(pause):
		}
		began := time.Now()
		if path := c.unguarded(); path != "" {
			return path
		}
		pause = max(shortestPause, pausePerWork*time.Since(began))
	}
}
