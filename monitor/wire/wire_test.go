package wire

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
)

func TestReader(t *testing.T) {
	longest := strings.Repeat("x", MaxMessage)
	r := NewReader(strings.NewReader("a\r\n\n \r\n" + longest + "\nb" + longest + "c\n" + strings.Repeat(longest, 5) + "\nlast"))
	for i, want := range []struct {
		line string
		err  error
	}{
		{"a", nil}, {longest, nil},
		{"b" + longest[:excerptSize-1] + "\x00" + longest[:excerptSize-2] + "c", ErrOversize},
		{longest[:excerptSize], ErrOversize}, {"last", nil}, {"", io.EOF},
	} {
		if line, err := r.Next(); string(line) != want.line || !errors.Is(err, want.err) {
			t.Fatalf("line %d: got %d bytes and %v, want %d and %v", i, len(line), err, len(want.line), want.err)
		}
	}
}

func TestWriterKeepsOrderAndNeverBlocks(t *testing.T) {
	r, pipe := io.Pipe()
	w := NewWriter(pipe)
	var want []byte
	for i := range 200 {
		message := bytes.Repeat([]byte{byte(i)}, 1+i%7*20_000)
		want = append(want, message...)
		w.Send(message)
	}
	if queued, written := w.Backlog(); queued < len(want) || written != 0 {
		t.Errorf("with no reader: %d queued, %d written", queued, written)
	}
	go func() {
		w.Wait(0)
		w.Close()
		<-w.Done()
		_ = pipe.Close()
	}()
	if got, _ := io.ReadAll(r); !bytes.Equal(got, want) {
		t.Error("the bytes differ")
	}
}

func TestWriterEndsAtAFailedWrite(t *testing.T) {
	r, pipe := io.Pipe()
	_ = r.Close()
	w := NewWriter(pipe)
	w.Send([]byte("lost\n"))
	w.Wait(0)
	<-w.Done()
	before, _ := w.Backlog()
	w.Send([]byte("dropped\n"))
	if after, _ := w.Backlog(); after != before {
		t.Errorf("the queue grew from %d to %d", before, after)
	}
}

func TestScratchIsGivenBack(t *testing.T) {
	buffer, free := scratch(1 << 20)
	if buffer = append(buffer, "text"...); string(buffer) != "text" {
		t.Errorf("it holds %q", buffer)
	}
	if err := free(); err != nil {
		t.Error(err)
	}
}
