package host

import (
	"fmt"
	"time"

	"github.com/mcpcage/mcpcage/monitor/audit"
)

// A flood bounds one kind of record that a server causes. It could otherwise fill the disk, and so stop every proxy on the machine.
type flood struct {
	what  string
	limit int // a minute
	write func(audit.Record) error

	minute time.Time
	count  int
}

// overflows counts one, and reports whether it is too many to record.
func (f *flood) overflows() bool {
	if time.Since(f.minute) > time.Minute {
		f.endMinute()
	}
	f.count++
	return f.count > f.limit
}

func (f *flood) endMinute() {
	if n := f.count - f.limit; n > 0 {
		_ = f.write(audit.Record{Event: audit.Skipped, Reason: fmt.Sprintf("%d more %s were not recorded", n, f.what)})
	}
	f.minute, f.count = time.Now(), 0
}
