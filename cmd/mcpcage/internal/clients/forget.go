package clients

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// Where a stored secret was removed or replaced, a backup has this marker around its name, in place of its value.
// unwrap fills in what the store then has under that name.
const (
	markerStart = "mcpcage-removed."
	markerEnd   = ".secret"
)

// markedNames returns the secrets that text has markers of.
func markedNames(text string) (names []string) {
	marker := regexp.MustCompile(regexp.QuoteMeta(markerStart) + `(\w+)` + regexp.QuoteMeta(markerEnd))
	for _, found := range marker.FindAllStringSubmatch(text, -1) {
		names = append(names, found[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// ForgetSecrets takes stored secrets out of the backups of configs, and returns the backups that it changed.
// It is for secrets that are about to be removed or replaced, and so must be called first.
func ForgetSecrets(ctx context.Context, m host.Machine, names []string) (changed []string, err error) {
	if !store.Exists(store.Backups.In(m.StateDir)) {
		return nil, nil
	}
	release, err := lockBackups(ctx, m)
	if err != nil {
		return nil, err
	}
	defer release()
	backups, err := allBackups(m)
	if err != nil || len(backups) == 0 {
		return nil, err
	}
	stored, err := storedValues(ctx, m, names)
	if err != nil {
		return nil, err
	}
	for _, path := range slices.Sorted(maps.Keys(backups)) {
		backup := backups[path]
		err := backup.forget(names, stored)
		if err == nil && !slices.Equal(backup.doc.Bytes(), backup.data) {
			changed = append(changed, path)
			err = writeBackup(m, path, backup.doc.Bytes())
		}
		if err != nil {
			return nil, problem.New("the backup %s may hold the secret, and can't be changed: %w", path, err).
				Hint("take the value out of that file, or delete the file if you won't need `mcpcage unwrap`, and try again")
		}
	}
	return changed, nil
}

// allBackups returns, by their paths, the backups in the state folder and those beside the configs that are known here.
func allBackups(m host.Machine) (map[string]*file, error) {
	backups := map[string]*file{}
	dir := store.Backups.In(m.StateDir)
	entries, err := localfs.ReadDir(dir)
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if strings.HasSuffix(path, freshSuffix) { // which a killed run left
			_ = os.Remove(path)
		} else if entry.Type().IsRegular() && entry.Name() != "lock" {
			backups[path] = place{client: &anyClient, path: path}.read()
		}
	}
	places, _ := Search{}.places(thisSystem()) // it fails only where the working folder is gone
	for _, p := range places {
		beside, _ := p.backupPaths(m)
		data, err := readRegular(beside)
		if err == nil && p.trusts(m, data) {
			backups[beside] = p.parse(data)
		}
	}
	return backups, err
}

// storedValues returns the store's secrets by name. Only the wanted secrets must be readable.
func storedValues(ctx context.Context, m host.Machine, wanted []string) (map[string]string, error) {
	entries, err := m.Store().List()
	values := map[string]string{}
	for _, entry := range entries {
		value, found, err := m.Store().Get(ctx, entry.Name)
		if err != nil && slices.Contains(wanted, entry.Name) {
			return nil, fmt.Errorf("%s can't be read, so it can't be taken out of the configs' backups: %w", entry.Name, err)
		}
		if found {
			values[entry.Name] = value
		}
	}
	return values, err
}

// forget replaces the values of the named secrets with markers, in the file's document.
func (f *file) forget(names []string, stored map[string]string) error {
	if f.doc == nil || f.doc.Root == nil {
		return f.problem
	}
	for _, name := range names {
		for _, value := range f.valuesOf(name, stored) {
			// If another secret has that value too, unwrap can still get it there.
			marked := name
			for _, other := range slices.Sorted(maps.Keys(stored)) {
				if stored[other] == value && !slices.Contains(names, other) {
					marked = other
				}
			}
			err := f.replaceSecret(value, markerStart+marked+markerEnd)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// valuesOf returns what the backup may have of a secret: its value, and the value that it had when it was moved.
func (f *file) valuesOf(name string, stored map[string]string) (values []string) {
	value, isStored := stored[name]
	if !isStored {
		return nil
	}
	if sensitive.IsDistinctive(value) {
		values = append(values, value)
	}
	for _, e := range f.entries {
		if e.problem != nil || e.namesMcpcage() {
			continue
		}
		variables := e.env
		a, err := e.adopt(adoptOptions{unasked: true})
		if err == nil {
			variables = a.variables
		}
		for _, v := range variables {
			isLiteral := e.literal(v.value) == v.value && !strings.Contains(v.value, markerStart)
			if isLiteral && (v.value == value || variableName(v.name) == name) && e.looksSecret(v) && v.value != "" {
				values = append(values, v.value)
			}
		}
	}
	return values
}

// replaceSecret also finds a value that is escaped for the file or for an address, or stands in a comment.
func (f *file) replaceSecret(value, marker string) error {
	if !sensitive.IsDistinctive(value) {
		return f.doc.ReplaceValues(func(text string) string { return replaceValue(text, value, marker) })
	}
	var expr strings.Builder
	for _, r := range value {
		encoded := strings.ReplaceAll(fmt.Sprintf(" % x", string(r)), " ", "%")
		fmt.Fprintf(&expr, "(?:(?i:%s)|%s)", encoded, regexp.QuoteMeta(string(r)))
	}
	spellings, err := regexp.Compile(expr.String())
	if err != nil {
		return err
	}
	change := func(text string) string { return spellings.ReplaceAllLiteralString(text, marker) }
	// Plain text comes first, since it keeps every other byte. It doesn't parse if the value was a bare number.
	_ = f.doc.SetText(change(f.doc.Text()))
	err = f.doc.ReplaceValues(change)
	if err != nil {
		return err
	}
	return f.doc.SetText(change(f.doc.Text()))
}

// withStoredSecrets returns a backup with each marker filled in whose secret the store has.
func (f *file) withStoredSecrets(ctx context.Context, m host.Machine) (*file, error) {
	doc := f.doc.Clone()
	for _, name := range markedNames(doc.Text()) {
		value, found, err := m.Store().Get(ctx, name)
		if err == nil && found {
			marker := markerStart + name + markerEnd
			err = doc.ReplaceValues(func(text string) string {
				if hasPrefix(text, "http://", "https://") {
					return strings.ReplaceAll(text, marker, escapeForAddress(value))
				}
				return strings.ReplaceAll(text, marker, value)
			})
		}
		if err != nil {
			return nil, fmt.Errorf("the secret %s can't be put back: %w", name, err)
		}
	}
	return f.parse(doc.Bytes()), nil
}

func escapeForAddress(value string) string {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}
