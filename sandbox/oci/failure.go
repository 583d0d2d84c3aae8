package oci

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

// explain puts the cause in place of what a runtime said when it failed.
func explain(ctx context.Context, runtime sandbox.Runtime, err error) error {
	if _, isFinal := errors.AsType[sandbox.FinalError](err); err == nil || isFinal || ctx.Err() != nil {
		return err
	}
	if runtime == sandbox.Runc || runtime == sandbox.Builtin {
		if cause := explainNamespaces(err.Error()); cause != nil {
			return cause
		}
	}
	if said := fromLog(err.Error()); said != err.Error() {
		return errors.New(said)
	}
	return err
}

// explainDaemon shortens what old and new versions of docker say when no daemon listens.
func explainDaemon(err error) error {
	for _, start := range []string{"Cannot connect to the Docker daemon at ", "failed to connect to the docker API at "} {
		if _, rest, found := strings.Cut(err.Error(), start); found {
			address, _, _ := strings.Cut(rest, " ")
			return problem.New("no daemon answers at %s", strings.TrimRight(address, ".;")).Hint(sandbox.StartDocker)
		}
	}
	return err
}

// fromLog returns the first error in runc's log, without the steps that led to it. Docker quotes those steps too.
func fromLog(log string) string {
	said := log
	for i, entry := range strings.Split(log, " level=")[1:] {
		level, rest, _ := strings.Cut(entry, " msg=")
		message, _, _ := strings.Cut(rest, " ")
		if quoted, err := strconv.QuotedPrefix(rest); err == nil {
			message, _ = strconv.Unquote(quoted)
		}
		if level == "error" || level == "fatal" {
			said = message
			break
		} else if i == 0 {
			said = message
		}
	}
	for _, step := range []string{
		"runc run failed: ", "runc create failed: ", "unable to start container process: ", "error during container init: ",
	} {
		if _, rest, found := strings.Cut(said, step); found {
			said = rest
		}
	}
	return strings.Join(strings.Fields(said), " ")
}
