package host

import (
	"io"
	"slices"
	"testing"
	"time"
)

func TestStalledServerIsToldFromASlowOne(t *testing.T) {
	const never = 120
	for name, c := range map[string]struct {
		refusedAt                    []int // in seconds, like the rest
		readsAt, worksUntil, endedAt int
	}{
		"takes the request and fails to pass it on":   {[]int{1}, 1, 2, 21},
		"takes the request, and then builds an index": {[]int{1}, 1, never, never},
		"tries again and again":                       {[]int{1, 2, 4, 8, 16, 32, 64}, never, 2, 32},
		"is slow, and made an unneeded connection":    {[]int{1, 6}, 110, 2, never},
		"is slow, and soon gives up on a host":        {[]int{1, 2, 4, 6, 7, 9}, 110, 2, never},
		"is slow, and was refused nothing":            {nil, 1, 2, never},
		"was refused before this request":             {[]int{0}, 1, 2, never},
	} {
		asked, second := time.Now(), 0
		process := &watchedProcess{hasTakenRequest: func() bool { return second >= c.readsAt }}
		process.processorTime = func() time.Duration { return time.Duration(min(second, c.worksUntil)) * time.Second }
		w := &stallWatch{processes: map[io.WriteCloser]*watchedProcess{nil: process}}
		for ; second < never; second++ {
			now := asked.Add(time.Duration(second) * time.Second)
			if slices.Contains(c.refusedAt, second) {
				w.refused(now)
			}
			if w.check(nil, asked, now, 20*time.Second) {
				break
			}
		}
		if second != c.endedAt {
			t.Errorf("a server that %s: ended after %d s, want %d", name, second, c.endedAt)
		}
	}
}

func TestServerThatWaitsForASignInIsStalled(t *testing.T) {
	const never = 120
	for worksUntil, endedAt := range map[int]int{2: 20, never: never} {
		asked, second := time.Now(), 0
		process := &watchedProcess{hasTakenRequest: func() bool { return false }}
		process.processorTime = func() time.Duration { return time.Duration(min(second, worksUntil)) * time.Second }
		w := &stallWatch{processes: map[io.WriteCloser]*watchedProcess{nil: process}}
		w.refusedSignIn(asked)
		for second < never && !w.check(nil, asked, asked.Add(time.Duration(second)*time.Second), 20*time.Second) {
			second++
		}
		if second != endedAt {
			t.Errorf("a server that works for %d s: ended after %d s, want %d", worksUntil, second, endedAt)
		}
	}
}
