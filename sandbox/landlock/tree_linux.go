package landlock

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
	"github.com/mcpcage/mcpcage/sandbox/oci"
	"github.com/mcpcage/mcpcage/sandbox/oci/builtin"
)

// scratchFolder is the part of a bundle that stands in for the file systems in memory, such as /tmp.
const scratchFolder = "scratch"

// hostsLists have the shared memory, queues, semaphores and file locks of the host's processes.
var hostsLists = []string{"/proc/sysvipc", "/proc/locks"}

// plantTree returns the table of a spec's mounts. It makes in the bundle what a runtime would: the mount points, which
// a listing shows, and the links.
func plantTree(layout oci.Layout, links map[string]string) (supervisor.Tree, error) {
	spec := layout.Spec
	tree := supervisor.Tree{"/": spec.Root.Path}
	folders, files := []string{spec.Process.Cwd}, []string(nil)
	show := func(point, source string) {
		tree[point] = source
		if info, err := os.Stat(source); err == nil && !info.IsDir() {
			files = append(files, point)
		} else {
			folders = append(folders, point)
		}
	}
	var failure error
	for _, m := range spec.Mounts {
		switch {
		case m.Type == "bind":
			show(m.Destination, m.Source)
		case m.Type != "tmpfs": // the supervisor hides what isn't the cage's in /proc and /dev/pts
			show(m.Destination, m.Destination)
		case m.Destination != "/dev":
			source := filepath.Join(layout.Dir, scratchFolder, path.Base(m.Destination))
			failure = errors.Join(failure, os.MkdirAll(source, 0o700), os.Chmod(source, fs.ModeSticky|0o777))
			show(m.Destination, source)
		}
	}
	for _, device := range append(slices.Clip(builtin.DefaultDevices), "/dev/ptmx") {
		if source, err := filepath.EvalSymlinks(device); err == nil {
			show(device, source)
		}
	}
	for _, masked := range slices.Concat(spec.Linux.MaskedPaths, hostsLists) {
		tree[masked] = filepath.Join(layout.Dir, "none")
	}
	tree["/proc/sys/kernel/hostname"] = tree.Host("/etc/hostname")

	links = maps.Collect(maps.All(links))
	maps.Copy(links, builtin.DefaultLinks)
	delete(links, "/dev/ptmx")
	return tree, errors.Join(failure, makeEntries(layout.Dir, tree, folders, files, links))
}

// makeEntries makes those that lie in the bundle. The others are the host's, and exist.
func makeEntries(dir string, tree supervisor.Tree, folders, files []string, links map[string]string) error {
	bundle, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = bundle.Close() }()
	made := map[string]bool{}
	each := func(names []string, create func(name, place string) error) {
		for _, name := range names {
			parent := tree.Host(path.Dir(name))
			if name == "/" || !grant.Within(parent, dir) {
				continue
			}
			parent = strings.TrimPrefix(parent, dir+"/")
			if !made[parent] {
				made[parent], err = true, errors.Join(err, bundle.MkdirAll(parent, 0o755))
			}
			if failure := create(name, path.Join(parent, path.Base(name))); !errors.Is(failure, fs.ErrExist) {
				err = errors.Join(err, failure)
			}
		}
	}
	each(folders, func(_, place string) error { return bundle.Mkdir(place, 0o755) })
	each(files, func(_, place string) error { return bundle.WriteFile(place, nil, 0o644) })
	each(slices.Sorted(maps.Keys(links)), func(name, place string) error { return bundle.Symlink(links[name], place) })
	return err
}
