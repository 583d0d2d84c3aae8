package install

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/mcpcage/mcpcage/lockfile/httpclient"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// dockerSettings are the parts of daemon.json that say how to reach a registry.
type dockerSettings struct {
	Mirrors  []string `json:"registry-mirrors"`
	Insecure []string `json:"insecure-registries"`
}

// dockerFolders are where Docker Desktop, rootless Docker, the system's daemon and Podman keep their settings.
func dockerFolders() []string {
	home := sandbox.Home()
	folders := []string{
		filepath.Join(home, ".docker"), filepath.Join(home, ".config", "docker"), "/etc/docker",
		filepath.Join(home, ".config", "containers"), "/etc/containers",
	}
	// On Windows, any user can make a folder named \etc.
	return slices.DeleteFunc(folders, func(dir string) bool { return !filepath.IsAbs(dir) })
}

func readDockerSettings() (all dockerSettings) {
	for _, dir := range dockerFolders() {
		var s dockerSettings
		if cache.ReadJSON(filepath.Join(dir, "daemon.json"), &s) == nil {
			all.Mirrors, all.Insecure = append(all.Mirrors, s.Mirrors...), append(all.Insecure, s.Insecure...)
		}
	}
	return all
}

// fetchDescriptor gets an image's manifest or index as Docker would: for Docker's own registry, from a mirror first.
// sizes is for the [digestCheck] of what is fetched through the result. It may be nil, or filled later.
func fetchDescriptor(ctx context.Context, ref name.Reference, sizes map[string]int64) (*remote.Descriptor, error) {
	settings := readDockerSettings()
	get := func(host, prefix string, insecure bool) (*remote.Descriptor, error) {
		var options []name.Option
		insecure = insecure || settings.isInsecure(host)
		if insecure {
			options = append(options, name.Insecure)
		}
		separator := ":"
		if _, byDigest := ref.(name.Digest); byDigest {
			separator = "@"
		}
		at, err := name.ParseReference(host+prefix+"/"+ref.Context().RepositoryStr()+separator+ref.Identifier(), options...)
		if err != nil {
			return nil, err
		}
		login := DockerLogin(ctx, at.Context())
		ctx, answered := untilSilence(ctx, "the image's registry")
		defer answered()
		descriptor, err := remote.Get(at, remote.WithContext(ctx), remote.WithAuth(login),
			remote.WithTransport(digestCheck{newTransport(host, insecure), sizes}),
			remote.WithPlatform(v1.Platform{OS: "linux", Architecture: runtime.GOARCH}))
		return descriptor, cmp.Or(context.Cause(ctx), err)
	}
	for _, mirror := range settings.Mirrors {
		if u, err := url.Parse(mirror); err == nil && ref.Context().RegistryStr() == name.DefaultRegistry {
			if descriptor, err := get(u.Host, strings.TrimSuffix(u.Path, "/"), u.Scheme == "http"); err == nil {
				return descriptor, nil
			}
		}
	}
	return get(ref.Context().RegistryStr(), "", false)
}

func (s dockerSettings) isInsecure(host string) bool {
	address, _ := netip.ParseAddr((&url.URL{Host: host}).Hostname())
	return slices.ContainsFunc(s.Insecure, func(entry string) bool {
		network, _ := netip.ParsePrefix(entry)
		return strings.TrimPrefix(strings.TrimPrefix(entry, "http://"), "https://") == host || network.Contains(address)
	})
}

// RegistryTransport reaches an OCI registry with Docker's certificates for it.
// insecure says that Docker's settings allow plain HTTP there.
func RegistryTransport(host string) (transport http.RoundTripper, insecure bool) {
	insecure = readDockerSettings().isInsecure(host)
	return newTransport(host, insecure), insecure
}

// A registryTransport reaches one registry with the certificates that Docker keeps for it.
type registryTransport struct {
	host        string
	insecure    bool
	own, others *http.Transport // others are its sign-in service and its storage
}

func newTransport(host string, insecure bool) *registryTransport {
	roots := httpclient.Roots(httpclient.UserCertificates())
	config := &tls.Config{RootCAs: roots}
	folder := host
	if runtime.GOOS == "windows" { // where a name has no colon
		folder = strings.ReplaceAll(host, ":", "")
	}
	for _, dir := range dockerFolders() {
		dir = filepath.Join(dir, "certs.d", folder)
		files, _ := localfs.ReadDir(dir)
		for _, file := range files {
			path := filepath.Join(dir, file.Name())
			if stem, isClients := strings.CutSuffix(path, ".cert"); isClients {
				if pair, err := tls.LoadX509KeyPair(path, stem+".key"); err == nil {
					config.Certificates = append(config.Certificates, pair)
				}
			} else if filepath.Ext(path) == ".crt" {
				data, _ := localfs.ReadFile(path)
				roots.AppendCertsFromPEM(data)
			}
		}
	}
	standard := httpclient.NewTransport()
	t := &registryTransport{host, insecure, standard.Clone(), standard}
	t.own.TLSClientConfig, t.others.TLSClientConfig = config.Clone(), config
	t.own.TLSClientConfig.InsecureSkipVerify = insecure
	return t
}

// RoundTrip refuses plain HTTP where Docker would. The library falls back on it
// for any private address, which would send the user's password in the clear.
func (t *registryTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	address, _ := netip.ParseAddr(r.URL.Hostname())
	if r.URL.Scheme != "https" && !t.insecure && !address.IsLoopback() && r.URL.Hostname() != "localhost" {
		return nil, errors.New("plain HTTP needs insecure-registries in Docker's daemon.json")
	}
	if r.URL.Host == t.host {
		return watchedTransport{t.own, "the image's registry"}.RoundTrip(r)
	}
	return watchedTransport{t.others, "the image's registry"}.RoundTrip(r)
}

// DockerLogin returns what `docker login`, or else `podman login`, stored for a repository. If that can't be had, the
// login is anonymous: a public image needs none, and for any other the registry's refusal says what to do.
func DockerLogin(ctx context.Context, repository name.Repository) authn.Authenticator {
	login, err := authn.Resolve(ctx, authn.DefaultKeychain, repository)
	if err != nil {
		login = loginOffPath(ctx, repository.RegistryStr())
	}
	if login == authn.Anonymous {
		return podmanLogin(repository)
	}
	return login
}

// loginOffPath asks a credential helper that is not on PATH, where alone the library looks.
func loginOffPath(ctx context.Context, registry string) authn.Authenticator {
	if registry == name.DefaultRegistry {
		registry = authn.DefaultAuthKey
	}
	var config struct {
		CredsStore  string
		CredHelpers map[string]string
	}
	dir := cmp.Or(os.Getenv("DOCKER_CONFIG"), filepath.Join(sandbox.Home(), ".docker"))
	_ = cache.ReadJSON(filepath.Join(dir, "config.json"), &config) // it then names no helper
	helper, found := program.Find("docker-credential-" + cmp.Or(config.CredHelpers[registry], config.CredsStore))
	if !found {
		return authn.Anonymous
	}
	var login struct{ Username, Secret string }
	out, err := program.Run(ctx, strings.NewReader(registry), helper, "get")
	switch {
	case err != nil || json.Unmarshal(out, &login) != nil || login.Secret == "":
		return authn.Anonymous
	case login.Username == "<token>":
		return authn.FromConfig(authn.AuthConfig{IdentityToken: login.Secret})
	}
	return &authn.Basic{Username: login.Username, Password: login.Secret}
}
