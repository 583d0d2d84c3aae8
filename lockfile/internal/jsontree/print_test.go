package jsontree

import (
	"strings"
	"testing"
)

func TestCompactKeepsOrderAndSpelling(t *testing.T) {
	if got := string(tree(t, `{ "b": [1.0, 1E2], "a": null }`).Compact()); got != `{"b":[1.0,1E2],"a":null}` {
		t.Errorf("got %s", got)
	}
}

func TestReview(t *testing.T) {
	fits := `"` + strings.Repeat("a", 68) + `"`
	tooLong := `"` + strings.Repeat("a", 69) + `"`
	for input, want := range map[string]string{
		`{"b":[1.0,"x",{}],"a":{"c":[]}}`: "{\n  \"b\": [1.0, \"x\", {}],\n  \"a\": {\n    \"c\": []\n  }\n}",
		`[[1]]`:                           "[\n  [1]\n]",
		"[" + fits + "]":                  "[" + fits + "]",
		"[" + tooLong + "]":               "[\n  " + tooLong + "\n]",
		`"it's '''"`:                      `"it's '\u0027\u0027"`,
		"{\"\u200b\":\"\U000e0041\"}":     "{\n  \"\\u200b\": \"\\udb40\\udc41\"\n}",
	} {
		if got := tree(t, input).Review(); got != want || !Equal(tree(t, got), tree(t, input)) {
			t.Errorf("%q: got %s", input, got)
		}
	}
}
