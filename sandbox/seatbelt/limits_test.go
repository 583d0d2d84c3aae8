//go:build unix

package seatbelt

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
	"github.com/mcpcage/mcpcage/sandbox/seatbelt/internal/model"
)

func TestProfileIsSmallAndGrantsShareTheirNames(t *testing.T) {
	t.Parallel()
	const project = "/Users/j.doe/work/company/project"
	c := granting(guarded.Grant{Path: project, Write: true}, guarded.Grant{Path: project + "/docs"},
		guarded.Grant{Path: "/private/tmp/mcpcage-501/run", Write: true, Temporary: true})
	usual := len(judgeOf(t, c).text)
	for depth := range 10 {
		c.Grants = append(c.Grants, guarded.Grant{Path: strings.Repeat("/a", depth) + "/b", Write: true})
	}
	more := len(judgeOf(t, c).text) - usual
	t.Logf("the profile has %d bytes, and ten more grants add %d", usual, more)
	if usual > 36<<10 || more > 10<<10 {
		t.Error("that is too much")
	}
}

func TestPlanThatPassesALimitIsRefused(t *testing.T) {
	t.Parallel()
	for _, plan := range []struct {
		repositories int
		pattern      string
		fits         bool
	}{
		{800, "/p/%d-a-service/.git/config", true},
		{2000, "/p/%d-a-service/.git/config", false},
		{100, "/p/%d" + strings.Repeat("n", 900), false},
		{600, "/p/" + strings.Repeat("n", 900) + "%d", false}, // a small tree, but long arguments
	} {
		c := granting(guarded.Grant{Path: "/p", Write: true})
		c.policy = guarded.NewPolicy(c.Grants, nil)
		for i := range plan.repositories {
			c.missing = append(c.missing, fmt.Sprintf(plan.pattern, i))
		}
		_, err := newProfile(c)
		if plan.fits != (err == nil) || err != nil && !strings.Contains(err.Error(), "don't fit in a profile") {
			t.Errorf("%d of %.30s: got %v", plan.repositories, plan.pattern, err)
		}
	}
}

func TestModelRefusesExpressionsThatSeatbeltCannotCompile(t *testing.T) {
	t.Parallel()
	for expression, compiles := range map[string]bool{
		`/a[-._]\.b$`: true, "/a[._-]": false, "(?i)a": false, "a{2}": false, `\w`: false,
		strings.Repeat("[ab]?", 10): false, strings.Repeat("a", 1024): false,
	} {
		_, err := model.Parse(`(version 1) (allow file-read* (regex #"`+expression+`"))`, nil)
		if compiles != (err == nil) {
			t.Errorf("%.30s: got %v", expression, err)
		}
	}
}
