package approval

import (
	"errors"
	"os"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

func TestSeatbeltNeedsItsOwnIntactRecord(t *testing.T) {
	state := t.TempDir()
	must(t, errors.Join(ApproveFallback(state), store.Write(seatbeltPath(state), []byte("{"))))
	if SeatbeltApproved(state) {
		t.Error("a damaged record, or the other fallback's, was taken for a yes")
	}
	frozen, err := os.ReadFile("testdata/fallback-v1.json") // the two have one format
	must(t, errors.Join(err, store.Write(seatbeltPath(state), frozen)))
	if !SeatbeltApproved(state) {
		t.Error("a record of version 1 is no yes")
	}
}
