package install

import (
	"bufio"
	"context"
	_ "embed" // for npmCatalog
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"deps.dev/util/semver"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

//go:embed catalog_npm.cjs
var npmCatalog string

// An npmQuestion asks for a path on the registry that has a package, or with no path, for the package's releases.
type npmQuestion struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Path  string `json:"path"`
	Limit int    `json:"limit"`
}

type npmAnswer struct {
	ID          int
	Code, Error string
	Body        []byte
	Tags        map[string]string
	Before      time.Time
	Releases    []struct {
		Version, Time, Deprecated string
		Dist                      json.RawMessage
	}
}

// An npmClient puts all questions to one run of npm, since a start of Node takes longer than most answers.
type npmClient struct {
	once    sync.Once
	running sync.WaitGroup
	process *sandbox.Process
	ended   chan struct{}
	failure error // why npm has ended

	mu      sync.Mutex
	lastID  int
	waiting sync.Map // a chan npmAnswer for each ID
}

func (c *Catalog) listNpm(name string) (Listing, error) {
	answer, err := c.npm.ask(c.ctx, c.ctx, npmQuestion{Name: name, Limit: maxListing})
	l := Listing{Tags: answer.Tags}
	for _, r := range answer.Releases {
		if exactVersion(r.Version) && len(r.Version) <= 256 {
			l.Releases = append(l.Releases, Release{
				Version: r.Version, Time: releaseTime(r.Time), Prerelease: isNpmPrerelease(r.Version),
				Withdrawn: r.Deprecated != "", Reason: r.Deprecated, Dist: r.Dist,
			})
		}
	}
	slices.SortFunc(l.Releases, func(a, b Release) int { return semver.NPM.Compare(a.Version, b.Version) })
	if !answer.Before.IsZero() {
		l.OwnAge = time.Since(answer.Before)
	}
	return l, err
}

func isNpmPrerelease(version string) bool {
	public, _, _ := strings.Cut(version, "+")
	return strings.Contains(public, "-")
}

// ask waits until ctx ends. npm runs until lifetime does.
func (n *npmClient) ask(ctx, lifetime context.Context, q npmQuestion) (npmAnswer, error) {
	n.once.Do(func() {
		n.ended = make(chan struct{})
		started := make(chan struct{})
		n.running.Go(func() {
			defer close(n.ended)
			n.failure = n.run(lifetime, started)
		})
		select {
		case <-started:
		case <-n.ended:
		}
	})
	answered := make(chan npmAnswer, 1)
	if n.process != nil {
		n.mu.Lock()
		n.lastID++
		q.ID = n.lastID
		n.waiting.Store(q.ID, answered)
		_ = json.NewEncoder(n.process).Encode(q) // if npm has ended, n.failure says why
		n.mu.Unlock()
	}
	select {
	case answer := <-answered:
		return answer, answer.err(q.Name)
	case <-n.ended:
		return npmAnswer{}, n.failure
	case <-ctx.Done():
		return npmAnswer{}, context.Cause(ctx)
	}
}

func (a npmAnswer) err(name string) error {
	switch {
	case a.Error == "":
		return nil
	case a.Code == "E404":
		return problem.New("your npm registry doesn't have %s, or this record of it", name).Kind(ErrNotListed)
	case strings.Contains(a.Error, "unreachable a moment ago"):
		return stillUnreachable("npm's registry")
	}
	return npmFailure(outcome{stderr: a.Code + " " + a.Error}, "ask its registry")
}

// run hands out npm's answers, and returns why there are no more.
func (n *npmClient) run(ctx context.Context, started chan<- struct{}) error {
	if err := CheckTools(launcher.Request{}); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "mcpcage-npm-")
	if err != nil {
		return problem.New("can't make a folder to run npm in: %v", err).Hint("set TMPDIR to a folder that you can write")
	}
	defer os.RemoveAll(dir)
	watch, discard, err := watchingNpm(fmt.Sprintf("%s\nanswerQuestions(%q);\n", npmCatalog, unguarded))
	if err != nil {
		return err
	}
	defer discard()
	stderr := &lineFilter{passed: lastBytes{limit: 64 << 10}, keep: func(line string) bool {
		host, isUnreachable := strings.CutPrefix(strings.TrimSpace(line), npmUnreachable+" ")
		if isUnreachable {
			unreachable.Store(host, time.Now())
		}
		return !isUnreachable && tellsOfFailure(line)
	}}
	// With --global, npm reads no project's settings. It never looks up the name.
	command := slices.Concat([]string{"npm", "view", "unused"}, npmFlags)
	command = append(command, "--global", "--fetch-retries=1", unguarded)
	process, err := sandbox.Start(ctx, sandbox.Config{
		Uncaged: true, Root: dir, Env: append(os.Environ(), watch), Command: command, Stderr: stderr,
	})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	n.process = process
	close(started)

	lines := bufio.NewScanner(process)
	lines.Buffer(nil, maxListing)
	for lines.Scan() {
		var answer npmAnswer
		_ = json.Unmarshal(lines.Bytes(), &answer) // a wrapper around npm may print lines of its own
		if answered, ok := n.waiting.LoadAndDelete(answer.ID); ok {
			answered.(chan npmAnswer) <- answer
		}
	}
	_ = process.Close()
	o := outcome{stderr: stderr.passed.kept.String() + stderr.open}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case o.says(npmSilent):
		return silence("npm's registry")
	}
	return npmFailure(o, "ask its registry")
}
