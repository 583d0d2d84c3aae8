package host

import (
	"testing"
	"time"
)

func TestZoneWithOffset(t *testing.T) {
	for minutes, want := range map[int]string{0: "UTC", 120: "Etc/GMT-2", -480: "Etc/GMT+8", 330: "Asia/Kolkata"} {
		if got := zoneWithOffset(time.Now().In(time.FixedZone("", minutes*60))); got != want {
			t.Errorf("%d minutes east gave %s, want %s", minutes, got, want)
		}
	}
}
