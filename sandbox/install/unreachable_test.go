//go:build linux && full

package install

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

func TestUnreachableRegistryIsWaitedForOnce(t *testing.T) {
	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Dir(os.Getenv("MCPCAGE_TEST_PYTHON")))
	for _, tool := range []string{"npm", "uv"} {
		if _, err := exec.LookPath(tool); err != nil && os.Getenv("CI") == "" {
			t.Skip(tool + " is not installed")
		}
	}
	before := maxSilence
	defer func() { maxSilence = before; metSilence.Store(false); unreachable.Clear() }()
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer silent.Close()
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	t.Setenv("HOME", t.TempDir())
	t.Setenv("no_proxy", "127.0.0.1")
	t.Setenv("npm_config_@other:registry", other.URL)
	resolve := func(line string) string {
		r, _, _ := launcher.Parse(strings.Fields(line))
		by := Installer{}.resolveNpm
		if r.Python {
			by = Installer{}.resolvePython
		}
		_, err := by(t.Context(), t.TempDir(), r)
		if err == nil {
			t.Error(line, "was resolved")
			return ""
		}
		return err.Error()
	}
	for address, limit := range map[string]time.Duration{silent.URL: 2 * time.Second, closed.URL: before} {
		maxSilence = limit
		unreachable.Clear()
		t.Setenv("npm_config_registry", address)
		t.Setenv("UV_DEFAULT_INDEX", address)
		var tools sync.WaitGroup
		for _, lines := range [][]string{{"npx first", "npx next", "npx @other/next"}, {"uvx first", "uvx next"}} {
			tools.Go(func() {
				for _, line := range lines {
					if said := resolve(line); strings.Contains(said, "a moment ago") != strings.HasSuffix(line, " next") {
						t.Errorf("%s with a limit of %s: %s", line, limit, said)
					}
				}
			})
		}
		tools.Wait()
	}
}
