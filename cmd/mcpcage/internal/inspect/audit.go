package inspect

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor/audit"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A LogVerdict is the JSON of audit verify.
type LogVerdict struct {
	OK bool `json:"ok"`
	*audit.Report
	Notes []string `json:"notes,omitempty"`
}

// PublicKey returns the key that verifies this machine's log.
func PublicKey(folder audit.Folder) (string, error) {
	data, err := localfs.ReadFile(folder.PublicKey())
	if err != nil {
		return "", problem.New("there is no public key: %w", err).
			Hint("mcpcage makes the key when it writes the log's first record").
			Hint("to verify another machine's log, give that machine's public key with --key")
	}
	return strings.TrimSpace(string(data)), nil
}

// completeCheck fills in what a person left out, and reads the key if they named its file.
func completeCheck(o audit.Check, folder audit.Folder) (c audit.Check, err error) {
	c = o
	if _, err := time.Parse(time.DateOnly, o.From); err != nil && o.From != "" {
		return c, problem.New("--from can't be %q", o.From).Hint("give a day as in the name of its file, such as 2026-01-31")
	}
	for _, path := range append(o.Paths, o.Checkpoints...) {
		if _, err := localfs.Stat(path); err != nil {
			return c, problem.New("%w", err).Hint("check the path")
		} else if strings.Contains(filepath.Base(path), ".jsonl.") {
			return c, problem.New("%s is not a day's file as it was written", path).Hint("unpack the file first")
		}
	}
	if len(o.Paths) == 0 {
		c.Paths = []string{folder.Log()}
		// A log that was brought here, to be verified with its own key, came without a checkpoint.
		if o.Key == "" || store.Exists(folder.Checkpoint()) || store.Exists(folder.PrivateKey()) {
			c.Checkpoints = append(c.Checkpoints, folder.Checkpoint())
		}
	}
	if o.Key == "" {
		c.Key, err = PublicKey(folder)
	} else if data, err := localfs.ReadFile(o.Key); err == nil {
		c.Key = strings.TrimPrefix(string(data), "\uFEFF")
	} else if !strings.Contains(o.Key, "+") { // as every key does
		return c, problem.New("%w", err).Hint("--key takes the line that `mcpcage audit key` prints, or a file that holds it")
	}
	return c, err
}

// VerifyLog checks a log, by default this machine's.
func VerifyLog(ctx context.Context, folder audit.Folder, o audit.Check) (*render.Answer, error) {
	verdict := &LogVerdict{OK: true, Report: &audit.Report{}}
	answer := &render.Answer{Value: verdict}
	note := func(format string, args ...any) {
		verdict.Notes = append(verdict.Notes, fmt.Sprintf(format, args...))
		answer.Add(render.Warn, "note: "+fmt.Sprintf(format, args...))
	}
	isOwn := len(o.Paths)+len(o.Checkpoints) == 0 && o.Key == ""
	if isOwn && !store.Exists(folder.Log()) && !store.Exists(folder.Checkpoint()) && !store.Exists(folder.PublicKey()) {
		note("there is no audit log in %s; a proxy starts the log", folder)
		return answer, nil
	}
	check, err := completeCheck(o, folder)
	if err == nil {
		verdict.Report, err = audit.Verify(ctx, check)
	}
	if errors.Is(err, audit.ErrKey) {
		return nil, problem.New("%w", err).
			Hint("--key takes the line that `mcpcage audit key` prints where the log was written, or a file that holds it")
	} else if err != nil {
		return nil, err
	}

	r := verdict.Report
	if r.Damage != nil {
		verdict.OK = false
		describeDamage(answer, r, o.From)
		return answer, nil
	}
	if r.Records == 0 && (!isOwn || o.From != "") {
		return nil, problem.New("there is no record in %s", strings.Join(check.Paths, ", ")).
			Hint("name a folder with files such as 2026-01-31.jsonl, and no --from after the last of them")
	}
	if r.Signed == 0 && len(check.Checkpoints) == 0 {
		verdict.OK = false
		answer.Add(render.Bad, fmt.Sprintf("NOT SIGNED: the chain of %d records holds, but it has no checkpoint, "+
			"so anyone could have written it", r.Records))
		return answer, nil
	}
	answer.Add(render.Good, fmt.Sprintf("ok: %d records, from record %d, signed through record %d",
		r.Records, r.First, r.Signed))
	if r.Unsigned > 0 {
		note("the last %d records are not signed: a proxy is writing, or was killed; "+
			"the next checkpoint covers them", r.Unsigned)
	}
	if r.Crashes > 0 {
		note("records that a crash left unfinished: %d; that is not tampering, "+
			"and the actions that they were to record were not carried out", r.Crashes)
	}
	if len(check.Checkpoints) == 0 {
		note("without --checkpoint, an end that was cut off can't be noticed")
	}
	return answer, nil
}

func describeDamage(answer *render.Answer, r *audit.Report, from string) {
	d := r.Damage
	answer.Add(render.Bad, fmt.Sprintf("BROKEN at record %d: %s", d.Seq, d.Message))
	if d.File != "" {
		answer.Add(render.Plain, "  at "+strings.TrimSuffix(fmt.Sprint(d.File, ":", d.Line), ":0"))
	}
	if r.Signed > 0 {
		answer.Add(render.Plain, fmt.Sprintf("  records %d to %d are intact and signed", r.First, r.Signed))
	}
	switch {
	case d.Kind == audit.MissingDay && r.Records == 0 && from == "":
		answer.Hints = []string{"if you archived old days, give the first day that you kept with --from DAY"}
	case d.Kind == audit.BadCheckpoint && d.Line == 0:
		answer.Hints = []string{"check that this file is a copy of audit.checkpoint, from the machine whose key this is"}
	default:
		answer.Hints = []string{
			"keep a copy of the state folder, and find out who could write it; --from DAY verifies the days after the damage",
		}
	}
	answer.Hints = append(answer.Hints,
		"to start a new log, move audit, audit.checkpoint and keys out of the state folder together")
}
