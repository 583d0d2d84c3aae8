package lockfile

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// Many servers compute a schema's default or example from the clock. An id or a fixed date looks just the same, so a
// changed value is excused only if it tells the time at which the server was running.

// A span is the time in which a server could have read its clock. No time is in the zero span.
type span struct{ from, to time.Time }

// ListedDuring returns the definitions with the times at which their server started and had listed them. Without
// those, every changed timestamp is a change.
func (d *Definitions) ListedDuring(started, listed time.Time) *Definitions {
	const skew = time.Minute // of the clock of a remote server, or of Docker's virtual machine
	timed := *d
	timed.listed = span{started.Add(-skew), listed.Add(skew)}
	return &timed
}

// A timeFormat is a layout of package time, or unixMillis or unixSeconds.
type timeFormat string

const (
	unixMillis  timeFormat = "milliseconds"
	unixSeconds timeFormat = "seconds"
)

// No layout has a zone's name, for which time.Parse would take any letters. Seconds may always have a fraction.
var timeFormats = []timeFormat{
	unixMillis, unixSeconds,
	time.RFC3339, "2006-01-02T15:04:05Z0700", "2006-01-02T15:04:05", "2006-01-02T15:04",
	time.DateTime, "2006-01-02 15:04:05Z07:00", "2006-01-02 15:04",
	time.DateOnly, "2006-01", "2006/01/02", "1/2/2006", "2/1/2006", "2.1.2006",
	time.TimeOnly, "15:04:05Z07:00", "15:04",
	"20060102", "20060102T150405Z", "20060102_150405", "20060102-150405",
	"Mon, 02 Jan 2006 15:04:05 GMT", time.RFC1123Z, "Mon Jan 02 2006",
}

var (
	isUnixMillis    = lazyregexp.Matcher(`^\d{13}$`)
	isUnixSeconds   = lazyregexp.Matcher(`^\d{10}(\.\d+)?$`)
	hasLongFraction = lazyregexp.Matcher(`[.,]\d{10}`)
)

func (f timeFormat) has(part string) bool { return strings.Contains(string(f), part) }

// parse reads a value that is nothing but a time. A time with no zone is read as UTC.
func (f timeFormat) parse(text string) (t time.Time, ok bool) {
	if f == unixMillis || f == unixSeconds {
		whole, _, _ := strings.Cut(text, ".")
		n, _ := strconv.ParseInt(whole, 10, 64)
		if f == unixMillis {
			return time.UnixMilli(n), isUnixMillis(text)
		}
		return time.Unix(n, 0), isUnixSeconds(text)
	}
	t, err := time.Parse(string(f), text)
	return t, err == nil
}

// end returns the first time after t that the format spells differently, fractions aside.
func (f timeFormat) end(t time.Time) time.Time {
	switch {
	case f == unixMillis || f == unixSeconds || f.has("05"):
		return t.Add(time.Second)
	case f.has("04"):
		return t.Add(time.Minute)
	case f == "2006-01":
		return t.AddDate(0, 1, 0)
	}
	return t.AddDate(0, 0, 1)
}

// holds reports whether a clock could have shown t during the span.
func (s span) holds(f timeFormat, t time.Time) bool {
	const day = 24 * time.Hour
	fits := func(shift time.Duration) bool { return t.Add(shift).Before(s.to) && f.end(t).Add(shift).After(s.from) }
	hasZone := f == unixMillis || f == unixSeconds || f.has("Z") || f.has("GMT") || f.has("-0700")
	switch {
	case s.to.IsZero():
		return false
	case strings.HasPrefix(string(f), "15"): // some zone always fits a time of day, so only UTC and the user's count
		_, offset := s.to.Zone()
		t = time.Date(s.to.Year(), s.to.Month(), s.to.Day(), t.Hour(), t.Minute(), t.Second(), 0, t.Location())
		return slices.ContainsFunc([]time.Duration{-2 * day, -day, 0, day}, func(shift time.Duration) bool {
			return fits(shift) || !hasZone && fits(shift-time.Duration(offset)*time.Second)
		})
	case hasZone:
		return fits(0)
	}
	for shift := -14 * time.Hour; shift <= 12*time.Hour; shift += 15 * time.Minute { // a remote server may be anywhere
		if fits(shift) {
			return true
		}
	}
	return false
}

// A movedTime is a default or an example that is a time in the same format in the lock and live.
type movedTime struct {
	locked, live *jsontree.Node
	format       timeFormat
	from, to     time.Time
}

// findMovedTimes appends each reading of each time that differs between two values.
func findMovedTimes(found []movedTime, locked, live *jsontree.Node) []movedTime {
	const maxLength = len("2006-01-02T15:04:05.999999999+07:00")
	eachPair(locked, live, func(_ string, a, b *jsontree.Node) { found = findMovedTimes(found, a, b) })
	if locked.Kind != live.Kind || locked.Text == live.Text || len(live.Text) > maxLength || hasLongFraction(live.Text) {
		return found
	}
	for _, f := range timeFormats {
		if to, ok := f.parse(live.Text); ok {
			if from, ok := f.parse(locked.Text); ok {
				found = append(found, movedTime{locked, live, f, from, to})
			}
		}
	}
	return found
}

// adoptTimes gives the locked text to those of a tool's times that are the present, and to those that have moved just
// as far, as the start of "the last 30 days" does.
func adoptTimes(moved []movedTime, listed span) {
	const maxPresent = 16 // which bounds the work for a hostile schema
	var present []movedTime
	for _, m := range moved {
		// A locked time that is still to come, such as a deadline, was no reading of the clock.
		if listed.holds(m.format, m.to) && (m.from.Before(m.to) || listed.holds(m.format, m.from) || m.to.Year() == 0) {
			m.live.Text = m.locked.Text
			present = append(present[:min(len(present), maxPresent-1)], m)
		}
	}
	for _, m := range moved {
		movedAsFar := func(p movedTime) bool {
			return p.format == m.format && (p.to.Sub(p.from)-m.to.Sub(m.from)).Abs() <= time.Second
		}
		if slices.ContainsFunc(present, movedAsFar) {
			m.live.Text = m.locked.Text
		}
	}
}
