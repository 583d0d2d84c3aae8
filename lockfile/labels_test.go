package lockfile_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestToolsKeyExposesWhatItMatches(t *testing.T) {
	s := lockfile.Server{Tools: []string{"read_*", "v[1-2]", "odd[name", "{get,put}_x", "[!a]z"}}
	for tool, want := range map[string]bool{"read_file": true, "read_a/b": true, "v2": true, "odd[name": true,
		"put_x": false, "az": true, "bz": false, "v3": false, "unread_file": false} {
		if s.Exposes(tool) != want || !plain.Exposes(tool) {
			t.Errorf("%s: want %t, and true with no tools key", tool, want)
		}
	}
}

func TestTaintLabels(t *testing.T) {
	s := lockfile.Server{Sources: []string{"fetch*", "resources:*"}, Sinks: []string{"send", "prompts:*"}}
	for _, tt := range []struct {
		kind         lockfile.Kind
		name         string
		source, sink bool
	}{
		{lockfile.Tool, "fetch_page", true, false},
		{lockfile.Tool, "send", false, true},
		{lockfile.Tool, "other", false, false},
		{lockfile.Resource, "send", true, false},
		{lockfile.Template, "any", true, false},
		{lockfile.Prompt, "fetch", false, true},
	} {
		if s.IsSource(tt.kind, tt.name) != tt.source || s.IsSink(tt.kind, tt.name) != tt.sink {
			t.Errorf("want %+v", tt)
		}
	}
}

func TestOpenAndSuppressHoldOnlyForWhatTheyName(t *testing.T) {
	s := lockfile.Server{Open: []string{"t:/a", "u:/b", "t:/c/*"}, Suppress: []string{"rule/t: harmless: really"}}
	if got := s.OpenPointers("t"); !slices.Equal(got, []string{"/a", "/c/*"}) {
		t.Errorf("got %q", got)
	}
	if got, other := s.Suppression("rule/t"), s.Suppression("rule/u"); got != "harmless: really" || other != "" {
		t.Errorf("got %q and %q", got, other)
	}
}

func TestFormsOfLabels(t *testing.T) {
	checkKeys(t, oneServer, map[string]string{
		"open = ['t:/a']\nvolatile = ['t:/a', 'instructions']\nsuppress = ['rule/t: why']": "",

		"open = [':/a']":           `4: open has ":/a", which is not TOOL:/json/pointer`,
		"volatile = ['t']":         `4: volatile has "t", which is not TOOL:/json/pointer`,
		"suppress = ['rule/t: ']":  `4: suppress has "rule/t: ", which is not a finding's key and a reason`,
		"suppress = ['rule: why']": `4: suppress has "rule: why", which is not a finding's key and a reason`,
	})
}

func TestLabelThatNamesNothingIsRefused(t *testing.T) {
	const pattern, remove = "correct the pattern, in which * stands for any text", ", or remove that entry"
	text := lockOf(t, plain, tools(t, `{"name":"t","a":{"b":1}}`)).Text()
	for keys, want := range map[string][2]string{
		"open = ['t:/any']\nvolatile = ['t:/a/b', 't:/*/b']\nsources = ['resources:*', 'prompts:*']\nsinks = ['?']": {},

		"open = ['u:/a']": {},
		"volatile = ['u:/a']": {`4: volatile names the tool "u", which "a" doesn't have`,
			"correct the tool's name" + remove},
		"tools = ['prompts:*']": {`4: tools has "prompts:*", which matches no tool of "a"`, pattern + remove},
		"sinks = ['u*']": {`4: sinks has "u*", which matches no tool of "a"`,
			pattern + ", or write resources:* or prompts:*" + remove},
		"volatile = ['t:/a/c']": {`4: volatile names /a/c, which the tool "t" doesn't have`,
			"point into its definition, as in /description or /inputSchema/properties/NAME/description" + remove},
	} {
		_, lower, _ := strings.Cut(text, divider)
		f, err := parse(oneServer + keys + "\n" + lower)
		must(t, err)
		_, err = f.Entry("a")
		if problem, hint := refusal(err); [2]string{problem, hint} != want {
			t.Errorf("%s: got %s\n%s", keys, problem, hint)
		}
	}
}

func TestSettleHidesOnlyTheVolatileChanges(t *testing.T) {
	const lockedTool, liveTool = `{"name":"t","a/b":1,"list":[{"x":1,"y":1},{"x":1}]}`,
		`{"name":"t","a/b":2,"list":[{"x":2,"y":2},{"x":2},{"x":2}],"new":2}`
	definitions := func(instructions, tool, other string) *lockfile.Definitions {
		defs := tools(t, tool, other)
		defs.Instructions = instructions
		return defs
	}
	const other = `{"name":"u","a/b":2}`
	locked := definitions("locked", lockedTool, `{"name":"u","a/b":1}`)
	for _, tt := range []struct{ volatile, instructions, tool string }{
		{"", "live", liveTool},
		{"instructions", "locked", liveTool},
		{"t:/new", "live", liveTool},
		{"t:/a~1b", "live", `{"name":"t","a/b":1,"list":[{"x":2,"y":2},{"x":2},{"x":2}],"new":2}`},
		{"t:/list/1", "live", `{"name":"t","a/b":2,"list":[{"x":2,"y":2},{"x":1},{"x":2}],"new":2}`},
		{"t:/list/*/x", "live", `{"name":"t","a/b":2,"list":[{"x":1,"y":2},{"x":1},{"x":2}],"new":2}`},
	} {
		live := definitions("live", liveTool, other)
		got := lockfile.Server{Volatile: strings.Fields(tt.volatile)}.Settle(locked, live)
		if !reflect.DeepEqual(got, definitions(tt.instructions, tt.tool, other)) {
			t.Errorf("%+v: got %+v", tt.volatile, *got)
		}
		if !reflect.DeepEqual(live, definitions("live", liveTool, other)) {
			t.Errorf("%+v: the live definitions became %+v", tt.volatile, *live)
		}
	}
}
