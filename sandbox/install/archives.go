package install

import (
	"cmp"
	"context"
	"crypto"
	_ "crypto/sha1" // old npm packages have no other hash
	"crypto/sha256"
	_ "crypto/sha512" // for crypto.SHA384 and crypto.SHA512
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// An Archive is a package's file, byte for byte as its registry serves it.
type Archive struct {
	Name string // NAME@VERSION for an npm package, or a wheel's file name
	Path string
}

// A Source fetches into dir those of its archives that are wanted.
// It needn't be trusted: each is checked against the pins.
type Source func(ctx context.Context, dir string, wanted func(name string) bool) ([]Archive, error)

// Download returns the files of the packages, sorted, each checked against its pinned hash. Without everyPlatform,
// it leaves out those that can't run on this machine.
// They lie in a scratch folder until discard, which is never nil, is called.
func (in Installer) Download(
	ctx context.Context, r launcher.Request, packages []lockfile.Package, everyPlatform bool,
) (archives []Archive, discard func(), err error) {
	dir, discard, err := cache.Scratch(ctx, in.Cage.CacheDir)
	if err != nil {
		return nil, func() {}, err
	}
	in.progress("downloading %d packages", len(packages))
	archives, err = in.download(ctx, dir, r, packages, everyPlatform)
	return archives, discard, err
}

func (in Installer) download(
	ctx context.Context, dir string, r launcher.Request, packages []lockfile.Package, everyPlatform bool,
) ([]Archive, error) {
	if r.IsGit() {
		return nil, errGitArchives()
	}
	check, source := checkPinned, npmSource(packages)
	if r.Python {
		check, source = checkWheels, indexSource(r, packages)
	}
	if err := check(packages); err != nil {
		return nil, err
	}
	if in.Source != nil {
		source = in.Source
	}
	packages = slices.DeleteFunc(slices.Clone(packages), func(p lockfile.Package) bool {
		return p.Bundled || !everyPlatform && !mayRunHere(p)
	})
	offered, err := source(ctx, dir, func(name string) bool {
		isPinned := slices.ContainsFunc(packages, func(p lockfile.Package) bool { return mayOwn(p, name) })
		return isPinned && (everyPlatform || !r.Python || wheelMayRunHere(name))
	})
	if err != nil {
		return nil, err
	}
	var kept []Archive
	for _, p := range packages {
		own, err := pickArchives(p, offered, everyPlatform || !r.Python)
		if err != nil {
			return nil, err
		}
		kept = append(kept, own...)
	}
	slices.SortStableFunc(kept, func(a, b Archive) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(kept, func(a, b Archive) bool { return a.Name == b.Name }), nil
}

func errGitArchives() error {
	return problem.New("a server from git is built on each machine, so its code can't be pushed or pulled").
		Hint("share mcp.lock itself, or use a published release")
}

// pickArchives returns the archives that are the package's by name and by hash.
func pickArchives(p lockfile.Package, offered []Archive, required bool) (own []Archive, err error) {
	pins, impostor := pinnedHashes(p), ""
	for _, a := range offered {
		if !mayOwn(p, a.Name) {
			continue
		}
		sums, err := sumsOf(a.Path, pins)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(sums, func(sum string) bool { return slices.Contains(pins, sum) }) {
			own = append(own, a)
		} else if p.Path != "" || strings.Split(a.Name, "-")[1] == p.Version {
			impostor = a.Name
		}
	}
	if own == nil && impostor != "" {
		return nil, hashMismatch(impostor)
	} else if own == nil && required {
		return nil, problem.New("no file of %s has its pinned hash", archiveName(p)).
			Hint("the file is missing from its source, or other code is served under that version; " +
				"find out why before you lock again")
	}
	return own, nil
}

func archiveName(p lockfile.Package) string {
	name := p.Name
	if name == "" {
		name = folderName(p)
	}
	if p.URL != "" { // a registry may have other code under the same name and version
		return fmt.Sprintf("%s@%s+%.8x", name, p.Version, sha256.Sum256([]byte(p.URL)))
	}
	return name + "@" + p.Version
}

var wheelName = lazyregexp.Matcher(`^\w[\w.]*-\w[\w.!+]*(-\w[\w.]*){3,4}\.whl$`)

// mayOwn goes by an archive's name. A wheel's may spell the version in another way.
func mayOwn(p lockfile.Package, name string) bool {
	if p.Path != "" {
		return name == archiveName(p)
	}
	project, _, _ := strings.Cut(name, "-")
	return len(project) == len(p.Name) && wheelName(name) && normalName(project) == p.Name
}

// mayRunHere is true for the host's system and for Linux, which a base image has.
func mayRunHere(p lockfile.Package) bool {
	if len(p.OS)+len(p.CPU) == 0 {
		return true
	}
	here := thisPlatform()
	return admits(p.CPU, here.cpu) && (admits(p.OS, here.os) || admits(p.OS, "linux"))
}

// wheelMayRunHere errs towards yes, and leaves the choice to uv.
func wheelMayRunHere(name string) bool {
	tags := name[strings.LastIndexByte(name, '-')+1:]
	machine := map[string]string{"amd64": "x86_64", "arm64": "aarch64"}[runtime.GOARCH]
	return slices.Contains(strings.Split(tags, "."), "any") ||
		strings.Contains(tags, "linux") && strings.Contains(tags, machine) ||
		runtime.GOOS == "darwin" && strings.Contains(tags, "macosx")
}

// pinnedHashes returns the package's hashes as ALGORITHM:HEX. Of an npm package's, only the strongest kind counts.
func pinnedHashes(p lockfile.Package) []string {
	pins := slices.Clone(p.Hashes)
	for _, algorithm := range []string{"sha512", "sha384", "sha256", "sha1"} {
		if len(pins) > 0 {
			break
		}
		for entry := range strings.FieldsSeq(p.Integrity) {
			if encoded, ok := strings.CutPrefix(entry, algorithm+"-"); ok {
				sum, _ := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
				pins = append(pins, algorithm+":"+hex.EncodeToString(sum))
			}
		}
	}
	return pins
}

// sumsOf hashes a file with each algorithm that the pins use.
func sumsOf(path string, pins []string) (sums []string, err error) {
	hashes, writers := map[string]hash.Hash{}, []io.Writer{}
	algorithms := map[string]crypto.Hash{
		"sha1:": crypto.SHA1, "sha256:": crypto.SHA256, "sha384:": crypto.SHA384, "sha512:": crypto.SHA512,
	}
	for algorithm, h := range algorithms {
		if slices.ContainsFunc(pins, func(pin string) bool { return strings.HasPrefix(pin, algorithm) }) {
			hashes[algorithm] = h.New()
			writers = append(writers, hashes[algorithm])
		}
	}
	f, err := localfs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	_, err = io.Copy(io.MultiWriter(writers...), f)
	for algorithm, h := range hashes {
		sums = append(sums, algorithm+hex.EncodeToString(h.Sum(nil)))
	}
	return sums, err
}

// npmSource has npm fill a cache of its own, and finds the tarballs there by their hashes.
func npmSource(packages []lockfile.Package) Source {
	return func(ctx context.Context, dir string, wanted func(string) bool) (found []Archive, err error) {
		const specsAtOnce = 150 // a command line is short on Windows
		var specs, pins []string
		names := map[string][]string{}
		for _, p := range packages {
			if name := archiveName(p); !p.Bundled && p.URL == "" && wanted(name) {
				specs, pins = append(specs, name), append(pins, pinnedHashes(p)...)
				for _, pin := range pinnedHashes(p) {
					names[pin] = append(names[pin], name)
				}
			}
		}
		found, err = fetchTarballs(ctx, dir, packages, func(p lockfile.Package) bool { return wanted(archiveName(p)) })
		if err != nil {
			return nil, err
		}
		store := filepath.Join(dir, "cache")
		for batch := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(specs))), specsAtOnce) {
			args := slices.Concat([]string{"cache", "add", "--cache", store}, batch)
			if err := npm(ctx, dir, "download the pinned packages", args...); err != nil {
				return nil, err
			}
		}
		err = localfs.WalkDir(store, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			sums, err := sumsOf(path, pins)
			for _, sum := range sums {
				for _, name := range names[sum] {
					found = append(found, Archive{name, path})
				}
			}
			return err
		})
		return found, err
	}
}
