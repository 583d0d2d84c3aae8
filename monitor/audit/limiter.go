package audit

import (
	"fmt"
	"time"
)

// A Limiter bounds one kind of record that a server causes. The server could otherwise fill the disk,
// and so stop every proxy on the machine. It is not safe for concurrent use.
type Limiter struct {
	what      string
	perMinute int
	write     func(Record) error

	minute time.Time
	count  int
}

// NewLimiter returns a limiter that writes, after each minute, how many of what were left out.
func NewLimiter(what string, perMinute int, write func(Record) error) *Limiter {
	return &Limiter{what: what, perMinute: perMinute, write: write}
}

// Overflows counts a record, and reports whether it is one too many.
func (l *Limiter) Overflows() bool {
	if time.Since(l.minute) > time.Minute {
		l.EndMinute()
	}
	l.count++
	return l.count > l.perMinute
}

// EndMinute records how many were left out, if any, and starts counting afresh.
func (l *Limiter) EndMinute() {
	skipped := l.count - l.perMinute
	if skipped > 0 {
		reason := fmt.Sprintf("%d more %s were not recorded; no call is missing from the log", skipped, l.what)
		_ = l.write(Record{Event: Skipped, Reason: reason})
	}
	l.minute, l.count = time.Now(), 0
}
