package oauth

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// browser returns the command that opens a page, or nil.
// BROWSER is a list like PATH, whose entries may have arguments and a %s.
func browser() []string {
	var candidates [][]string
	for _, entry := range filepath.SplitList(os.Getenv("BROWSER")) {
		candidates = append(candidates, []string{entry}, strings.Fields(entry))
	}
	switch {
	case runtime.GOOS == "windows":
		candidates = append(candidates, []string{"rundll32", "url.dll,FileProtocolHandler"})
	case candidates != nil:
	case runtime.GOOS == "darwin":
		candidates = [][]string{{"/usr/bin/open"}}
	default:
		candidates = [][]string{{"wslview"}, {"xdg-open"}}
	}
	for _, words := range candidates {
		if len(words) == 0 {
			continue
		}
		if path, err := localfs.LookPath(words[0]); err == nil && !isBatchFile(path) {
			return append([]string{path}, words[1:]...)
		}
	}
	return nil
}

// isBatchFile is true for a program that cmd.exe runs, which would take what follows an & in an address for a command.
func isBatchFile(path string) bool {
	extension := strings.ToLower(filepath.Ext(strings.TrimRight(path, ". ")))
	return runtime.GOOS == "windows" && (extension == ".cmd" || extension == ".bat")
}

// HasBrowser reports whether there is a program to open a page with.
func HasBrowser() bool { return browser() != nil }

// Browse opens a page that Options.Visit was given. The address is a separate argument, and no shell sees it.
// It reports whether a program started.
func Browse(address string) bool {
	words := browser()
	if words == nil {
		return false
	}
	if i := slices.Index(words, "%s"); i >= 0 {
		words[i] = address
	} else {
		words = append(words, address)
	}
	cmd := exec.Command(words[0], words[1:]...) // with no output, since the proxy's is the protocol
	if cmd.Start() != nil {
		return false
	}
	go cmd.Wait() //nolint:errcheck // the page may stay open for long
	return true
}
