package cageinit

import (
	"bytes"
	"os"
)

// KillMarked kills each process that was started with this entry in its environment. Where orphans go to the system's
// first process, as on macOS, nothing else tells a daemon that the program left behind. One that has cleared its
// environment is not found.
func KillMarked(mark string) {
	const rounds = 10 // one may start another before it is killed
	for range rounds {
		found := false
		for pid, environment := range environments() {
			if !bytes.Contains(environment, []byte(mark+"\x00")) {
				continue
			}
			if process, err := os.FindProcess(pid); err == nil {
				found = process.Kill() == nil || found
				_ = process.Release()
			}
		}
		if !found {
			return
		}
	}
}
