package upstream

import (
	"context"
	"fmt"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/capture"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const lateTool = `{"name":"t","inputSchema":{"type":"object"}}`

// serveLate lists its tool only after some time, and doesn't announce it.
func serveLate(conn net.Conn, listsAfter, exitsAfter time.Duration) {
	defer func() { _ = conn.Close() }()
	began := time.Now()
	for lines := mcp.NewReader(conn); ; {
		line, err := lines.Next()
		if err != nil || time.Since(began) >= exitsAfter {
			return
		}
		m, _ := mcp.ParseClient(line)
		result := `{"tools":[]}`
		switch {
		case m.ID == nil:
			continue
		case m.Method == "initialize":
			result = `{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`
		case time.Since(began) >= listsAfter:
			result = `{"tools":[` + lateTool + `]}`
		}
		fmt.Fprintf(conn, `{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", m.ID, result)
	}
}

func TestCaptureWaitsALittleForALockedItem(t *testing.T) {
	const never = time.Hour
	locked := &lockfile.Definitions{
		Protocol: "2025-11-25", Items: []lockfile.Item{{Kind: lockfile.Tool, Name: "t", JSON: []byte(lateTool)}},
	}
	for _, c := range []struct {
		listsAfter, exitsAfter, waited time.Duration
		items                          int
	}{
		{0, never, 0, 1},
		{time.Second, never, time.Second, 1},
		{never, never, capture.Grace, 0},
		{never, time.Second, time.Second, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			start := func(context.Context) (io.ReadWriteCloser, error) {
				ours, theirs := net.Pipe()
				go serveLate(theirs, c.listsAfter, c.exitsAfter)
				return ours, nil
			}
			defs, err := Capture(t.Context(), Options{Timeout: time.Minute, Locked: locked, Start: start})
			if err != nil || len(defs.Items) != c.items || time.Since(began) != c.waited {
				t.Errorf("%+v: got %+v, %v after %s on the fake clock", c, defs, err, time.Since(began))
			}
		})
	}
}
