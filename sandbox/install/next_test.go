package install

import (
	"strings"
	"testing"
	"time"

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
