package sandbox_test

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/oci"
)

func TestMain(m *testing.M) {
	sandbox.Init()
	m.Run()
}

// A machine is the built-in runtime, which counts its self-tests and can be made to leak.
type machine struct {
	sandbox.Backend
	t       *testing.T
	config  sandbox.Config
	version string // if not empty, the runtime must be tested first
	leaks   bool
	tests   atomic.Int32
}

func newMachine(t *testing.T, version string) *machine {
	m := &machine{t: t, version: version}
	for _, b := range oci.Backends() {
		if b.Name() == sandbox.Builtin {
			m.Backend = b
		}
	}
	m.config = sandbox.Config{
		Backends: []sandbox.Backend{m.Backend}, Command: []string{"/bin/echo", "started"},
		Root: "/", StateDir: t.TempDir(), CacheDir: t.TempDir(),
	}
	p, err := sandbox.Probe(t.Context(), m.config)
	if err == nil && p.NoSupervisor() != nil {
		err = p.NoSupervisor()
	}
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); err != nil && ci {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	m.config.Backends = []sandbox.Backend{m, m.Backend} // a failure must not lead on to the next
	return m
}

func (m *machine) Start(ctx context.Context, plan sandbox.Plan) (*sandbox.Process, error) {
	if plan.IsSelfTest() {
		m.tests.Add(1)
	}
	if m.leaks {
		plan.GrantByName(filepath.Join(plan.InitDir, ".env"))
	}
	p, err := m.Backend.Start(ctx, plan)
	if err == nil && m.version != "" {
		p.TestFirst(m.version)
	}
	return p, err
}

// start returns what a program wrote, or why it didn't start.
func (m *machine) start() string {
	p, err := sandbox.Start(m.t.Context(), m.config)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = p.Close() }()
	out, _ := io.ReadAll(p)
	return string(out)
}

func (m *machine) wantStart(when, want string, tests int32) {
	m.t.Helper()
	if got := m.start(); !strings.HasPrefix(got, want) || m.tests.Swap(0) != tests {
		m.t.Fatalf("%s: got %q, want %q after %d self-tests", when, got, want, tests)
	}
}

func (m *machine) editRecord(pattern, replacement string) {
	m.t.Helper()
	path := filepath.Join(m.config.StateDir, "self-tests", "builtin.json")
	record, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAll(record, []byte(replacement)), 0o600)
	}
	if err != nil {
		m.t.Fatal(err)
	}
}

const refusal = "the runtime builtin failed its self-test, so the server was not started: a server could read a .env"

func TestUntriedRuntimeIsTestedOnceAndAfterEachUpdate(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "1")
	var starting sync.WaitGroup
	for range 3 {
		starting.Go(func() {
			if got := m.start(); got != "started\n" {
				t.Errorf("at first use, got %q", got)
			}
		})
	}
	starting.Wait()
	m.wantStart("after three starts at once", "started", 1)
	m.wantStart("with a pass on record", "started", 0)
	m.version = "2"
	m.wantStart("after an update of the runtime", "started", 1)
	for _, part := range []string{"system", "mcpcage", "machine"} {
		m.editRecord(`"`+part+`": "`, "${0}another ")
		m.wantStart("with another "+part, "started", 1)
	}
	m.editRecord(`}`, "")
	m.wantStart("with a damaged record", "started", 1)
}

func TestCanaryThatGetsThroughStartsNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "1")
	m.leaks = true
	m.wantStart("at first use", refusal, 1)
	m.wantStart("at the next", refusal, 1)
	m.leaks = false
	m.wantStart("once it is repaired", "started", 1)
}

func TestRuntimeThatFailedInDoctorStartsNothingUntilItPasses(t *testing.T) {
	t.Parallel()
	m := newMachine(t, "")
	m.leaks = true
	m.wantStart("with no need for a test", "started", 0)
	only := m.config
	only.Backends = only.Backends[:1]
	if tests := sandbox.SelfTests(t.Context(), only); tests[0].IsSafe() || m.tests.Swap(0) != 1 {
		t.Fatalf("got %+v", tests[0])
	}
	m.wantStart("after a failure", refusal, 1)
	m.leaks = false
	m.wantStart("once it is repaired", "started", 1)
	m.wantStart("after a pass", "started", 0)
}
