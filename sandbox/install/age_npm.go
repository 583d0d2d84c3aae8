package install

import (
	"bytes"
	"context"
	_ "embed" // for npmAge
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

//go:embed age_npm.cjs
var npmAge string

// picksFile is where npmAge writes, in npm's project.
const picksFile = "mcpcage-picks.jsonl"

// npmScript returns the code that has npm pass over young releases when it resolves.
func (a *AgeCheck) npmScript() string {
	if a == nil {
		return ""
	}
	settings, _ := json.Marshal(map[string]any{
		"cutoff": time.Now().Add(-time.Duration(a.min)).UnixMilli(), "latestTrue": time.Now().Add(maxClockError).UnixMilli(),
		"siblingDelay": siblingDelay.Milliseconds(), "pinned": a.pinned, "typed": a.typed, "file": picksFile,
	})
	return fmt.Sprintf("%s\npassOverYoung(%s);\n", npmAge, settings)
}

// judgeNpm is [AgeCheck.judge] for what npmAge has written in dir.
func (a *AgeCheck) judgeNpm(dir string, packages []lockfile.Package) error {
	if a == nil {
		return nil
	}
	data, _ := localfs.ReadFile(filepath.Join(dir, picksFile)) // there is none if all releases are old
	var picks []pick
	for line := range bytes.Lines(data) {
		var p pick
		if json.Unmarshal(line, &p) != nil || len(p.Newest.Version) > 256 || !exactVersion(p.Newest.Version) {
			return problem.New("the age of the releases that npm picked can't be read").
				Hint("to take releases of any age, run this command again with --min-age 0")
		}
		picks = append(picks, p)
	}
	return a.judge(picks, packages)
}

// withoutYoung drops the young releases from what a repository has locked, so that npm picks again for those.
// Only a young commit can have locked any.
func (a *AgeCheck) withoutYoung(ctx context.Context, g repository, locked []lockfile.Package) []lockfile.Package {
	if a == nil || len(locked) == 0 {
		return locked
	}
	o, _ := g.git(ctx, "log", "-1", "--no-show-signature", "--format=%ct", g.commit) // with no date, it counts as young
	seconds, err := strconv.ParseInt(strings.TrimSpace(o.stdout), 10, 64)
	if err == nil && !isYoung(time.Unix(seconds, 0), time.Duration(a.min)) {
		return locked
	}
	catalog, done := SharedCatalog()
	defer done()
	times := make([]time.Time, len(locked))
	var asking errgroup.Group
	asking.SetLimit(16)
	for i, p := range locked {
		if !isFromRegistry(p) || a.isPinned(registryName(p), p.Version) {
			times[i] = time.Unix(1, 0)
			continue
		}
		asking.Go(func() error {
			listing, _ := catalog.Releases(ctx, launcher.Request{Name: registryName(p)}) // npm reports a failure next
			release, _ := listing.Find(p.Version)
			times[i] = release.Time
			return nil
		})
	}
	_ = asking.Wait()

	var kept []lockfile.Package
	var dropped []string
	for i, p := range locked { // sorted by path, so each comes before those that lie in it
		isInside := func(path string) bool { return strings.HasPrefix(p.Path, path+"/") }
		switch {
		case isYoung(times[i], time.Duration(a.min)) || slices.ContainsFunc(dropped, isInside):
			dropped = append(dropped, p.Path)
			continue
		case times[i].IsZero():
			a.judged = append(a.judged, pick{Name: registryName(p), Taken: datedVersion{Version: p.Version}})
		}
		kept = append(kept, p)
	}
	return kept
}
