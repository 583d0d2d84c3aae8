package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Many servers keep their data beside their code. For such a folder, the cage shows a writable one that belongs to the
// server's home, with each pinned entry mounted read-only on top. The supervisor lets no code be added to it.

// maxPinned bounds the mounts for one folder.
const maxPinned = 256

// mountPointMode tells a file that was only made to be mounted on from one that the server has left empty.
const mountPointMode = 0o400

const sitePackages = "/site-packages/"

// IsBesideCode reports whether a write grant names a folder of the cage's installed packages, and none of the host's.
func IsBesideCode(name string) bool {
	return strings.HasPrefix(path.Clean(filepath.ToSlash(name)), grant.CageInstall+"/")
}

// FolderForData returns the entry of [Config.BesideCode] that would let a server create a file of the cage, or "".
func FolderForData(c Config, file string) string {
	if !IsBesideCode(file) || c.packages() == "" {
		return ""
	}
	file = path.Clean(file)
	folder := file
	for IsBesideCode(folder) && store.IsMissing(c.installed(folder)) {
		folder = path.Dir(folder)
	}
	pinned, err := pinnedIn(c, folder)
	name := strings.TrimPrefix(file, folder+"/")
	// A name with no ending may be a folder's, which takes no module's place.
	if err != nil || folder == file || supervisor.MayBeCode(name, path.Ext(name) == "", pinned) {
		return ""
	}
	return folder
}

// installed returns the host's path of a file among the cage's packages.
func (c Config) installed(inCage string) string {
	return filepath.Join(c.packages(), strings.TrimPrefix(inCage, grant.CageInstall))
}

// onThisMachine returns a granted folder as this machine's cage has it, and the name under which its data is kept.
// Neither depends on the version of Python that the grant was made with.
func (c Config) onThisMachine(granted string) (folder, dataName string) {
	folder = path.Clean(filepath.ToSlash(granted))
	name := strings.TrimPrefix(folder, grant.CageInstall+"/")
	if _, inPackage, isBelow := strings.Cut(folder, sitePackages); isBelow && c.PythonPackages != "" {
		name = sitePackages[1:] + inPackage
		if sites, _ := localfs.Glob(filepath.Join(c.PythonPackages, "lib", "*", "site-packages")); len(sites) == 1 {
			folder = path.Join(grant.CageInstall, "lib", filepath.Base(filepath.Dir(sites[0])), name)
		}
	}
	return folder, url.QueryEscape(name)
}

// pinnedIn returns the names in a folder of one installed package, or why no data can be kept there.
func pinnedIn(c Config, folder string) (names []string, _ error) {
	_, inPackage, isBelow := strings.Cut(folder, "/node_modules/")
	if !isBelow {
		_, inPackage, isBelow = strings.Cut(folder, sitePackages)
	}
	last := path.Base(folder)
	if !isBelow || c.packages() == "" || inPackage[0] == '.' || last == "node_modules" || last[0] == '@' ||
		strings.Contains(inPackage+"/", ".dist-info/") {
		return nil, errors.New("it is not a folder of one installed package")
	}
	resolved, err := localfs.EvalSymlinks(c.installed(folder))
	if err != nil {
		return nil, err
	}
	if resolved != filepath.Join(grant.ResolveExisting(c.packages()), strings.TrimPrefix(folder, grant.CageInstall)) {
		return nil, errors.New("it is behind a symlink")
	}
	entries, err := localfs.ReadDir(resolved)
	if len(entries) > maxPinned {
		return nil, fmt.Errorf("it has more than %d entries", maxPinned)
	}
	for _, entry := range entries {
		if !entry.IsDir() && !entry.Type().IsRegular() {
			return nil, errors.New("it holds a symlink")
		}
		names = append(names, entry.Name())
	}
	return names, err
}

// addBesideCode leaves a folder read-only if it can't be guarded, or if this version of the package lacks it.
func (p *Plan) addBesideCode(c Config, supervised bool) error {
	if c.Installing || len(c.BesideCode) == 0 {
		return nil
	}
	parent := filepath.Join(filepath.Dir(c.Home), ".beside-code", filepath.Base(c.Home))
	if c.Home == "" {
		own, err := p.makeOwnFolder()
		if err != nil {
			return store.Unwritable(err)
		}
		parent = own
	}
	usable := map[string][]string{}
	for _, granted := range c.BesideCode {
		folder, _ := c.onThisMachine(granted)
		pinned, err := pinnedIn(c, folder)
		if !supervised || c.inPlace() {
			err = errors.New("only the supervisor can keep code out of it")
		}
		if err != nil {
			fmt.Fprintf(c.Stderr, "mcpcage leaves %q read-only: %v\n", folder, err)
			continue
		}
		usable[folder] = pinned
	}
	p.besideCode = usable
	for folder, pinned := range usable {
		_, dataName := c.onThisMachine(folder)
		data := filepath.Join(parent, dataName)
		if err := errors.Join(prepareData(data, c.installed(folder), pinned), p.addWritable(folder, data)); err != nil {
			return problem.New("the server's data can't be shown beside its code: %v", err).
				Hint("move or delete that file in %s", data)
		}
		for _, name := range pinned {
			if _, isWritable := usable[path.Join(folder, name)]; !isWritable {
				p.add(path.Join(folder, name), c.installed(path.Join(folder, name)))
			}
		}
	}
	return nil
}

// prepareData gives each pinned entry a place to be mounted on. Another version of the package may have left such
// places, which would pass for empty data, or data that would now pass for code.
func prepareData(data, installed string, pinned []string) error {
	if err := os.MkdirAll(data, 0o700); err != nil {
		return err
	}
	root, err := localfs.OpenRoot(data)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	entries, err := fs.ReadDir(root.FS(), ".")
	for _, entry := range entries {
		name := entry.Name()
		info, _ := entry.Info()
		isMountPoint := info != nil && info.Mode() == mountPointMode && info.Size() == 0
		if slices.Contains(pinned, name) || !isMountPoint && !supervisor.MayBeCode(name, entry.IsDir(), pinned) {
			continue
		}
		if holdsData(root, name) {
			err = errors.Join(err, fmt.Errorf("%q would be loaded in place of pinned code", name))
		} else if failure := root.Remove(name); !errors.Is(failure, fs.ErrNotExist) {
			err = errors.Join(err, failure)
		}
	}
	for _, name := range pinned {
		err = errors.Join(err, makeMountPoint(root, name, filepath.Join(installed, name)))
	}
	return err
}

// holdsData reports whether an entry is a file or a folder that is not empty.
func holdsData(root *os.Root, name string) bool {
	info, err := root.Lstat(name)
	if err != nil || !info.IsDir() {
		return err == nil && info.Size() > 0
	}
	entries, err := fs.ReadDir(root.FS(), name)
	return err != nil || len(entries) > 0
}

// makeMountPoint refuses to cover data, as when a new version of the package ships the folder that the server made.
func makeMountPoint(root *os.Root, name, source string) error {
	own, err := localfs.Stat(source)
	if err != nil {
		return err
	}
	if old, err := root.Lstat(name); err == nil {
		if holdsData(root, name) {
			return fmt.Errorf("%q has the name of a pinned file", name)
		}
		if old.Mode().Type() == own.Mode().Type() {
			return nil
		}
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	if own.IsDir() {
		return root.MkdirAll(name, 0o700)
	}
	f, err := root.OpenFile(name, os.O_CREATE|os.O_RDONLY, mountPointMode)
	if err != nil {
		return err
	}
	return f.Close()
}
