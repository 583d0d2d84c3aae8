package approval

import (
	"cmp"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// A Snapshot is a server's keys as they take effect here.
type Snapshot struct {
	// Keys is lockfile.Server.Settings, with each path resolved: relative if it then lies in the project folder.
	Keys map[string][]string `json:"keys"`
	Code string              `json:"code_digest,omitempty"`
	// Aliases are the npm packages that are installed under another's name. Anyone can publish one.
	Aliases []string `json:"aliases,omitempty"`

	root string // not stored: in another worktree, the same keys mean that one's folders
	cage Cage   // not stored, and nil in a snapshot that is only compared with

	overridden bool // not stored; see WithOverride
}

// Take returns the snapshot of a server with these keys, and the lockfile's pins. resolve says where a grant leads.
func Take(lock *lockfile.File, name string, s lockfile.Server, resolve func(grant string) string) Snapshot {
	keys, root := s.Settings(), lock.Root()
	for _, key := range []string{"read", "write"} {
		for i, grant := range keys[key] {
			keys[key][i] = fromRoot(resolve(grant), root)
		}
	}
	if names := s.RemoteSecrets(); names != nil {
		keys["secrets"] = names
	}
	addPolicy(keys, lock, name)
	return Snapshot{Keys: keys, root: root}.WithPins(lock, name)
}

// WithPins returns the snapshot with the pins of another version of the lockfile.
func (s Snapshot) WithPins(lock *lockfile.File, name string) Snapshot {
	_, s.Code = lock.Digests(name)
	s.Aliases = lock.Aliases(name)
	return s
}

func fromRoot(path, root string) string {
	if rel, inside := store.Below(path, root); inside {
		return rel
	}
	return path
}

// with adds the personal grants that a change of the lockfile's paths can interact with.
func (s Snapshot) with(p lockfile.Grants, root string) Snapshot {
	s.Keys = maps.Clone(s.Keys)
	for key, paths := range map[string][]string{"read": p.Read, "write": p.Write} {
		for _, path := range paths {
			s.Keys[key] = append(slices.Clip(s.Keys[key]), fromRoot(path, root))
		}
	}
	if p.AllowSensitiveMount {
		s.Keys["allow_sensitive_mount"] = []string{"true"}
	}
	return s
}

func (s Snapshot) has(key string) bool { return len(s.Keys[key]) > 0 }

func (s Snapshot) value(key string) string { return strings.Join(s.Keys[key], " ") }

func (s Snapshot) uncaged() bool { return s.has("sandbox") }

// snapshotKeys are the keys that a snapshot has beside those of a server.
var snapshotKeys = []lockfile.Key{
	{Name: rulesKey, Traits: lockfile.Unasked},
	{Name: modeKey, Traits: lockfile.Unasked},
	{Name: "audit.arguments", Widens: lockfile.Never, Traits: lockfile.Unasked},
	{Name: "audit.redact", Shape: lockfile.Set, Widens: lockfile.Never, Traits: lockfile.Unasked},
	{Name: storedKey, Shape: lockfile.Set, Widens: lockfile.WhenAdded},
}

// keyNamed returns the row for a key of a snapshot. An unknown key needs a yes, and every change to it widens.
func keyNamed(name string) lockfile.Key {
	if i := slices.IndexFunc(snapshotKeys, func(key lockfile.Key) bool { return key.Name == name }); i >= 0 {
		return snapshotKeys[i]
	}
	key, _ := lockfile.KeyNamed(name)
	return key
}

// Compare lists how after differs from before. A change widens unless a rule here shows that it doesn't.
func Compare(before, after Snapshot) (changes []lockfile.GrantChange) {
	p := pair{before, after}
	all := map[string][]string{}
	maps.Copy(all, after.Keys)
	maps.Copy(all, before.Keys)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if !IsPolicy(name) {
			changes = append(changes, p.compareKey(keyNamed(name))...)
		}
	}
	changes = append(changes, comparePolicies(before, after)...)
	for _, alias := range after.Aliases {
		if before.Code != "" && !slices.Contains(before.Aliases, alias) {
			changes = append(changes, lockfile.GrantChange{Key: "packages", New: alias, Widens: true})
		}
	}
	if after.uncaged() && before.Code != after.Code && before.Code != "" && p.sameCommand() {
		change := lockfile.GrantChange{Key: "code_digest", Old: before.Code, New: after.Code, Widens: true}
		changes = append(changes, change)
	}
	return changes
}

func (p pair) compareKey(key lockfile.Key) (changes []lockfile.GrantChange) {
	old, now := p.before.Keys[key.Name], p.after.Keys[key.Name]
	if slices.Equal(old, now) {
		return nil
	}
	if !key.Shape.HasEntries() {
		return []lockfile.GrantChange{{Key: key.Name, Old: spell(old), New: spell(now), Widens: !p.harmless(key)}}
	}
	for _, entry := range now {
		if !slices.Contains(old, entry) {
			widens := !p.harmlessToAdd(key, entry)
			changes = append(changes, lockfile.GrantChange{Key: key.Name, New: entry, Widens: widens})
		}
	}
	for _, entry := range old {
		if !slices.Contains(now, entry) && key.Name != storedKey {
			widens := !p.harmlessToRemove(key, entry)
			changes = append(changes, lockfile.GrantChange{Key: key.Name, Old: entry, Widens: widens})
		}
	}
	return changes
}

// spell keeps the words of a list apart.
func spell(words []string) string {
	spelled := slices.Clone(words)
	for i, word := range words {
		if len(words) > 1 && (word == "" || strings.ContainsAny(word, " \"")) {
			spelled[i] = strconv.Quote(word)
		}
	}
	return strings.Join(spelled, " ")
}

// Widenings returns the changes that widen.
func Widenings(changes []lockfile.GrantChange) []lockfile.GrantChange {
	return slices.DeleteFunc(slices.Clone(changes), func(c lockfile.GrantChange) bool { return !c.Widens })
}

type pair struct{ before, after Snapshot }

// hadAll reports whether the very same code ran uncaged before, so that no file or network is new to it.
func (p pair) hadAll() bool {
	return p.before.uncaged() && p.before.Code == p.after.Code && p.sameCommand()
}

func (p pair) sameCommand() bool {
	return slices.Equal(p.before.Keys["command"], p.after.Keys["command"])
}

// harmless applies the rule of a key whose value changes as a whole.
func (p pair) harmless(key lockfile.Key) bool {
	old := cmp.Or(p.before.value(key.Name), key.Default)
	now := cmp.Or(p.after.value(key.Name), key.Default)
	switch key.Widens {
	case lockfile.Never:
		return true
	case lockfile.WhenOn:
		return now != "true" || old == "true"
	case lockfile.WhenOff:
		return now == "true"
	case lockfile.WhenLater:
		rank := slices.Index(key.Ranked(), now)
		return rank == 0 || rank > 0 && rank <= slices.Index(key.Ranked(), old)
	case lockfile.WhenLarger:
		return limit(key, now) <= limit(key, old)
	case lockfile.WhenRepository:
		return launcher.Repository(old) == launcher.Repository(now)
	case lockfile.WhenRegistry: // it can't change the code, but names a registry that this machine then contacts
		return now == "" || launcher.Repository(old) == launcher.Repository(now)
	case lockfile.ByNetwork:
		return now == "" || p.hadAll()
	case lockfile.ByTool:
		return exposesNoMore(p.before.Keys[key.Name], p.after.Keys[key.Name])
	case lockfile.ByCommand:
		isCagedPackage := !p.after.uncaged() && !p.after.has("image")
		return isCagedPackage && launcher.OnlyVersionDiffers(p.before.Keys[key.Name], p.after.Keys[key.Name])
	}
	return false
}

func limit(key lockfile.Key, value string) float64 {
	switch {
	case value == "":
		return math.Inf(1)
	case key.Shape == lockfile.Size:
		return float64(lockfile.Server{Memory: value}.MemoryBytes())
	}
	n, _ := strconv.ParseFloat(value, 64)
	return n
}

func exposesNoMore(before, after []string) bool {
	isNew := func(pattern string) bool {
		wasExposed := !glob.IsPattern(pattern) && lockfile.Server{Tools: before}.Exposes(pattern)
		return len(before) > 0 && !slices.Contains(before, pattern) && !wasExposed
	}
	return len(after) > 0 && !slices.ContainsFunc(after, isNew)
}

// below is for two paths of snapshots.
func (p pair) below(path, dir string) (string, bool) {
	return store.Below(p.absolute(path), p.absolute(dir))
}

func (p pair) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(p.after.root, path)
}

func (p pair) harmlessToAdd(key lockfile.Key, entry string) bool {
	switch key.Widens {
	case lockfile.Never, lockfile.ByLabel:
		return true
	case lockfile.ByHost:
		return p.couldReach(key.Name, entry)
	case lockfile.ByPath:
		return p.wasGranted(key.Name, entry)
	}
	return false
}

// wasGranted reports whether a new entry of read or write adds nothing to what the server could reach before.
func (p pair) wasGranted(key, path string) bool {
	switch {
	case p.hadAll() || slices.Contains(p.before.Keys["write"], path):
		return true
	case p.after.has("allow_sensitive_mount"): // which opens whatever is named
		return false
	case key == "write" && p.isInside(path, p.before.Keys["read"]):
		return false
	}
	return slices.ContainsFunc(slices.Concat(p.before.Keys["write"], p.before.Keys[key]), func(dir string) bool {
		// Granting a path by name takes away what hides or protects it: .env, .git, a lockfile and the like.
		rel, inside := p.below(path, dir)
		isGuarded := strings.Contains("/"+rel, "/.") || strings.HasSuffix(strings.ToLower(rel), ".lock")
		return inside && !isGuarded && !opensByName(p.after.cage, p.absolute(path))
	})
}

func (p pair) isInside(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, inside := p.below(path, dir)
		return inside
	})
}

func (p pair) harmlessToRemove(key lockfile.Key, entry string) bool {
	granted := slices.Concat(p.after.Keys["read"], p.after.Keys["write"])
	switch key.Widens {
	case lockfile.Never, lockfile.WhenAdded, lockfile.ByHost:
		return true
	case lockfile.ByVariable: // a value may be what holds the server back, as READ_ONLY=true does
		return !strings.Contains(entry, "=")
	case lockfile.ByLabel:
		// A label with a colon may be resources:* or prompts:*, which no pattern of tools covers.
		labels := p.after.Keys[key.Name]
		isMatched := !glob.IsPattern(entry) && lockfile.Server{Sinks: labels}.IsSink(lockfile.Tool, entry)
		return !strings.Contains(entry, ":") && (slices.Contains(labels, "*") || isMatched)
	case lockfile.ByMount:
		grant, _ := lockfile.CutMount(entry)
		return !slices.Contains(granted, strings.TrimSuffix(grant, "/"))
	case lockfile.ByPath:
		// Inside another grant, it kept its path read-only, or its .env hidden.
		return slices.Contains(granted, entry) || p.hadAll() || !p.isInside(entry, granted)
	}
	return false
}
