package review

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestOtherCodeBehindAFamiliarNameIsPointedOut(t *testing.T) {
	debug := func(version, url, program string) lockfile.Package {
		return lockfile.Package{Path: "node_modules/debug", Version: version, URL: url, Bin: map[string]string{"d": program}}
	}
	const url = "https://a.example/debug.tgz"
	for want, pair := range map[string][2]lockfile.Package{
		"evil (as debug) 1.0.0 added": {{}, {Path: "node_modules/debug", Name: "evil", Version: "1.0.0"}},
		"OTHER PROGRAMS":              {debug("1.0.0", "", "cli.js"), debug("1.0.0", "", "test.js")},
		"2.0.0 now comes from " + url: {debug("1.0.0", url, "cli.js"), debug("2.0.0", url, "cli.js")},
	} {
		c := comparePackage(pair[0], pair[1])
		if c.Name = "debug"; !strings.Contains(c.String(), want) {
			t.Errorf("got %s; want %s", c, want)
		}
	}
	if c := comparePackage(debug("1.0.0", "", "./cli.js"), debug("1.0.0", "", "cli.js")); c.Op != "" {
		t.Errorf("got %s", c)
	}
}
