//go:build !darwin

package cageinit

import (
	"iter"
	"os"
	"strconv"
)

// environments yields the variables that each process started with, where the system has a /proc.
func environments() iter.Seq2[int, []byte] {
	return func(yield func(int, []byte) bool) {
		entries, _ := os.ReadDir("/proc")
		for _, entry := range entries {
			pid, err := strconv.Atoi(entry.Name())
			if err != nil {
				continue
			}
			text, _ := os.ReadFile("/proc/" + entry.Name() + "/environ")
			if !yield(pid, text) {
				return
			}
		}
	}
}
