package egress

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// A mask covers one spelling of a secret with text of the same length, so that no Content-Length changes.
type mask struct{ secret, cover []byte }

type masks []mask

func newMask(secret, cover string) mask {
	return mask{[]byte(secret), []byte((cover + strings.Repeat("0", len(secret)))[:len(secret)])}
}

func masksOf(secrets []Secret) (all masks) {
	const minLength = 8 // a shorter value would match ordinary text
	for _, s := range secrets {
		quoted, _ := json.Marshal(s.Value)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, spelling := range slices.Compact([]string{s.Value, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), url.QueryEscape(s.Value), url.PathEscape(s.Value)}) {
			if len(s.Value) >= minLength {
				all = append(all, newMask(spelling, s.Placeholder()))
			}
		}
	}
	return all
}

// apply covers data in place, and returns the length of its longest end that could start a secret.
func (ms masks) apply(data []byte) (undecided int) {
	for _, m := range ms {
		for rest := data; ; {
			i := bytes.Index(rest, m.secret)
			if i < 0 {
				break
			}
			rest = rest[i+copy(rest[i:], m.cover):]
		}
	}
	for _, m := range ms {
		for n := min(len(data), len(m.secret)-1); n > undecided; n-- {
			if bytes.HasSuffix(data, m.secret[:n]) {
				undecided = n
			}
		}
	}
	return undecided
}

func (ms masks) text(text string) string {
	data := []byte(text)
	ms.apply(data)
	return string(data)
}

func (ms masks) header(h http.Header) {
	for _, values := range h {
		for i := range values {
			values[i] = ms.text(values[i])
		}
	}
}

// cover leaves the bytes of an upgraded connection alone, which are framed and often compressed.
func (ms masks) cover(answer *http.Response) {
	if len(ms) == 0 {
		return
	}
	if ms.header(answer.Header); answer.StatusCode != http.StatusSwitchingProtocols {
		answer.Body = &maskedBody{ReadCloser: answer.Body, masks: ms, answer: answer}
	}
}

// A maskedBody holds back only what could be the start of a secret, so a stream's events are not delayed.
type maskedBody struct {
	io.ReadCloser
	masks
	answer *http.Response

	pending   []byte
	undecided int
	err       error
}

func (b *maskedBody) Read(into []byte) (int, error) {
	for len(b.pending) == b.undecided && b.err == nil && len(into) > 0 {
		var n int
		n, b.err = b.ReadCloser.Read(into)
		b.pending = append(b.pending, into[:n]...)
		if b.undecided = b.apply(b.pending); b.err != nil {
			b.undecided = 0
			b.header(b.answer.Trailer)
		}
	}
	n := copy(into, b.pending[:len(b.pending)-b.undecided])
	if b.pending = slices.Delete(b.pending, 0, n); len(b.pending) > 0 {
		return n, nil
	}
	return n, b.err
}
