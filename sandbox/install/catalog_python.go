package install

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"deps.dev/util/semver"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// uv has no command that lists a package's releases, so this reads the indexes that uv's settings name.

// A simplePage is a package's page in an index, as PEP 691 spells it.
type simplePage struct {
	Meta struct {
		Version string `json:"api-version"`
	}
	Files []simpleFile
}

type simpleFile struct {
	Filename, Provenance string
	Time                 string `json:"upload-time"`
	Hashes               struct{ SHA256 string }
	Yanked               any // false, true or a reason
}

// listPython goes by the first index that has the package, as uv does, and adds what find-links has.
func (c *Catalog) listPython(name string) (l Listing, err error) {
	var files []simpleFile
	for _, i := range searchedIndexes() {
		if i.kind != linksIndex && l.index.address != "" {
			continue
		}
		page, err := i.read(c.ctx, name)
		if err != nil && !errors.Is(err, ErrNotListed) {
			return l, err
		}
		if i.kind != linksIndex && err == nil {
			l.index, l.KnowsProvenance = i, page.Meta.Version != "" &&
				semver.PyPI.Compare(page.Meta.Version, "1.3") >= 0
		}
		files = append(files, page.Files...)
	}
	l.Releases = releasesOf(name, files)
	if len(l.Releases) == 0 {
		return l, problem.New("your Python index doesn't have %s", name).Kind(ErrNotListed)
	}
	l.OwnAge = uvsOwnAge()
	return l, nil
}

// uvsOwnAge reads exclude-newer, which is a time, a day, or a duration such as "1 week" or "P7D".
func uvsOwnAge() time.Duration {
	var limit string
	for _, file := range uvSettingsFiles() {
		settings := readUvSources(file)
		if settings.Exempt != nil || settings.Pip.Exempt != nil {
			return 0
		}
		general, _ := settings.Before.(string)
		forPip, _ := settings.Pip.Before.(string)
		limit = cmp.Or(forPip, general, limit)
	}
	text := cmp.Or(os.Getenv("UV_EXCLUDE_NEWER"), limit)
	if when, err := time.Parse(time.RFC3339, text); err == nil {
		return time.Since(when)
	}
	if when, err := time.ParseInLocation(time.DateOnly, text, time.Local); err == nil {
		return time.Since(when.AddDate(0, 0, 1))
	}
	age, _ := lockfile.ParseAge(strings.NewReplacer("P", "", "T", "").Replace(text))
	return time.Duration(age)
}

// searchedIndexes returns the indexes in the order in which uv asks them.
func searchedIndexes() []index {
	var searched []index
	last := index{address: publicIndex}
	for _, i := range uvIndexes(uvSettingsFiles(), os.Getenv) {
		switch i.kind {
		case defaultIndex:
			last = i
		case extraIndex, linksIndex:
			searched = slices.Insert(searched, 0, i)
		}
	}
	for _, file := range uvSettingsFiles() {
		if settings := readUvSources(file); settings.NoIndex || settings.Pip.NoIndex {
			return slices.DeleteFunc(searched, func(i index) bool { return i.kind != linksIndex })
		}
	}
	return append(searched, last)
}

// read returns the index's page for a package.
func (i index) read(ctx context.Context, name string) (page simplePage, err error) {
	address := i.address
	if i.kind != linksIndex {
		address = strings.TrimSuffix(address, "/") + "/" + name + "/"
	}
	base, err := url.Parse(address)
	var data []byte
	if err == nil && strings.HasPrefix(base.Scheme, "http") {
		data, err = getFromIndex(ctx, address, "application/vnd.pypi.simple.v1+json, text/html;q=0.1", maxListing)
	} else {
		if err == nil && base.Scheme == "file" {
			address = base.Path
		}
		return readFolder(address)
	}
	switch {
	case err != nil:
		return page, err
	case !bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		page = parseLinks(data)
	case json.Unmarshal(data, &page) != nil:
		return page, problem.New("the index's page for %s can't be read", name).Hint("check your uv settings")
	}
	for i, f := range page.Files {
		if at, err := base.Parse(f.Provenance); err == nil && f.Provenance != "" {
			at.User = nil
			page.Files[i].Provenance = at.String()
		}
	}
	return page, nil
}

// readFolder lists a folder of wheels, or reads the page that stands for it.
func readFolder(dir string) (page simplePage, err error) {
	entries, err := localfs.ReadDir(dir)
	if err == nil {
		dir = filepath.Join(dir, "index.html")
	}
	if data, err := localfs.ReadFile(dir); err == nil {
		return parseLinks(data), nil
	}
	for _, entry := range entries {
		page.Files = append(page.Files, simpleFile{Filename: entry.Name()})
	}
	if len(entries) == 0 {
		return page, ErrNotListed
	}
	return page, nil
}

// parseLinks reads a page as PEP 503 spells it. A parser for all of HTML would slow every start of mcpcage.
func parseLinks(data []byte) (page simplePage) {
	tags := regexp.MustCompile(`(?i)<(?:a|meta)(\s(?:"[^"]*"|'[^']*'|[^>"'])*)>`)
	attributes := regexp.MustCompile(`([\w-]+)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?`)
	for _, tag := range tags.FindAllSubmatch(data, -1) {
		has := map[string]string{}
		for _, a := range attributes.FindAllStringSubmatch(string(tag[1]), -1) {
			has[strings.ToLower(a[1])] = html.UnescapeString(a[2] + a[3] + a[4])
		}
		if has["name"] == "pypi:repository-version" {
			page.Meta.Version = has["content"]
		}
		link, err := url.Parse(has["href"])
		if err != nil || link.Path == "" {
			continue
		}
		f := simpleFile{Filename: path.Base(link.Path), Provenance: has["data-provenance"], Time: has["data-upload-time"]}
		if sum, ok := strings.CutPrefix(link.Fragment, "sha256="); ok {
			f.Hashes.SHA256 = sum
		}
		if reason, isYanked := has["data-yanked"]; isYanked {
			f.Yanked = reason
		}
		page.Files = append(page.Files, f)
	}
	return page
}

// releasesOf groups a package's files by version. A release dates from its first file, and is yanked once all are.
func releasesOf(name string, files []simpleFile) (releases []Release) {
	place := map[string]int{}
	for _, f := range files {
		version := versionOf(name, f.Filename)
		if version == "" {
			continue
		}
		if _, ok := place[version]; !ok {
			place[version] = len(releases)
			releases = append(releases, Release{Version: version, Prerelease: isPythonPrerelease(version), Withdrawn: true})
		}
		r := &releases[place[version]]
		r.Files = append(r.Files, ReleaseFile{f.Filename, f.Hashes.SHA256, f.Provenance})
		r.Time = earlier(r.Time, releaseTime(f.Time))
		reason, hasReason := f.Yanked.(string)
		r.Withdrawn = r.Withdrawn && (hasReason || f.Yanked == true)
		if r.Reason = cmp.Or(r.Reason, reason[:min(len(reason), 400)]); !r.Withdrawn {
			r.Reason = ""
		}
	}
	slices.SortFunc(releases, func(a, b Release) int { return semver.PyPI.Compare(a.Version, b.Version) })
	return releases
}

// versionOf returns the version in the name of a package's wheel or source archive, or "".
func versionOf(name, file string) string {
	var project, version string
	if wheelName(file) {
		parts := strings.Split(file, "-")
		project, version = parts[0], parts[1]
	} else if stem := strings.TrimSuffix(strings.TrimSuffix(file, ".tar.gz"), ".zip"); stem != file {
		at := strings.LastIndex(stem, "-")
		project, version = stem[:max(at, 0)], stem[at+1:]
	}
	if normalName(project) != name || !wheelVersion(version) || len(version) > 256 {
		return ""
	}
	return version
}

func isPythonPrerelease(version string) bool {
	public, _, _ := strings.Cut(strings.ToLower(version), "+")
	return strings.ContainsAny(strings.ReplaceAll(public, "post", ""), "abcdr")
}

func (c *Catalog) getPython(ctx context.Context, r launcher.Request, address string) ([]byte, error) {
	l, err := c.Releases(ctx, r)
	if err != nil {
		return nil, err
	}
	own, err := url.Parse(strings.TrimSuffix(l.index.address, "/"))
	if err != nil || !strings.HasPrefix(own.Scheme, "http") {
		return nil, errForeignAddress()
	}
	if at, err := url.Parse(address); err != nil || !httpclient.SameOrigin(at, own) {
		rest, ok := pathFrom(address, "/integrity/")
		if !ok {
			return nil, errForeignAddress()
		}
		address = strings.TrimSuffix(own.JoinPath("..").String(), "/") + rest
	}
	return getFromIndex(ctx, address, "application/vnd.pypi.integrity.v1+json, application/json;q=0.5", maxDocument)
}

func getFromIndex(ctx context.Context, address, accept string, limit int64) ([]byte, error) {
	response, err := askIndex(ctx, address, accept, indexLogins())
	var data []byte
	if err == nil {
		defer func() { _ = response.Body.Close() }()
		data, err = io.ReadAll(io.LimitReader(response.Body, limit+1))
	}
	switch {
	case errors.Is(err, ErrSilence):
		return nil, silence("the index")
	case err != nil:
		return nil, problem.New("the index can't be asked: %s", scrub(err.Error())).Hint(networkRemedy)
	case response.StatusCode == http.StatusNotFound:
		return nil, problem.New("your Python index doesn't have that record").Kind(ErrNotListed)
	case response.StatusCode != http.StatusOK:
		return nil, problem.New("the index answered HTTP %d", response.StatusCode).Hint(indexLoginRemedy)
	case int64(len(data)) > limit:
		return nil, problem.New("the index's answer is too large")
	}
	return data, nil
}
