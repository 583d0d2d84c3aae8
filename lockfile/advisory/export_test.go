package advisory

import (
	"testing"
	"time"
)

// SetPatience changes, for one test, how long a service may be silent.
func SetPatience(t testing.TB, d time.Duration) {
	before := patience
	patience = d
	t.Cleanup(func() { patience = before })
}

// IndexNewFiles has the index take even the files that the test has only just written.
func IndexNewFiles(t testing.TB) {
	before := settleTime
	settleTime = -time.Hour
	t.Cleanup(func() { settleTime = before })
}
