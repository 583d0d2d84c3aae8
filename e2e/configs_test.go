//go:build linux

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/BurntSushi/toml"
	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// A configEntry is a server as a client reads it.
type configEntry struct {
	Command, Cwd, EnvFile string
	Args                  []string
	Env                   map[string]string
}

// entryOf reads a config with other code than mcpcage's.
func (w *workspace) entryOf(config string, keys ...string) (e configEntry) {
	w.t.Helper()
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), []byte(w.read(config)))
	must(w.t, err)
	if strings.HasSuffix(config, ".toml") {
		var values map[string]any
		must(w.t, toml.Unmarshal(data, &values))
		data, err = json.Marshal(values)
	} else {
		data, err = hujson.Standardize(append(data, '\n'))
	}
	must(w.t, err)
	for _, key := range keys {
		var members map[string]json.RawMessage
		must(w.t, json.Unmarshal(data, &members))
		data = members[key]
	}
	must(w.t, json.Unmarshal(data, &e))
	return e
}

var clientPlaceholder = regexp.MustCompile(`\$\{[^}]*\}`)

// launch starts an entry as a client does: in dir, with its placeholders filled in from values, and with no more than
// HOME and PATH of its own.
func (w *workspace) launch(e configEntry, dir string, values map[string]string) *client {
	w.t.Helper()
	fill := func(text string) string {
		return clientPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
			if value, ok := values[placeholder]; ok {
				return value
			}
			return placeholder
		})
	}
	for i := range e.Args {
		e.Args[i] = fill(e.Args[i])
	}
	cmd := w.command(fill(e.Command), e.Args...)
	cmd.Dir = filepath.Join(dir, e.Cwd)
	cmd.Env = []string{
		"HOME=" + w.home, "PATH=" + binDir + ":/usr/bin:/bin", "DOCKER_HOST=" + dockerHost(), noBus(), noOSV,
	}
	if e.EnvFile != "" {
		w.t.Errorf("the client would put %s in mcpcage's own environment", e.EnvFile)
	}
	for name, value := range e.Env {
		cmd.Env = append(cmd.Env, name+"="+fill(value))
	}
	return w.startClient(&client{}, cmd).shakeHands()
}

// wantPrivate checks that no file below the workspace which others can read holds the text, but for those named.
func (w *workspace) wantPrivate(text string, except ...string) {
	w.t.Helper()
	searchFiles(w.dir, func(path string, data []byte) {
		info, err := os.Stat(path)
		if err == nil && info.Mode().Perm()&0o044 != 0 && strings.Contains(string(data), text) &&
			!strings.Contains(strings.Join(except, "\n")+"\n", filepath.Base(path)+"\n") {
			w.t.Errorf("others can read the secret in %s", path)
		}
	})
}
