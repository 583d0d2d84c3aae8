package review

import (
	"slices"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/findings"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

func TestJudgePublisher(t *testing.T) {
	by := func(owner, version string) lockfile.Publisher {
		return lockfile.Publisher{Repository: "https://forge.example/" + owner, Workflow: "ci.yml", Version: version}
	}
	pin := func(version string, hashes ...string) lockfile.Package {
		return lockfile.Package{Version: version, Hashes: hashes}
	}
	verified := func(p lockfile.Publisher) install.Attribution {
		return install.Attribution{Evidence: install.Verified, Publisher: p}
	}
	var none lockfile.Publisher
	one, two := pin("1", "a", "b"), pin("2", "c")
	acme, unread := by("acme", "1").For(one), lockfile.Publisher{Version: "1"}
	mirror := install.Attribution{Evidence: install.NotOffered}
	absent, unreadable := install.Attribution{Evidence: install.Absent}, install.Attribution{Evidence: install.Unreadable}

	for name, c := range map[string]struct {
		earlier  lockfile.Publisher
		from, to lockfile.Package
		now      install.Attribution
		record   lockfile.Publisher
		rule     string
	}{
		"a first record":             {none, one, two, verified(by("acme", "2")), by("acme", "2"), ""},
		"never any provenance":       {none, one, two, absent, none, ""},
		"unreadable with no record":  {none, one, two, unreadable, none, ""},
		"the same publisher":         {acme, one, two, verified(by("acme", "2")), by("acme", "2"), ""},
		"another publisher":          {acme, one, two, verified(by("other", "2")), by("other", "2"), "publisher-changed"},
		"another, after a mirror":    {acme, two, two, verified(by("other", "2")), by("other", "2"), "publisher-changed"},
		"a record that was untrue":   {acme, one, one, verified(by("other", "1")), by("other", "1"), "publisher-changed"},
		"lost":                       {acme, one, two, absent, none, "provenance-lost"},
		"lost, after a mirror":       {acme, two, two, absent, none, "provenance-lost"},
		"lost, from an unread one":   {unread, one, two, absent, none, "provenance-lost"},
		"read, after an unread one":  {unread, one, two, verified(by("acme", "2")), by("acme", "2"), ""},
		"neither can be read":        {unread, one, two, unreadable, none, ""},
		"a move on a mirror":         {acme, one, two, mirror, acme, ""},
		"no move on a mirror":        {acme, one, one, mirror, acme, ""},
		"fewer wheels on a mirror":   {acme, one, pin("1", "a"), mirror, acme, ""},
		"another wheel on a mirror":  {acme, one, pin("1", "a", "x"), mirror, acme, "publisher-unconfirmed"},
		"back to the recorded files": {acme, two, one, unreadable, acme, ""},
		"unreadable":                 {acme, one, two, unreadable, acme, "publisher-unconfirmed"},
		"unreadable, with no move":   {acme, two, two, unreadable, acme, ""},
	} {
		s := succession{findings.Release{Name: "notes", Pin: c.to, Earlier: c.earlier}, c.from}
		record, finding := s.judge(c.now)
		rule := ""
		if finding != nil {
			rule = finding.Rule
		}
		if !slices.Equal(c.to.Hashes, one.Hashes) && record.Covers(c.to) {
			t.Errorf("%s: the record passes for true of files that were not checked", name)
		}
		if record != c.record || rule != c.rule {
			t.Errorf("%s: got %#v and %q", name, record, rule)
		}
	}
}
