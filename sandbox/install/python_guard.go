package install

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// As uv parses a wheel's metadata, it looks at each path that a requirement names. On Windows, a look at
// \\host\share signs the user in to that host. So there, uv never gets to parse a stranger's metadata.
//
// With --no-deps it parses none. Otherwise its setting dependency-metadata takes the place of each wheel's own. That
// has an entry for each release that we have read, and for every name that uv could reach, one that says that the
// other releases need nothing. uv resolves, we read what it has picked, and so on until it picks nothing new.
var guardsMetadata = runtime.GOOS == "windows"

// canary is a wheel whose own metadata doesn't parse. uv reads it before any wheel of an index,
// so a uv that ignores our setting stops there.
const canary = "mcpcage-canary"

// maxGuardedRounds ends a search that goes back through ever older releases, one for each round.
const maxGuardedRounds = 500

// A metadataEntry is one of the setting's. Without a version, it stands for all releases that have no entry.
type metadataEntry struct {
	Name     string   `toml:"name"`
	Version  string   `toml:"version,omitempty"`
	Requires []string `toml:"requires-dist,omitempty"`
	Python   string   `toml:"requires-python,omitempty"`
}

// compileGuarded is `uv pip compile`. What it has read stays in dir, for the next call.
func compileGuarded(ctx context.Context, dir, doing string, wanted []string, args ...string) (outcome, error) {
	floor := numberIn(regexp.MustCompile(`--python-version 3\.(\d+)`), strings.Join(args, " "))
	var known []metadataEntry
	kept := filepath.Join(dir, "metadata.json")
	_ = cache.ReadJSON(kept, &known) // the first call has none
	defer func() { _ = cache.WriteJSON(kept, known) }()
	own, err := readOwnUvSettings()
	if err != nil {
		return outcome{}, err
	}
	file, err := builtWheel{name: canary, version: "0", metadata: map[string][]string{
		"Name": {canary}, "Version": {"0"}, "Requires-Python": {"unchecked"},
	}}.writeStub(dir)
	if err != nil {
		return outcome{}, err
	}
	stubs, err := stubEntries(dir, wanted)
	if err != nil {
		return outcome{}, err
	}
	wanted = append(slices.Clip(wanted), canary+" @ "+file)
	args = slices.Concat(args, []string{"--no-emit-package", canary}, own.flags)
	for range maxGuardedRounds {
		entries := slices.Concat(own.entries, stubs, known)
		if err := own.write(dir, withPlaceholders(entries, slices.Concat(wanted, own.texts))); err != nil {
			return outcome{}, err
		}
		o, err := unguardedPip(ctx, dir, doing, wanted, args...)
		_ = os.Remove(filepath.Join(dir, "uv.toml"))
		if err != nil && o.says("`"+canary+" @ ") && o.says("metadata") {
			return outcome{}, problem.New("uv ignores the settings that keep it from the paths that a package names").
				Hint("upgrade uv, or lock this server in WSL2")
		}
		unread := slices.DeleteFunc(parseRequirements(o.stdout), func(picked lockfile.Package) bool {
			return slices.ContainsFunc(entries, func(e metadataEntry) bool {
				return normalName(e.Name) == picked.Name && (e.Version == picked.Version || e.Version == "")
			})
		})
		if err != nil || len(unread) == 0 {
			return o, err
		}
		read, err := readMetadata(ctx, dir, floor, unread)
		if err != nil {
			return outcome{}, err
		}
		known = append(known, read...)
	}
	return outcome{}, problem.New("uv couldn't %s: too many releases don't fit together", doing).
		Hint("lock this server in WSL2 or on another system; that lock works here too")
}

// stubEntries reads the wheels from [builtWheel.writeStub] among the requirements.
func stubEntries(dir string, wanted []string) ([]metadataEntry, error) {
	entries := []metadataEntry{{Name: canary, Version: "0"}}
	for _, line := range wanted {
		if _, file, isStub := strings.Cut(line, " @ ./"); isStub {
			file, _, _ = strings.Cut(file, " ")
			text, err := metadataInWheel(filepath.Join(dir, file))
			if err != nil {
				return nil, err
			}
			entry, err := checkedEntry(normalName(leadingName(line)), strings.Split(file, "-")[1], text)
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
	}
	return entries, nil
}

// withPlaceholders adds an entry with no version for each package that the entries or the requirements name.
func withPlaceholders(entries []metadataEntry, requirements []string) []metadataEntry {
	names := map[string]bool{}
	entries, requirements = slices.Clip(entries), slices.Clip(requirements)
	for _, e := range entries {
		requirements = append(requirements, e.Requires...)
	}
	for _, line := range requirements {
		if name := normalName(leadingName(line)); launcher.IsPythonName(name) {
			names[name] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		entries = append(entries, metadataEntry{Name: name})
	}
	return entries
}

func leadingName(requirement string) string {
	requirement = strings.TrimSpace(requirement)
	return requirement[:strings.IndexAny(requirement+" ", " \t[(<>=!~;@")]
}

// ownUvSettings is what the user's settings mean for ours.
type ownUvSettings struct {
	entries []metadataEntry
	texts   []string       // all that may be requirements, as of an override
	copied  map[string]any // UV_CONFIG_FILE, since uv reads no second file beside that
	flags   []string
}

func readOwnUvSettings() (own ownUvSettings, err error) {
	files, named := uvSettingsFiles(), os.Getenv("UV_CONFIG_FILE")
	own.copied = map[string]any{}
	switch {
	case named != "":
		if _, err := toml.DecodeFile(named, &own.copied); err != nil {
			return own, problem.New("UV_CONFIG_FILE names a file that can't be read as TOML").Hint("correct %s", named)
		}
		for _, i := range uvIndexes(files, func(string) string { return "" }) {
			if !strings.Contains(i.address, "://") && !filepath.IsAbs(i.address) {
				return own, problem.New("%s names an index by a relative path", named).Hint("write the whole path there")
			}
		}
		own.flags = []string{"--config-file", "uv.toml"}
	case slices.Contains([]string{"1", "true", "t", "yes", "y", "on"}, strings.ToLower(os.Getenv("UV_NO_CONFIG"))):
		files, own.flags = nil, []string{"--config-file", "uv.toml"}
	}
	for _, file := range slices.Backward(files) {
		var settings struct {
			Entries []metadataEntry `toml:"dependency-metadata"`
			Pip     struct {
				Entries []metadataEntry `toml:"dependency-metadata"`
			}
		}
		data := readSettings(file)
		_ = toml.Unmarshal(data, &settings) // uv reports a file that doesn't parse
		own.entries = slices.Concat(own.entries, settings.Pip.Entries, settings.Entries)
		for _, found := range regexp.MustCompile(`["']\s*([\w.-]+)`).FindAllSubmatch(data, -1) {
			own.texts = append(own.texts, string(found[1]))
		}
	}
	return own, nil
}

func (own ownUvSettings) write(dir string, entries []metadataEntry) error {
	own.copied["dependency-metadata"] = entries
	data, err := toml.Marshal(own.copied)
	if err != nil {
		return err
	}
	return cache.Unwritable(os.WriteFile(filepath.Join(dir, "uv.toml"), data, 0o600))
}
