package lockfile

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// An Age is how old a release must be before resolving picks it. Zero allows any.
type Age time.Duration

const day = 24 * time.Hour

// DefaultMinAge outlasts most malicious releases, which are found and removed within hours.
const DefaultMinAge = Age(3 * day)

const ageRemedy = `give a number with its unit, such as "3d", "72h", "30 minutes" or "2 months", or 0 for any age`

// ParseAge reads a duration as people type it: 3d, 72h, "3 days", "1d 12h" or 0. It refuses 2m, which may mean months.
func ParseAge(text string) (Age, bool) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" || rest == "" {
		return 0, rest == "0"
	}
	units := map[byte]time.Duration{'w': 7 * day, 'd': day, 'h': time.Hour, 'm': time.Minute, 's': time.Second}
	part := regexp.MustCompile(
		`^(\d+(?:\.\d+)?) *(months?|mo|weeks?|w|days?|d|hours?|hrs?|h|minutes?|mins?|m|seconds?|secs?|s)[ ,]*`)
	var total float64
	for rest != "" {
		found := part.FindStringSubmatch(rest)
		if found == nil || found[2] == "m" && total == 0 {
			return 0, false
		}
		n, _ := strconv.ParseFloat(found[1], 64)
		if strings.HasPrefix(found[2], "mo") {
			n, found[2] = 30*n, "d"
		}
		total, rest = total+n*float64(units[found[2][0]]), rest[len(found[0]):]
	}
	return Age(total), total < float64(100*365*day)
}

// UnmarshalText reads a flag's value.
func (a *Age) UnmarshalText(text []byte) error {
	age, ok := ParseAge(string(text))
	if !ok {
		return fmt.Errorf("%q is not an age; %s", text, ageRemedy)
	}
	*a = age
	return nil
}

// String spells the age exactly, as in "3 days" or "36 hours".
func (a Age) String() string {
	for _, unit := range []struct {
		name   string
		length time.Duration
	}{{"day", day}, {"hour", time.Hour}, {"minute", time.Minute}} {
		switch n := time.Duration(a) / unit.length; {
		case n == 0 || time.Duration(a)%unit.length != 0:
		case n == 1:
			return "1 " + unit.name
		default:
			return fmt.Sprintf("%d %ss", n, unit.name)
		}
	}
	if a == 0 {
		return "0"
	}
	return strconv.FormatFloat(time.Duration(a).Seconds(), 'f', -1, 64) + "s"
}

// Roughly rounds a duration down to one unit, and to no less than a minute.
func Roughly(d time.Duration) string {
	const year = 365 * day
	switch {
	case d > 2*year:
		return fmt.Sprintf("%d years", d/year)
	case d > year/6:
		return fmt.Sprintf("%d months", d/(year/12))
	}
	for _, unit := range []time.Duration{day, time.Hour} {
		if d >= unit && (d >= 2*unit || d%unit < unit/8) {
			return Age(d.Truncate(unit)).String()
		}
	}
	return Age(max(d.Truncate(time.Minute), time.Minute)).String()
}

// decodeUpdates reads the [updates] table.
func decodeUpdates(t *table) Age {
	const key = "min_age"
	t.known = append(t.known, key)
	t.close()
	if !t.has(key) {
		return DefaultMinAge
	}
	text := fmt.Sprint(t.values[key])
	age, ok := ParseAge(text)
	if !ok {
		t.refuse(key, text, ageRemedy)
	}
	return age
}

// MinAge returns min_age of the [updates] table, or its default.
func (f *File) MinAge() Age { return f.minAge }
