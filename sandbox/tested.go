package sandbox

import (
	"context"
	"fmt"
	"os"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A testRecord is the last self-test of one runtime, in the state folder. There is one for a runtime that must be
// tested first, and for any other only while it lets a canary through.
type testRecord struct {
	Version int  `json:"version"`
	Passed  bool `json:"passed"`
	// Through is only for people who read the file.
	Through []string `json:"through,omitempty"`
	Under   testedOn `json:"under"`
}

// testedOn is all that a pass depends on.
type testedOn struct {
	Machine string `json:"machine"`
	System  string `json:"system"`
	Runtime string `json:"runtime"`
	Mcpcage string `json:"mcpcage"`
}

var testFormat = store.Format{Version: 1}

func recordPath(stateDir string, runtime Runtime) string {
	return store.SelfTests.In(stateDir, string(runtime)+".json")
}

// versions tells builds apart by their files, since one from source has no version.
func versions(claims Claims) testedOn {
	now := testedOn{System: systemVersion(), Runtime: claims.Version}
	now.Machine, _ = os.Hostname()
	var builds []any
	for _, find := range []func() (string, error){os.Executable, initFile} {
		path, _ := find()
		if info, err := localfs.Stat(path); err == nil {
			builds = append(builds, fmt.Sprint(Resolve(path, "/"), info.Size(), info.ModTime().UnixNano()))
		}
	}
	now.Mcpcage = store.Name(builds...)
	return now
}

// record leaves things as they are after a test that couldn't be finished and found nothing.
func (t *SelfTest) record(ctx context.Context, stateDir string) error {
	path := recordPath(stateDir, t.Runtime)
	switch {
	case ctx.Err() != nil:
		return nil //nolint:nilerr // the caller reports that
	case len(t.Through) > 0 || t.claims.TestFirst:
		return store.WriteJSON(path, testRecord{testFormat.Version, t.IsSafe(), t.Through, versions(t.claims)})
	case t.IsSafe():
		_ = os.Remove(path)
	}
	return nil
}

// needsTest takes a record that can't be read for a failure, which costs only another test.
func needsTest(path string, claims Claims) bool {
	if !claims.TestFirst {
		return store.Exists(path)
	}
	var r testRecord
	_, err := testFormat.Read(path, &r)
	return err != nil || !r.Passed || r.Under != versions(claims)
}

// checkTested keeps a program from starting in a runtime that must be tested first, or that has let a canary through,
// unless the self-test passes now.
func checkTested(ctx context.Context, backend Backend, claims Claims, c Config) error {
	if c.trial != nil {
		c.trial.built = true
		return nil
	}
	path := recordPath(c.StateDir, backend.Name())
	if !needsTest(path, claims) {
		return nil
	}
	// Clients start several servers at once, and one test will do.
	release, err := store.Lock(ctx, path+".lock")
	if err != nil {
		return FinalError{err}
	}
	defer release()
	if !needsTest(path, claims) {
		return nil
	}
	t := runSelfTest(ctx, backend, c)
	_ = t.record(ctx, c.StateDir) // with no record of a pass, the next start tests again
	switch {
	case t.IsSafe():
		return nil
	case t.Unusable != nil:
		return problem.WithHints(fmt.Errorf("its self-test couldn't run: %s", t.Unusable.Reason), t.Unusable.Remedies...)
	}
	// The next runtime may be a weaker one, and a person should learn of this first.
	return FinalError{problem.New("the runtime %s failed its self-test, so the server was not started: %s",
		t.Runtime, t.Faults()).Hint("%s", SelfTestRemedy)}
}

// SelfTestRemedy is what a person can do about a failed self-test.
const SelfTestRemedy = "update mcpcage and the runtime, or choose another with --runtime; " +
	"if it still fails, report the output of `mcpcage doctor --format json` as a flaw"
