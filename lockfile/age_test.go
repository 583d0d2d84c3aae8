package lockfile_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
)

func TestMinAgeIsReadAsPeopleTypeIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mcp.lock")
	for line, want := range map[string]string{
		``: "3 days", `min_age = 0`: "0", `min_age = "0"`: "0", `min_age = "0d"`: "0", `min_age = "72h"`: "3 days",
		`min_age = "1 Week"`: "7 days", `min_age = "1d 12h"`: "36 hours", `min_age = "1.5 hours"`: "90 minutes",
		`min_age = 3`: `"3d"`, `min_age = "3"`: `"3d"`, `min_age = "-1d"`: `"3d"`, `min_age = "2m"`: `"3d"`,
		`min_age = ""`: `"3d"`, `min_age = false`: `"3d"`, `min_age = "99999999999w"`: `"3d"`, `min-age = 0`: "min_age",
		`min_age = "2 months"`: "60 days", `min_age = "1h30m"`: "90 minutes", `min_age = "90 sec"`: "90s",
		`min_age = 60d`: "needs quotes", "[audit]\nmin_age = 0": "below a line [updates]",
	} {
		f, err := lockfile.Parse(path, []byte("version = 1\n[updates]\n"+line+"\n"))
		if err == nil && f.MinAge().String() != want {
			t.Errorf("%s gives %s, want %s", line, f.MinAge(), want)
		}
		if err != nil && (want[0] <= '9' && want[0] >= '0' || !strings.Contains(problem.Describe(err).Text(), want)) {
			t.Errorf("%s fails with %s, want %s", line, problem.Describe(err).Text(), want)
		}
	}
}
