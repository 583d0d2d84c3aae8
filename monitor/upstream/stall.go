package upstream

import (
	"context"
	"io"
	"time"
)

// watch calls onStall if the process turns out to be stalled on the request that it is about to get.
func (o Options) watch(ctx context.Context, process io.WriteCloser, method string, onStall func()) (stop func()) {
	patience := max(min(20*time.Second, o.Timeout/2), o.Timeout/6)
	if method != "initialize" && method != "server/discover" { // a list may take real work
		patience *= 2
	}
	ctx, stop = context.WithCancel(ctx)
	asked, ticks := time.Now(), time.Tick(time.Second)
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case now := <-ticks:
				if o.Stalled(process, asked, now, patience) {
					onStall()
					return
				}
			}
		}
	}()
	return stop
}
