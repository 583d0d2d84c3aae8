package approval

import (
	"time"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

// seatbeltPath has a fallbackRecord if a person accepts Seatbelt where Docker can't be used.
func seatbeltPath(stateDir string) string { return store.Approvals.In(stateDir, "seatbelt.json") }

// SeatbeltApproved reports whether `auto` may take Seatbelt. A damaged record is no yes, so the question comes again.
func SeatbeltApproved(stateDir string) bool {
	found, err := format.Read(seatbeltPath(stateDir), &fallbackRecord{})
	return found && err == nil
}

// ApproveSeatbelt remembers that it may.
func ApproveSeatbelt(stateDir string) error {
	return store.WriteJSON(seatbeltPath(stateDir), fallbackRecord{Version: formatVersion, Approved: time.Now().UTC()})
}
