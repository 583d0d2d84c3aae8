// Package wire frames MCP's stdio transport: one JSON-RPC message a line, with
// a bound on every buffer.
package wire

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
)

// MaxMessage is the size of the longest message, in bytes.
const MaxMessage = 32 << 20

const (
	readBuffer  = 64 << 10
	excerptSize = 2 << 10
	maxSkipped  = 4 * MaxMessage
)

// ErrOversize reports a line longer than MaxMessage.
var ErrOversize = errors.New("message is larger than 32 MiB")

// A Reader splits a stream into lines.
type Reader struct {
	in       *bufio.Reader
	skipping bool
	long     []byte // holds the last line, if that was longer than the buffer
}

// Readers share the room for long lines, since an answer seldom comes before its request has gone.
var longLines spare

// NewReader returns a Reader of r.
func NewReader(r io.Reader) *Reader { return &Reader{in: bufio.NewReaderSize(r, readBuffer)} }

// Next returns the next line that isn't blank, without its line end. The line
// is valid until the next call.
//
// For a line longer than MaxMessage, Next returns ErrOversize with the line's
// start and end, which is where an id stands. If the line goes on for four times
// that length, it returns the start alone, and the next call skips the rest.
func (r *Reader) Next() ([]byte, error) {
	for {
		line, err := r.line()
		if line = bytes.Trim(line, " \t\r\n"); err != nil || len(line) > 0 {
			return line, err
		}
	}
}

func (r *Reader) line() ([]byte, error) {
	var chunks [][]byte // joined once at the end; growing one slice would copy more
	size := 0
	if r.long != nil {
		longLines.keep(r.long)
		r.long = nil
	}
	add := func(chunk []byte) {
		if r.long == nil {
			r.long = slices.Grow(longLines.take(), 2*readBuffer)
			chunks = [][]byte{r.long}
		}
		if len(chunks) == 1 && len(chunks[0])+len(chunk) <= cap(chunks[0]) {
			chunks[0] = append(chunks[0], chunk...)
		} else {
			chunks = append(chunks, bytes.Clone(chunk))
		}
	}
	for {
		chunk, err := r.in.ReadSlice('\n')
		more := errors.Is(err, bufio.ErrBufferFull)
		if r.skipping && (more || err == nil) {
			r.skipping = more
			continue
		}
		size += len(bytes.TrimSuffix(chunk, []byte("\n")))
		switch {
		case more && size > maxSkipped:
			r.skipping = true
			return chunks[0][:excerptSize], ErrOversize
		case more && size > MaxMessage:
			chunks = [][]byte{chunks[0], bytes.Clone(chunk)}
		case more:
			add(chunk)
		case size > MaxMessage:
			last := chunks[len(chunks)-1]
			end := slices.Concat(last[len(last)-excerptSize:], chunk)
			// The NUL, which no JSON holds, keeps the two from reading as one.
			return slices.Concat(chunks[0][:excerptSize], []byte{0}, end[len(end)-excerptSize:]), ErrOversize
		case err != nil && (size == 0 || r.skipping):
			return nil, err
		case chunks == nil:
			return chunk, nil
		default:
			if add(chunk); len(chunks) > 1 {
				r.long = make([]byte, 0, size+readBuffer)
				for _, chunk := range chunks {
					r.long = append(r.long, chunk...)
				}
				return r.long, nil
			}
			return chunks[0], nil
		}
	}
}
