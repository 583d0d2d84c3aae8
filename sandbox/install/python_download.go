package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"
	"golang.org/x/sync/errgroup"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

const maxWheel = 2 << 30

const indexLoginRemedy = "check the network; an index's password is taken from its address in your uv settings, " +
	"from UV_INDEX_NAME_PASSWORD or from ~/.netrc"

// A listedWheel is one of pylock.toml's.
type listedWheel struct {
	Name, URL, Path string
	Hashes          struct{ SHA256 string }
	Time            time.Time `toml:"upload-time"`
}

// indexSource asks uv where the wheels are, and fetches them itself, since uv keeps none as a file.
func indexSource(r launcher.Request, packages []lockfile.Package) Source {
	return func(ctx context.Context, dir string, wanted func(string) bool) ([]Archive, error) {
		wheels, err := listWheels(ctx, dir, r, packages)
		if err != nil {
			return nil, err
		}
		wheels = slices.DeleteFunc(wheels, func(w listedWheel) bool {
			// A release can gain wheels after it was pinned.
			return !wanted(w.Name) || w.Hashes.SHA256 != "" && !slices.ContainsFunc(packages, func(p lockfile.Package) bool {
				return slices.Contains(p.Hashes, "sha256:"+w.Hashes.SHA256) ||
					mayOwn(p, w.Name) && !strings.HasPrefix(p.Hashes[0], "sha256:")
			})
		})
		found, logins := make([]Archive, len(wheels)), indexLogins()
		downloads, untilFailure := errgroup.WithContext(ctx)
		downloads.SetLimit(8)
		for i, w := range wheels {
			found[i] = Archive{w.Name, filepath.Join(dir, fmt.Sprint(i, ".whl"))}
			downloads.Go(func() error { return w.save(untilFailure, found[i].Path, logins) })
		}
		err = downloads.Wait()
		return found, cmp.Or(context.Cause(ctx), err)
	}
}

// A listedRelease is one of pylock.toml's packages.
type listedRelease struct {
	Name, Version string
	Wheels        []listedWheel
}

// listReleases asks uv for the packages' wheels, for that minor version of Python and up.
func listReleases(
	ctx context.Context, dir string, floor int, packages []lockfile.Package,
) ([]listedRelease, outcome, error) {
	var pinned []string
	for _, p := range packages {
		pinned = append(pinned, requirement(p))
	}
	o, err := uvPip(ctx, dir, "find the pinned wheels", pinned, "compile", "requirements.txt", "--universal", "--no-deps",
		"--python-version", fmt.Sprint("3.", floor), "--system", "--no-header", "--format", "pylock.toml")
	var listed struct{ Packages []listedRelease }
	if err == nil && toml.Unmarshal([]byte(o.stdout), &listed) != nil {
		err = problem.New("uv's list of wheels can't be read").Hint("upgrade uv")
	}
	return listed.Packages, o, err
}

func listWheels(
	ctx context.Context, dir string, r launcher.Request, packages []lockfile.Package,
) (wheels []listedWheel, err error) {
	main, err := MainPackage(r, packages)
	if err != nil {
		return nil, err
	}
	listed, _, err := listReleases(ctx, dir, oldestPython(main), packages)
	if err != nil {
		return nil, err
	}
	for _, p := range listed {
		for _, w := range p.Wheels {
			u, err := url.Parse(w.URL)
			if err != nil {
				continue
			}
			if u.Scheme == "file" {
				w.Path = u.Path
			} else if w.Path != "" && !filepath.IsAbs(w.Path) {
				w.Path = filepath.Join(dir, w.Path)
			}
			w.Name = cmp.Or(w.Name, path.Base(cmp.Or(filepath.ToSlash(w.Path), u.Path)))
			wheels = append(wheels, w)
		}
	}
	return wheels, nil
}

func (w listedWheel) save(ctx context.Context, path string, logins map[string]*url.Userinfo) error {
	failed := func(err error) error {
		return problem.New("%s can't be downloaded: %s", w.Name, scrub(err.Error())).Hint(indexLoginRemedy)
	}
	body, err := w.open(ctx, logins)
	if err != nil {
		return failed(err)
	}
	defer func() { _ = body.Close() }()
	f, err := os.Create(path)
	if err != nil {
		return cache.Unwritable(err)
	}
	n, err := io.Copy(f, io.LimitReader(body, maxWheel+1))
	err = errors.Join(err, f.Close())
	if n > maxWheel {
		err = errors.New("the file is larger than 2 GiB")
	}
	if err != nil {
		return failed(err)
	}
	sums, err := sumsOf(path, []string{"sha256:"})
	if w.Hashes.SHA256 != "" && (err != nil || sums[0] != "sha256:"+w.Hashes.SHA256) {
		return hashMismatch(w.Name)
	}
	return nil
}

func (w listedWheel) open(ctx context.Context, logins map[string]*url.Userinfo) (io.ReadCloser, error) {
	if w.Path != "" {
		return localfs.Open(w.Path)
	}
	response, err := askIndex(ctx, w.URL, "*/*", logins)
	if err != nil {
		return nil, err
	} else if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("the index answered HTTP %d", response.StatusCode)
	}
	return response.Body, nil
}

// askIndex sends a GET, with the login that the user has for its host.
func askIndex(ctx context.Context, address, accept string, logins map[string]*url.Userinfo) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", accept)
	u := request.URL
	if login := cmp.Or(logins[u.Scheme+"://"+u.Host], logins[u.Scheme+"://"+u.Hostname()+":*"]); login != nil {
		password, _ := login.Password()
		request.SetBasicAuth(login.Username(), password)
	}
	transport := watchedTransport{httpclient.SharedTransport(), "the index"}
	client := httpclient.New(httpclient.Options{Transport: transport, Redirects: httpclient.Downloads()})
	return client.Do(request)
}

// indexLogins returns the credentials in the user's uv settings by origin, and those of .netrc as "https://HOST:*".
func indexLogins() map[string]*url.Userinfo {
	logins := netrcLogins()
	for _, index := range uvIndexes(uvSettingsFiles(), os.Getenv) {
		u, err := url.Parse(index.address)
		if err != nil {
			continue
		}
		prefix := "UV_INDEX_" + strings.NewReplacer("-", "_", ".", "_").Replace(strings.ToUpper(index.name))
		user, password := os.Getenv(prefix+"_USERNAME"), os.Getenv(prefix+"_PASSWORD")
		if index.name != "" && user+password != "" {
			u.User = url.UserPassword(user, password)
		}
		if u.User != nil {
			logins[u.Scheme+"://"+u.Host] = u.User
		}
	}
	return logins
}

func netrcLogins() map[string]*url.Userinfo {
	logins := map[string]*url.Userinfo{}
	data, _ := localfs.ReadFile(cmp.Or(os.Getenv("NETRC"), filepath.Join(sandbox.Home(), ".netrc")))
	var entry map[string]string
	for words := strings.Fields(string(data)); len(words) > 1; words = words[1:] {
		switch key := words[0]; {
		case key == "default":
			entry = nil
		case key == "machine":
			entry, words = map[string]string{key: words[1]}, words[1:]
		case entry != nil && (key == "login" || key == "password"):
			entry[key], words = words[1], words[1:]
			logins["https://"+entry["machine"]+":*"] = url.UserPassword(entry["login"], entry["password"])
		}
	}
	return logins
}
