package install

import (
	"archive/zip"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

const maxMetadata = 16 << 20

// readMetadata returns an entry for each of the packages, which uv has picked for that minor version of Python and up.
func readMetadata(ctx context.Context, dir string, floor int, packages []lockfile.Package) ([]metadataEntry, error) {
	if err := checkWheels(packages); err != nil {
		return nil, err
	}
	listed, _, err := listReleases(ctx, dir, floor, packages)
	if err != nil {
		return nil, err
	}
	entries, logins := make([]metadataEntry, len(packages)), indexLogins()
	reads, untilFailure := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for i, p := range packages {
		reads.Go(func() error {
			text, err := fetchMetadata(untilFailure, dir, floor, p, likeliestWheel(p, listed), logins)
			if err == nil {
				entries[i], err = checkedEntry(p.Name, p.Version, text)
			}
			return err
		})
	}
	err = reads.Wait()
	return entries, cmp.Or(context.Cause(ctx), err)
}

// fetchMetadata tries the file that PEP 658 puts beside a wheel, then the wheel, and then has uv unpack one,
// since only uv can ask a keyring for the index's password.
func fetchMetadata(
	ctx context.Context, work string, floor int, p lockfile.Package, w listedWheel, logins map[string]*url.Userinfo,
) (text string, err error) {
	dir, err := os.MkdirTemp(work, "metadata")
	if err != nil {
		return "", cache.Unwritable(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if at, err := url.Parse(w.URL); err == nil && strings.HasPrefix(at.Scheme, "http") {
		if text := metadataBeside(ctx, *at, logins); headerValue(text, "Name") != "" {
			return text, nil
		}
		if file := filepath.Join(dir, "wheel"); w.save(ctx, file, logins) == nil {
			return metadataInWheel(file)
		}
	}
	_, err = uvPip(ctx, dir, "read the dependencies of "+p.Name, []string{p.Name + "==" + p.Version},
		slices.Concat(unpackOnly, []string{"--system", "--target", "unpacked"}, w.target(floor))...)
	if err != nil {
		return "", err
	}
	return metadataIn(localfs.DirFS(filepath.Join(dir, "unpacked")))
}

// likeliestWheel prefers a wheel that a cage would get. Like uv, we take one wheel's word for all of a release's.
func likeliestWheel(p lockfile.Package, listed []listedRelease) listedWheel {
	var wheels []listedWheel
	for _, release := range listed {
		if release.Name == p.Name && release.Version == p.Version {
			wheels = append(wheels, release.Wheels...)
		}
	}
	for _, tags := range [][2]string{{"-none-", "-any."}, {"manylinux", "x86_64"}, {"linux", ""}, {"", ""}} {
		for _, w := range wheels {
			address, _, _ := strings.Cut(cmp.Or(w.Name, w.URL, filepath.ToSlash(w.Path)), "?")
			if w.Name = path.Base(address); strings.Contains(w.Name, tags[0]) && strings.Contains(w.Name, tags[1]) {
				return w
			}
		}
	}
	return listedWheel{}
}

// target returns the flags with which uv takes the wheel.
func (w listedWheel) target(floor int) []string {
	name, platform := w.Name, "x86_64-manylinux_2_40"
	switch {
	case strings.Contains(name, "-win"):
		platform = "windows"
	case strings.Contains(name, "-macosx"):
		platform = "macos"
	case strings.Contains(name, "aarch64"):
		platform = "aarch64-manylinux_2_40"
	}
	minor := max(floor, numberIn(regexp.MustCompile(`-cp3(\d+)-`), name))
	return []string{"--python-version", fmt.Sprint("3.", minor), "--python-platform", platform}
}

// metadataBeside returns "" if the index has no such file.
func metadataBeside(ctx context.Context, wheel url.URL, logins map[string]*url.Userinfo) string {
	wheel.Path, wheel.RawPath = wheel.Path+".metadata", wheel.EscapedPath()+".metadata"
	response, err := askIndex(ctx, wheel.String(), "*/*", logins)
	if err != nil {
		return ""
	}
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(response.Body, maxMetadata))
	if err != nil || response.StatusCode != http.StatusOK {
		return ""
	}
	return string(data)
}

func metadataInWheel(file string) (string, error) {
	archive, err := zip.OpenReader(file)
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return "", errNoMetadata()
	}
	defer func() { _ = archive.Close() }()
	return metadataIn(archive)
}

func metadataIn(wheel fs.FS) (string, error) {
	found, _ := fs.Glob(wheel, "*.dist-info/METADATA")
	if len(found) != 1 {
		return "", errNoMetadata()
	}
	f, err := wheel.Open(found[0])
	if err != nil {
		return "", errNoMetadata()
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxMetadata))
	if err != nil {
		return "", errNoMetadata()
	}
	return string(data), nil
}

func errNoMetadata() error {
	return problem.New("a wheel's metadata can't be read").Hint("use another version of the server")
}

// headerValues is more lenient than net/mail, which refuses some published wheels.
func headerValues(metadata, key string) (values []string) {
	isWanted := false
	for line := range strings.Lines(metadata) {
		line = strings.TrimRight(line, "\r\n")
		if line == "" {
			break
		}
		if line[0] == ' ' || line[0] == '\t' {
			if isWanted && len(values[len(values)-1]) < 4096 {
				values[len(values)-1] += line
			}
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		if isWanted = strings.EqualFold(name, key); isWanted {
			values = append(values, value)
		}
	}
	for i, value := range values {
		values[i] = strings.Join(strings.Fields(value), " ")
	}
	return values
}

func headerValue(metadata, key string) string { return cmp.Or(headerValues(metadata, key)...) }

// checkedEntry returns an entry that names no path, and no address that exists.
func checkedEntry(name, version, metadata string) (metadataEntry, error) {
	mend := specifierMender()
	entry := metadataEntry{Name: name, Version: version, Python: mend(headerValue(metadata, "Requires-Python"))}
	for _, line := range headerValues(metadata, "Requires-Dist") {
		needed, marker, _ := strings.Cut(line, ";")
		needed, _, isURL := strings.Cut(needed, "@")
		if isURL { // in which a semicolon is no separator
			_, marker, _ = strings.Cut(strings.ReplaceAll(line, " ;", "; "), "; ")
		}
		if marker = strings.TrimSpace(marker); marker != "" {
			marker = " ; " + marker
		}
		needed = mend(needed)
		if !isIndexRequirement(needed+marker) || launcher.IsArchive(leadingName(needed)) {
			return entry, problem.New("%s==%s has a dependency that is not a package's name and versions: %.100q",
				name, version, line).Hint(publishedRemedy)
		}
		if isURL { // uv refuses this without fetching it, but only if the server needs it
			needed = leadingName(needed)
			needed += " @ https://dependency.invalid/" + strings.ReplaceAll(normalName(needed), "-", "_") +
				"-0-py3-none-any.whl"
		}
		entry.Requires = append(entry.Requires, needed+marker)
	}
	return entry, nil
}

// specifierMender corrects the common slips in a list of versions, which uv forgives in a wheel but not in a setting.
func specifierMender() func(string) string {
	slips := []struct {
		expr *regexp.Regexp
		fix  string
	}{
		{regexp.MustCompile(`["']`), ""},
		{regexp.MustCompile(`([<>=] *\d[\d.]*\d) *([<>!])`), "$1,$2"}, // >=1.0<2.0
		{regexp.MustCompile(`(\.\d+)\*`), "$1.*"},                     // !=3.0*
		{regexp.MustCompile(`([<>]=? *[\d.]+)\.\*`), "$1"},            // >=1.9.*
		{regexp.MustCompile(`, *(\)?) *$`), "$1"},                     // >=3.6,
	}
	return func(text string) string {
		for _, slip := range slips {
			text = slip.expr.ReplaceAllString(text, slip.fix)
		}
		return strings.TrimSpace(text)
	}
}
