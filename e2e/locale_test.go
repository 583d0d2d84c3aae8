//go:build linux

package e2e

import (
	"os"
	"slices"
	"testing"
)

// lockClock locks testdata/clock_server.js with a behaviour.
func (w *workspace) lockClock(behaviour string) {
	w.t.Helper()
	w.needToRun("node")
	script, err := os.ReadFile("testdata/clock_server.js")
	must(w.t, err)
	w.write("clock.js", string(script))
	w.write("behaviour", behaviour)
	w.mcpcage(0, "lock", "--name", "clock", "--read", "behaviour", "--", "node", "clock.js")
}

// with returns the workspace with more variables.
func (w *workspace) with(variables ...string) *workspace {
	other := *w
	other.env = slices.Concat(w.env, variables)
	return &other
}

func TestCallsSeeTheUsersZoneAndLanguage(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.lockClock("")
		user := w.with("TZ=Asia/Tokyo", "LANG=ja_JP.UTF-8", "LANGUAGE=ja:en", "LC_TIME=de_DE.UTF-8", "LC_MADE_UP=secret")
		wantText(t, user.connect(false).call("now", "{}").text(t), "Asia/Tokyo +0900 ja_JP.UTF-8 ja:en de_DE.UTF-8 undefined")
	})
}

func TestEachWayToNameAZoneWorks(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockPlain()
	const tokyo = "/usr/share/zoneinfo/Asia/Tokyo"
	w.exec(0, "sh", "-c", "ln -s "+tokyo+" link && cp "+tokyo+" copy && mkdir -p zones/Made && cp "+tokyo+" zones/Made/Up")
	w.write("secret", "made-up\n")
	for zone, want := range map[string]string{
		":Asia/Tokyo": "+0900 Asia/Tokyo", "JST-9": "+0900 JST-9", "Made/Up": "+0900 Made/Up",
		":" + w.path("link"): "+0900 Asia/Tokyo", w.path("copy"): "+0900 Asia/Tokyo",
		w.path("secret"): "+0000 UTC", "": "+0000 UTC",
	} {
		wantText(t, w.with("TZ="+zone, "TZDIR="+w.path("zones")).inCage("notes", `date "+%z $TZ"`), want+"\n")
	}

	const language = `echo "[$LANG $LC_NUMERIC]"`
	wantText(t, w.with("LANG=de_DE.UTF-8", "LC_ALL=C").inCage("notes", language), "[C.UTF-8 ]")
	wantText(t, w.with("LANG=de_DE.UTF-8", "LC_NUMERIC=C").inCage("notes", language), "[de_DE.UTF-8 C]")

	w.lockPlain("--env", "TZ=Asia/Kolkata", "--env", "LANG=fr_FR.UTF-8")
	out := w.with("TZ=Asia/Tokyo", "LC_ALL=de_DE.UTF-8").inCage("notes", `date "+%z $LANG [$LC_ALL]"`)
	wantText(t, out, "+0530 fr_FR.UTF-8 []")
}

func TestImageWithoutZonesSeesTheUsers(t *testing.T) {
	t.Parallel()
	r := newImageRegistry(t)
	ref, _ := r.push("notes:1", hostileImage(t))
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if w.refusesImage(r, ref) {
			return
		}
		r.serve(w).mcpcage(0, "lock", "--image", ref)
		c := w.with("TZ=Asia/Tokyo", "LANG=ja_JP.UTF-8").connect(false)
		c.wantOutcome(probe{"env", "TZ"}, "Asia/Tokyo")
		c.wantOutcome(probe{"env", "LANG"}, "ja_JP.UTF-8")
		c.wantOutcome(probe{"env", "LC_CTYPE"}, "C.UTF-8")
		zone, _ := c.try(probe{"read", "/usr/share/zoneinfo/Asia/Tokyo"})
		wantText(t, zone, "TZif", "JST-9")
	})
}

func TestZoneInDefinitionsIsNoDrift(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.needToRun("node")
	tokyo, berlin := w.with("TZ=Asia/Tokyo"), w.with("TZ=Europe/Berlin", "LANG=de_DE.UTF-8")
	tokyo.lockClock("text")
	wantText(t, w.read("mcp.lock"), "Use 'UTC' (+0000)")
	berlin.mcpcage(0, "verify", "--strict")
	wantText(t, berlin.mcpcage(0, "lock"), "mcp.lock is unchanged")

	c := berlin.connect(false)
	wantText(t, c.call("now", `{"zone":"announce"}`).text(t), "Europe/Berlin +0100 de_DE.UTF-8")
	wantText(t, c.call("now", "{}").text(t), "Europe/Berlin")
	wantText(t, c.ask("tools/list", "").result(t), "Tell the time.")

	// The very text that depends on the zone is still watched.
	c.call("now", `{"zone":"change"}`)
	c.call("now", "{}").wantError(t, codeQuarantined)
	wantNoText(t, c.close(1), "Uhrzeit")
}

func TestZoneExcusesNothingElse(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.lockClock("text")
	tokyo := w.with("TZ=Asia/Tokyo")

	w.write("behaviour", "text poison")
	c := tokyo.connect(false)
	c.call("now", "{}").wantError(t, codeQuarantined, "high finding")
	c.close(1) // or it could start again, and record what it finds over the change that is to be approved

	w.write("behaviour", "text extra")
	c = tokyo.connect(false)
	wantText(t, c.call("now", "{}").text(t), "UTC +0000")
	c.close(0)
	wantText(t, c.stderr.String(), "WARNING", "its calls see UTC")

	// What is approved in one zone holds in every other.
	w.write("behaviour", "text changed")
	c = tokyo.connect(false)
	c.call("now", "{}").wantError(t, codeQuarantined)
	c.close(1)
	tokyo.mcpcage(0, "approve", "--yes")
	wantNoText(t, w.read("mcp.lock"), "Tokyo")
	w.mcpcage(0, "verify")
	wantText(t, tokyo.connect(false).call("now", "{}").text(t), "+0900")
}
