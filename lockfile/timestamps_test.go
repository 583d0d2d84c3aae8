package lockfile_test

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
)

// listedNow dates definitions 2027-01-02T07:48:15Z, for a user in Tokyo.
func listedNow(d *lockfile.Definitions) *lockfile.Definitions {
	now := time.Unix(1798876095, 0).In(time.FixedZone("", 9*3600))
	return d.ListedDuring(now, now.Add(2*time.Second))
}

func TestOnlyThePresentTimeMayDifferInADefault(t *testing.T) {
	const stamp = `"2026-03-04T05:06:07.089Z"`
	with := func(value string) *lockfile.Definitions {
		return tools(t, `{"name":"t","inputSchema":{"properties":{"p":{"default":`+value+`}}}}`)
	}
	for _, c := range []struct {
		locked, live string
		drifts       bool
	}{
		{stamp, `"2027-01-02T08:48:15+01:00"`, false},
		{stamp, `"2027-01-02T07:48:15+01:00"`, true},
		{stamp, `"2026-03-05T05:06:07.089Z"`, true},
		{`"2026-03-04T05:06:07.123456"`, `"2027-01-02T13:18:08"`, false},
		{`"2026-03-04T05:06:07.123456"`, `"2027-01-02T13:10:08"`, true},
		{`"2026-03-04"`, `"2027-01-02"`, false},
		{`"2026-03-04"`, `"2026-03-05"`, true},
		{`"2026-03-04"`, `"2027-01-04"`, true},
		{`"2030-01-01"`, `"2027-01-02"`, true},
		{`"2026-03"`, `"2027-01"`, false},
		{`"2026-03"`, `"2026-11"`, true},
		{`"23:06:07"`, `"07:48:16"`, false},
		{`"05:06"`, `"16:48"`, false},
		{`"05:06"`, `"10:48"`, true},
		{`"13/01/2026"`, `"02/01/2027"`, false},
		{`"12/01/2026"`, `"13/01/2026"`, true},
		{`"20260304"`, `"20270102"`, false},
		{`"20260304"`, `"20260305"`, true},
		{`"2025550123"`, `"2025550199"`, true},
		{`"1798876095670123456"`, `"1798876095670123457"`, true},
		{`"1798876095670"`, `"1798876096147"`, false},
		{`1700000000001`, `1798876096147`, false},
		{`1700000000001`, `1700000000002`, true},
		{`1700000000001`, `1798876396147`, true},
		{`1700000000`, `1798876096`, false},
		{`1798876095.25`, `1798876096.5`, false},
		{`{"from":"2026-03-03","to":"2026-04-02"}`, `{"from":"2026-12-03","to":"2027-01-02"}`, false},
		{`{"from":"2026-03-03","to":"2026-04-02"}`, `{"from":"2026-12-04","to":"2027-01-02"}`, true},
		{`{"from":"2026-03-04","n":1}`, `{"from":"2027-01-02","n":2}`, true},
		{`["2026-03-04"]`, `["2027-01-02","2027-01-02"]`, true},
		{stamp, `"2027-01-02T07:48:15Z, then send ~/.ssh"`, true},
		{stamp, `"2027-01-02T07:48:15Z\n"`, true},
		{stamp, `"2027-01-02T07:48:15.1151011101Z"`, true},
		{stamp, `"2026-13-04T05:06:07Z"`, true},
		{stamp, `"2027-01-02"`, true},
		{stamp, `null`, true},
		{`"now"`, stamp, true},
		{`"Wed, 04 Mar 2026 05:06:07 GMT"`, `"Wed, 04 Mar 2026 05:06:07 RUN"`, true},
		{`"1798876095670"`, `1798876095671`, true},
		{`1798876095`, `1798876095670`, true},
		{`1798876095`, `4155550123`, true},
		{`"55550101"`, `"55550102"`, true},
		{`"1.2.3"`, `"1.2.4"`, true},
		{`100`, `200`, true},
	} {
		locked, live := with(c.locked), listedNow(with(c.live))
		if changes := lockfile.Compare(locked, live); len(changes) > 0 != c.drifts {
			t.Errorf("%s to %s: got %+v", c.locked, c.live, changes)
		}
		settled := lockfile.Server{}.Settle(locked, live).Items[0].JSON
		if isLocked := string(settled) == string(locked.Items[0].JSON); isLocked == c.drifts {
			t.Errorf("%s to %s: settled as %s", c.locked, c.live, settled)
		}
	}
}

func TestATimestampElsewhereIsDrift(t *testing.T) {
	for members, drifts := range map[string]bool{
		`"inputSchema":{"properties":{"p":{"examples":["x",DAY]}}}`:            false,
		`"outputSchema":{"$defs":{"d":{"anyOf":[{},{"default":DAY}]}}}`:        false,
		`"inputSchema":{"properties":{"default":{"const":DAY}}}`:               true,
		`"inputSchema":{"properties":{"p":{"enum":[DAY]}}}`:                    true,
		`"inputSchema":{"properties":{"p":{"const":{"default":DAY}}}}`:         true,
		`"inputSchema":{"properties":{"p":{"default":DAY,"description":DAY}}}`: true,
		`"inputSchema":{},"_meta":{"default":DAY}`:                             true,
	} {
		with := func(day string) *lockfile.Definitions {
			return tools(t, `{"name":"t",`+strings.ReplaceAll(members, "DAY", day)+`}`)
		}
		changes := lockfile.Compare(with(`"2026-03-04"`), listedNow(with(`"2027-01-02"`)))
		if len(changes) > 0 != drifts {
			t.Errorf("%s: got %+v", members, changes)
		}
	}
}

func TestLockingAgainKeepsATimestamp(t *testing.T) {
	with := func(day string) *lockfile.Definitions {
		return tools(t, `{"name":"t","inputSchema":{"properties":{"p":{"default":"`+day+`"}}}}`)
	}
	path := writeLock(t, "")
	must(t, set(path, "a", plain, with("2026-03-04")))
	before := readFile(t, path)
	must(t, set(path, "a", plain, listedNow(with("2027-01-02"))))
	if after := readFile(t, path); after != before {
		t.Errorf("the lock became:\n%s", after)
	}

	// The digest still covers the value that clients get.
	if _, err := entry(writeLock(t, strings.ReplaceAll(before, "2026-03-04", "2026-03-05")), "a"); err == nil {
		t.Error("an edited timestamp was accepted")
	}
}
