package model

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxEvent  = 8 << 20
	maxStream = 64 << 20
)

// readAnswer takes Server-Sent Events, or one JSON object from a server that doesn't stream.
func readAnswer(body io.Reader, r reader) (Answer, error) {
	bounded := &io.LimitedReader{R: body, N: maxStream}
	in := bufio.NewReader(bounded)
	var err error
	if first, _ := in.Peek(1); string(first) != "{" {
		err = readEvents(in, r)
	} else if data, failed := io.ReadAll(io.LimitReader(in, maxEvent)); failed != nil {
		err = broken("it ended early")
	} else {
		err = r.whole(data)
	}
	if bounded.N == 0 {
		err = excessive("bytes")
	}
	answer := r.answer()
	if err == nil {
		answer.Calls, err = r.finish()
	}
	return answer, err
}

// readEvents leaves it to the reader to know whether a stream that has stopped was whole.
func readEvents(in io.Reader, r reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxEvent)
	var data []byte
	isError := false
	for more := true; more; {
		var line []byte
		if more = lines.Scan(); more {
			line = bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff"))
		} else if errors.Is(lines.Err(), bufio.ErrTooLong) {
			return excessive("bytes in one event")
		}
		switch field, value, _ := bytes.Cut(line, []byte(":")); {
		case len(data)+len(value) > maxEvent:
			return excessive("bytes in one event")
		case string(field) == "data":
			data = append(append(data, value...), '\n')
		case string(field) == "error": // as older releases of llama.cpp have it
			return failureInStream(slices.Concat([]byte(`{"error":`), value, []byte("}")))
		case string(field) == "event":
			isError = string(bytes.TrimSpace(value)) == "error"
		case len(line) > 0 || len(bytes.TrimSpace(data)) == 0:
		case isError:
			return failureInStream(data)
		case !more && bytes.ContainsRune(data, '{') && !jsontext.Value(data).IsValid(): // it stopped inside this event
		default:
			if last, err := r.event(bytes.TrimSpace(data)); last || err != nil {
				return err
			}
			data = nil
		}
	}
	return nil
}
