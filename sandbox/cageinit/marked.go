package cageinit

import (
	"bytes"
	"os"
	"time"
)

// KillMarked kills each process that was started with this entry in its environment. Where orphans go to the system's
// first process, as on macOS, nothing else tells a daemon that the program left behind. One that has cleared its
// environment is not found.
func KillMarked(mark string) {
	// One may start another before it is killed, or before it ends by itself. So the last round finds none that is new.
	const rounds, pause = 50, 5 * time.Millisecond
	seen := map[int]bool{}
	for range rounds {
		hasNew, mustWait := false, false
		for _, pid := range processes() {
			if seen[pid] {
				continue
			}
			environment, isStarting := environmentOf(pid)
			seen[pid], hasNew, mustWait = !isStarting, true, mustWait || isStarting
			if !bytes.Contains(environment, []byte(mark+"\x00")) {
				continue
			}
			if process, err := os.FindProcess(pid); err == nil {
				_ = process.Kill() // it may have ended
				_ = process.Release()
			}
		}
		if !hasNew {
			return
		} else if mustWait {
			time.Sleep(pause)
		}
	}
}
