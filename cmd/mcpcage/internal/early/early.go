// Package early reads a proxy's mcp.lock while the program still loads.
//
// The JSON Schema library compiles its metaschemas before main runs, which takes as long as reading a large file.
// Go initialises this package before that library as long as it imports little, so the two overlap.
// It only guesses which file is meant. After a wrong guess, or in another order, the start is only slower.
package early

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

type guess struct {
	path, dir string
	lock      chan *lockfile.File // nil if it didn't load
}

var pending atomic.Pointer[guess]

func init() {
	wantsHelp := slices.Contains(os.Args, "--help") || slices.Contains(os.Args, "-h")
	if len(os.Args) > 1 && os.Args[1] == "proxy" && !wantsHelp {
		// Nor is the start held up by a collection, of a heap that is small anyway.
		usual := debug.SetGCPercent(800)
		time.AfterFunc(200*time.Millisecond, func() { debug.SetGCPercent(usual) })
		begin(os.Args[2:])
	} else if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "__") { // not a cage's helper, which stays small
		delayFirstCollection()
	}
}

// delayFirstCollection lets the heap reach 16 MiB, which most commands never do. Go's own start is at 4 MiB.
func delayFirstCollection() {
	usual := debug.SetGCPercent(400)
	runtime.AddCleanup(new([64]byte), func(percent int) { debug.SetGCPercent(percent) }, usual)
}

func begin(args []string) {
	home, _ := os.UserHomeDir()
	if !filepath.IsAbs(home) || home == filepath.Dir(home) {
		home = ""
	}
	_, cache, err := store.Find(home)
	if err != nil {
		return
	}
	g := &guess{cmp.Or(LockFlag(args), "mcp.lock"), store.ParsedLocks(cache), make(chan *lockfile.File, 1)}
	if info, err := localfs.Stat(g.path); err != nil || !info.Mode().IsRegular() { // a pipe can't be read twice
		return
	}
	pending.Store(g)
	go func() {
		lock, _ := lockfile.LoadCached(g.path, g.dir)
		g.lock <- lock
	}()
}

// LockFlag returns the value of --lock among the words of a line that has not been parsed, or "".
func LockFlag(words []string) (path string) {
	for i, word := range words {
		switch value, joined := strings.CutPrefix(word, "--lock="); {
		case word == "--":
			return path
		case joined:
			path = value
		case word == "--lock" && i+1 < len(words):
			path = words[i+1]
		}
	}
	return path
}

// LoadCached is [lockfile.LoadCached]. The first call may give the file as it was when the program started.
func LoadCached(path, dir string) (*lockfile.File, error) {
	if g := pending.Swap(nil); g != nil && g.path == path && g.dir == dir {
		if lock := <-g.lock; lock != nil {
			return lock, nil
		}
	}
	return lockfile.LoadCached(path, dir)
}
