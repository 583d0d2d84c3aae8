package localfs

import (
	"context"
	"sync"
	"time"
)

// stuck holds each file whose look-up was given up and has not returned, so that it delays only one decision.
var stuck sync.Map

// A patience is how much longer one decision may wait for slow file systems.
type patience struct{ left time.Duration }

// wait gives up on a file system that doesn't answer. The call into the system can't be cancelled, and is left behind.
func (p *patience) wait(file string, examine func(file string) entry) entry {
	if _, isStuck := stuck.Load(file); isStuck || p.left <= 0 {
		return entry{err: context.DeadlineExceeded}
	}
	done, start := make(chan entry, 1), time.Now()
	go func() { done <- examine(file) }()
	select {
	case found := <-done:
		if took := time.Since(start); took > 10*time.Millisecond { // a call may have any number of quick ones
			p.left -= took
		}
		return found
	case <-time.After(p.left):
	}
	p.left = 0
	stuck.Store(file, true)
	go func() {
		<-done
		stuck.Delete(file)
	}()
	return entry{err: context.DeadlineExceeded}
}
