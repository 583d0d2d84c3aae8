package install

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// npmLock is package-lock.json, in version 3.
type npmLock struct {
	LockfileVersion int                   `json:"lockfileVersion"`
	Requires        bool                  `json:"requires"`
	Packages        map[string]npmPackage `json:"packages"`
}

type npmPackage struct {
	Name      string `json:"name,omitempty"`
	Version   string `json:"version,omitempty"`
	Resolved  string `json:"resolved,omitempty"`
	Integrity string `json:"integrity,omitempty"`

	Extraneous       bool `json:"extraneous,omitempty"`
	InBundle         bool `json:"inBundle,omitempty"`
	Optional         bool `json:"optional,omitempty"`
	HasInstallScript bool `json:"hasInstallScript,omitempty"`

	OS   oneOrMany         `json:"os,omitempty"`
	CPU  oneOrMany         `json:"cpu,omitempty"`
	Libc oneOrMany         `json:"libc,omitempty"`
	Bin  map[string]string `json:"bin,omitempty"`

	BundleDependencies   oneOrMany           `json:"bundleDependencies,omitempty"`
	Dependencies         map[string]string   `json:"dependencies,omitempty"`
	OptionalDependencies map[string]string   `json:"optionalDependencies,omitempty"`
	PeerDependencies     map[string]string   `json:"peerDependencies,omitempty"`
	PeerDependenciesMeta map[string]peerMeta `json:"peerDependenciesMeta,omitempty"`
}

type peerMeta struct {
	Optional bool `json:"optional,omitempty"`
}

// oneOrMany is a list of strings that packages also write as one string.
type oneOrMany []string

func (list *oneOrMany) UnmarshalJSON(data []byte) error {
	var one string
	if json.Unmarshal(data, &one) == nil {
		*list = oneOrMany{one}
		return nil
	}
	return json.Unmarshal(data, (*[]string)(list))
}

// readNpmLock returns the packages of one of npm's lock files, sorted by path.
func readNpmLock(path string, skipExtraneous bool) ([]lockfile.Package, error) {
	var lock npmLock
	if err := cache.ReadJSON(path, &lock); err != nil {
		return nil, problem.New("npm's record of the packages can't be read: %v", err).Hint("mcpcage needs npm 9 or newer")
	}
	return lock.pinned(skipExtraneous)
}

func (lock npmLock) pinned(skipExtraneous bool) ([]lockfile.Package, error) {
	var packages []lockfile.Package
	for _, path := range slices.Sorted(maps.Keys(lock.Packages)) {
		n := lock.Packages[path]
		// An optional peer that nothing came to need is recorded, but never installed.
		if path == "" || n.Extraneous && !n.InBundle && skipExtraneous {
			continue
		}
		// Some versions of npm record an optional package that the registry lacks.
		if n.Optional && n.Version+n.Resolved == "" {
			continue
		}
		// npm is told to leave out the addresses of registries, so any that is left is something else.
		switch {
		case n.InBundle:
			n.Resolved = ""
		case strings.HasPrefix(n.Resolved, "git"):
			return nil, errGitDependency()
		case n.Resolved != "" && !strings.HasPrefix(n.Resolved, "http"):
			return nil, problem.New("the dependency %s comes from a file or a folder, so it can't be pinned by hash", path).
				Hint(publishedRemedy)
		}
		p := lockfile.Package{
			Path: path, Name: n.Name, Version: n.Version, URL: n.Resolved, Integrity: n.Integrity,
			Bundled: n.InBundle, Optional: n.Optional, InstallScript: n.HasInstallScript,
			OS: n.OS, CPU: n.CPU, Libc: n.Libc, Bin: n.Bin,
			Dependencies: n.Dependencies, OptionalDependencies: n.OptionalDependencies, Peers: n.PeerDependencies,
		}
		for _, name := range slices.Sorted(maps.Keys(n.PeerDependenciesMeta)) {
			if n.PeerDependenciesMeta[name].Optional {
				p.OptionalPeers = append(p.OptionalPeers, name)
			}
		}
		packages = append(packages, p)
	}
	return packages, checkPinned(packages)
}

// writeProject makes dir a project with those dependencies, locked to packages if there are any.
// npm takes those that are among the tarballs from there.
func writeProject(dir string, project npmPackage, packages []lockfile.Package, tarballs []Archive) error {
	project.Name = "mcpcage-install"
	t := newTree(packages)
	if len(packages) > 0 {
		project.OptionalDependencies = maps.Clone(project.OptionalDependencies)
		maps.DeleteFunc(project.OptionalDependencies, func(name, _ string) bool { return t[modules+name].Path == "" })
	}
	if err := cache.WriteJSON(filepath.Join(dir, "package.json"), project); err != nil || len(packages) == 0 {
		return err
	}
	lock := npmLock{LockfileVersion: 3, Requires: true, Packages: map[string]npmPackage{"": project}}
	for _, p := range packages {
		// npm resolves without an optional package that the registry lacks, and then refuses its own lock for that.
		p.OptionalDependencies = maps.Clone(p.OptionalDependencies)
		maps.DeleteFunc(p.OptionalDependencies, func(name, _ string) bool { return len(t.resolve(p, []string{name})) == 0 })
		n := npmPackage{
			Name: p.Name, Version: p.Version, Integrity: p.Integrity,
			InBundle: p.Bundled, Optional: p.Optional, HasInstallScript: p.InstallScript,
			OS: p.OS, CPU: p.CPU, Libc: p.Libc, Bin: p.Bin,
			Dependencies: t.withoutURLs(p, p.Dependencies), OptionalDependencies: t.withoutURLs(p, p.OptionalDependencies),
			PeerDependencies: t.withoutURLs(p, p.Peers), PeerDependenciesMeta: map[string]peerMeta{},
		}
		if i := slices.IndexFunc(tarballs, func(a Archive) bool { return a.Name == archiveName(p) }); i >= 0 && !p.Bundled {
			// npm reads this as an address, so it mustn't hold the cache's own path, which may have any character.
			rel, err := filepath.Rel(dir, tarballs[i].Path)
			if err != nil {
				return err
			}
			n.Resolved = "file:" + filepath.ToSlash(rel)
		}
		for _, name := range p.OptionalPeers {
			n.PeerDependenciesMeta[name] = peerMeta{Optional: true}
		}
		for _, inner := range packages {
			if inner.Bundled && !p.Bundled && inner.Path == p.Path+"/"+modules+folderName(inner) {
				n.BundleDependencies = append(n.BundleDependencies, folderName(inner))
			}
		}
		lock.Packages[p.Path] = n
	}
	return cache.WriteJSON(filepath.Join(dir, "package-lock.json"), lock)
}
