package install

import (
	"strings"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// listingOf reads versions, the lowest first. "*" marks a young one, "!" a withdrawn one, and "=TAG" a tag.
func listingOf(r launcher.Request, text string) Listing {
	l := Listing{Tags: map[string]string{}}
	for _, word := range strings.Fields(text) {
		word, tag, isTagged := strings.Cut(word, "=")
		x := Release{Version: strings.TrimRight(word, "*!"), Time: time.Now().AddDate(0, -1, 0)}
		x.Withdrawn, x.Prerelease = strings.Contains(word, "!"), isPrerelease(r, x.Version)
		if strings.Contains(word, "*") {
			x.Time = time.Now()
		}
		if isTagged {
			l.Tags[tag] = x.Version
		}
		l.Releases = append(l.Releases, x)
	}
	return l
}

func TestChoose(t *testing.T) {
	for _, c := range []struct{ line, pinned, releases, want string }{ // want is next/young/held
		{"npx a@1.0.0", "1.0.0", "1.0.0 1.9.0 1.10.0 2.0.0*=latest", "1.10.0/2.0.0/"},
		{"npx a@1.0.0", "1.0.0", "1.0.0=latest 2.0.0-rc.1=next 3.0.0", "//"},
		{"npx a@1.0.0", "1.0.0", "1.0.0 1.1.0 2.0.0-rc.1=latest", "1.1.0//"},
		{"npx a@1.0.0", "1.0.0", "1.0.0 1.1.0 1.2.0!=latest", "1.1.0//"},
		{"npx a@1.0.0", "1.0.0", "1.0.0! 1.2.0!=latest", "1.2.0//"},
		{"npx a@1.1.0", "1.1.0", "1.0.0 1.2.0=latest", "1.2.0//"}, // the pin was unpublished
		{"npx a@2.0.0", "2.0.0", "1.0.0=latest 2.0.0 2.1.0", "2.1.0//"},
		{"npx a", "2.0.0", "1.0.0=latest 2.0.0 2.1.0", "//"},
		{"npx a", "2.0.0", "1.0.0 2.0.0* 2.1.0*=latest", "/2.1.0/"},
		{"npx a@2.0.0-rc.1", "2.0.0-rc.1", "1.0.0=latest 2.0.0-rc.1 2.0.0-rc.2 3.0.0-canary.1", "2.0.0-rc.2//"},
		{"npx a@2.0.0-rc.1", "2.0.0-rc.1", "2.0.0-rc.1 2.0.0=latest 3.0.0-rc.1", "2.0.0//"},
		{"npx a@^1.0.0", "1.0.0", "1.0.0 1.1.0 2.0.0=latest", "1.1.0//2.0.0"},
		{"npx a@1", "1.1.0", "1.0.0 1.1.0 1.2.0* 2.0.0=latest", "/1.2.0/2.0.0"},
		{"npx a@next", "2.0.0-rc.1", "2.0.0-rc.1 2.0.0=latest 3.0.0-beta.1=next", "3.0.0-beta.1//"},
		{"npx a@next", "2.0.0", "2.0.0=latest 3.0.0-rc.1=next", "//3.0.0-rc.1"},
		{"uvx a==1.0", "1.0", "1.0.0 1.0.post1 1.1 1.2! 2.0rc1", "1.1//"},
		{"uvx a==2.0a1", "2.0a1", "1.0 2.0a1 2.0b1", "2.0b1//"},
		{"uvx a==2.0a1", "2.0a1", "2.0a1 2.0 3.0a1", "2.0//"},
		{"uvx a>=1,<2", "1.0", "1.0 1.5 2.0", "1.5//2.0"},
		{"uvx a~=1.0.1", "1.0.1", "1.0.1 1.0.2 1.1", "1.0.2//1.1"},
		{"uvx a==1.*", "1.0", "1.0 1.5 2.0", "1.5//2.0"},
		{"uvx a", "2025.9.1", "2025.9.1 2025.10.1 2026.1.1*", "2025.10.1/2026.1.1/"},
	} {
		r, _, err := launcher.Parse(strings.Fields(c.line))
		if err != nil {
			t.Fatal(err)
		}
		choice := listingOf(r, c.releases).Choose(r, c.pinned, 72*time.Hour)
		if got := choice.Next.Version + "/" + choice.Young.Version + "/" + choice.Held.Version; got != c.want {
			t.Errorf("%s among %s: got %s, want %s", c.line, c.releases, got, c.want)
		}
	}
}

func TestUvsOwnAgeLimitIsRead(t *testing.T) {
	t.Setenv("UV_EXCLUDE_NEWER", "")
	for settings, want := range map[string]time.Duration{
		`exclude-newer = "1 week"`:                                    7 * day,
		"exclude-newer = 'P1D'\n[pip]\nexclude-newer = 'PT48H'":       2 * day,
		"exclude-newer = '" + ago(9*day) + "'":                        9 * day,
		"exclude-newer = '7d'\nexclude-newer-package = { a = false }": 0,
	} {
		useSettings(t, "UV_CONFIG_FILE", settings)
		if got := uvsOwnAge(); got.Round(day) != want {
			t.Errorf("%s: got %s, want %s", settings, got, want)
		}
	}
}

func TestOnlyAnAddedWheelWithARivalWaits(t *testing.T) {
	first := time.Now().Add(-30 * day)
	const linux = "cp312-cp312-manylinux2014_x86_64"
	for _, c := range []struct {
		old, added string
		waits      bool
	}{
		{"py3-none-any", linux, true},
		{linux, "cp312-cp312-win32.manylinux_2_34_x86_64", true},
		{"cp39-abi3-macosx_10_9_universal2", "cp312-cp312-macosx_14_0_x86_64", true},
		{linux, "cp313-cp313-manylinux2014_x86_64", false},
		{linux, "cp312-cp312-musllinux_1_2_x86_64", false},
		{linux, "cp312-cp312-manylinux2014_aarch64", false},
	} {
		wheels := []listedWheel{
			{URL: "https://index.example/a-1-" + c.old + ".whl", Time: first},
			{Name: "a-1-" + c.added + ".whl", Time: time.Now()},
		}
		a := AgeCheck{min: lockfile.DefaultMinAge}
		if waits := len(a.lateHashes(wheels, first)) == 1; waits != c.waits {
			t.Errorf("%+v: got %v", c, waits)
		}
	}
}
