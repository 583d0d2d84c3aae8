package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// maxOutput is how much of the end of a program's output is kept.
const maxOutput = 16 << 20

// An outcome is what a program wrote, and how it ended.
type outcome struct {
	stdout, stderr string
	failure        error
}

// run runs a program to its end, caged or under a supervisor, so that it ends
// with mcpcage. Its error says that the program didn't start, or that ctx ended.
func run(ctx context.Context, c sandbox.Config) (outcome, error) {
	return runFiltered(ctx, c, func(string) bool { return true })
}

// runFiltered is like run. It shows keep each line of standard error as it comes, and drops those that keep refuses.
// c.Stderr, if not nil, gets all of it.
func runFiltered(ctx context.Context, c sandbox.Config, keep func(line string) bool) (outcome, error) {
	stdout, stderr := &lastBytes{limit: maxOutput}, &lineFilter{keep: keep, passed: lastBytes{limit: 64 << 10}}
	c.Stderr = io.MultiWriter(stderr, cmp.Or(c.Stderr, io.Discard))
	process, err := sandbox.Start(ctx, c)
	if err != nil {
		return outcome{}, err
	}
	defer context.AfterFunc(ctx, func() { _ = process.Close() })()
	_ = process.CloseWrite()
	_, _ = io.Copy(stdout, process)
	failure := process.Wait()
	_ = process.Close()
	return outcome{stdout.kept.String(), stderr.passed.kept.String() + stderr.open, failure}, context.Cause(ctx)
}

// runOnHost is run for one of the user's own tools.
func runOnHost(ctx context.Context, dir string, env, command []string) (outcome, error) {
	return run(ctx, sandbox.Config{Uncaged: true, Root: dir, Env: env, Command: command})
}

// lastBytes keeps the end of what is written to it.
type lastBytes struct {
	limit int
	kept  bytes.Buffer
}

func (l *lastBytes) Write(data []byte) (int, error) {
	l.kept.Write(data)
	l.kept.Next(max(0, l.kept.Len()-l.limit))
	return len(data), nil
}

// A lineFilter keeps some of the lines that are written to it.
type lineFilter struct {
	keep   func(line string) bool
	passed lastBytes
	open   string // the line that has no end yet
}

func (f *lineFilter) Write(data []byte) (int, error) {
	text := f.open + string(data)
	f.open = ""
	for line := range strings.Lines(text) {
		if !strings.HasSuffix(line, "\n") && len(line) < f.passed.limit {
			f.open = line
		} else if f.keep(line) {
			_, _ = f.passed.Write([]byte(line))
		}
	}
	return len(data), nil
}

// says reports whether the program's standard error has one of the phrases, however it was wrapped.
func (o outcome) says(phrases ...string) bool {
	said := strings.Join(strings.Fields(o.stderr), " ")
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// quote adds a tool's first lines to an error.
func quote(e *problem.Error, tool, output string) error {
	const maxLines = 5
	shown := 0
	for line := range strings.Lines(scrub(output)) {
		line = strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(line, "npm error"), "npm ERR!"))
		noise := strings.Contains(line, "log of this run") || strings.HasPrefix(line, "warning:") ||
			strings.HasPrefix(line, "Using ") || strings.HasPrefix(line, "Resolved ")
		if strings.Trim(line, "0123456789") != "" && shown < maxLines && !noise {
			e = e.Hint("%s said: %.400s", tool, line)
			shown++
		}
	}
	return e
}

// scrub takes addresses out of a tool's words. One may be a private registry's, and may hold a token.
func scrub(text string) string {
	const hidden = "<registry>"
	urls := regexp.MustCompile(`[a-z+]+://(?:[^\s/]*@)?([^\s/:"')]*)(?:[^\s"]*[^\s"'),.])?`)
	hosts := urls.FindAllStringSubmatch(text, -1)
	text = urls.ReplaceAllString(text, hidden)
	addresses := regexp.MustCompile(`\b\d{1,3}(\.\d{1,3}){3}(:\d+)?\b|\[?[0-9a-f]*::[0-9a-f:]+\]?(:\d+)?`)
	text = addresses.ReplaceAllString(text, hidden)
	names := regexp.MustCompile(`(ENOTFOUND|EAI_AGAIN|lookup|valid for|for name|Host:|altnames:) [^\n]+`)
	text = names.ReplaceAllString(text, "$1 "+hidden)
	for _, host := range hosts {
		if host[1] != "" {
			text = regexp.MustCompile(`\b`+regexp.QuoteMeta(host[1])+`\b(:\d+)?`).ReplaceAllString(text, hidden)
		}
	}
	return text
}

const (
	fillRemedy = "if a client started mcpcage, it may lack your shell's variables, " +
		"so run `mcpcage cache fill` in a terminal once"
	updateRemedy    = "run `mcpcage lock --update` for this server, and review the result"
	publishedRemedy = "use a version of the server whose dependencies are all published"
)

func hashMismatch(what string) *problem.Error {
	return problem.New("refusing to install: %s doesn't match its pinned hash", what).
		Hint("the registry, or something on the way to it, serves other code under the same version; " +
			"find out why before you lock again")
}

// ranOutOfSpace goes by the words of npm, uv and git.
func (o outcome) ranOutOfSpace() bool {
	return o.says("ENOSPC", "EDQUOT", "No space left on device", "quota exceeded")
}

// fullDisk is the error of a tool that couldn't write in dir, or else in its own cache.
func fullDisk(dir, tool string) *problem.Error {
	return problem.New("a disk is full: %s can't write in %s, or in its own cache", tool, dir).
		Hint(spaceRemedy)
}

const spaceRemedy = "free some space, as with `mcpcage cache clean`, or set MCPCAGE_CACHE_DIR to another disk"

// blameDisk replaces a failure in a scratch folder if the disk is full, since tools then fail in misleading ways.
func (in Installer) blameDisk(failure error, scratch string) error {
	if failure == nil {
		return nil
	}
	err := os.WriteFile(filepath.Join(scratch, "probe"), make([]byte, 256<<10), 0o600)
	if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) {
		return problem.New("the disk that holds %s is full", in.Cage.CacheDir).Hint(spaceRemedy)
	}
	return failure
}
