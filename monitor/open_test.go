package monitor

import "testing"

func TestOneCommandOpensEveryUndeclaredKey(t *testing.T) {
	r := newRig(t, "2025-11-25")
	const call = `"method":"tools/call","params":{"name":"t","arguments":{"p":1,"q":1,"r":1,"x":1,"y":1,"z":1}}`
	for _, id := range []string{"1", "2"} { // the advice itself opens nothing
		r.want(client(`"id":`+id+`,`+call), "deny arguments",
			"--open t:/p --open t:/q --open t:/r --open t:/x --open t:/y --open t:/z`")
	}
}
