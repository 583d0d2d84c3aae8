package upstream

import (
	"fmt"
	"strings"
	"testing"
	"testing/iotest"
	"time"
)

func TestEventsHoweverTheyAreCut(t *testing.T) {
	const stream = "\ufeffid: 1\nretry: 25\ndata:\n\n: comment\nevent: a\ndata: one\ndata:two\n\nid: 2\ndata: three\n\nid: 3\ndata: cut short"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		var at cursor
		var got []string
		err := readEvents(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", end))), &at, func(kind string, data []byte) bool {
			got = append(got, kind+"="+string(data))
			return true
		})
		if fmt.Sprint(got) != "[a=one\ntwo =three]" || at != (cursor{"2", 25 * time.Millisecond}) || err != nil {
			t.Errorf("with %q: got %q, %+v, %v", end, got, at, err)
		}
	}
}
