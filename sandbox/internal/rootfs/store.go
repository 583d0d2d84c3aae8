package rootfs

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Reserved are the parts of the root that are the cage's own, whatever an image has there.
var Reserved = []string{"/proc", "/sys", "/dev", grant.CageFolder, "/.dockerenv"}

// Store fits the tree to the cage and writes it to dir, along with im, which it
// completes. user is the user that the image was built to run as.
func (t *Tree) Store(dir string, im Image, user string) error {
	t.findHome(&im, user)
	if err := t.fitToCage(); err != nil {
		return err
	}
	f, err := os.Create(filepath.Join(dir, archiveName))
	if err != nil {
		return err
	}
	defer f.Close()
	buffered := bufio.NewWriterSize(f, 1<<20)
	archive := tar.NewWriter(buffered)
	written := map[*file]string{}
	im.Links = map[string]string{}
	err = walk(t.root, "", func(name string, n *node) error {
		if n.target != "" {
			im.Links[name] = n.target
		}
		if base := path.Base(name); strings.HasPrefix(base, "ld-musl-") && path.Dir(name) == "/lib" {
			im.Libc = "musl"
		} else if base == "libc.so.6" {
			im.Libc = cmp.Or(im.Libc, "glibc")
		}
		return t.write(archive, name[1:], n, written)
	})
	return errors.Join(err, archive.Close(), buffered.Flush(), f.Close(),
		cache.WriteJSON(filepath.Join(dir, descriptionName), im))
}

// write makes everything readable, and nothing setuid: a caged server runs as
// the user under every runtime, not as the owner that the image names.
func (t *Tree) write(archive *tar.Writer, name string, n *node, written map[*file]string) error {
	switch {
	case n.children != nil:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755})
	case n.file == nil:
		return archive.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: n.target, Mode: 0o777})
	}
	h := &tar.Header{
		Typeflag: tar.TypeReg, Name: name, Mode: modeOf(n.file.executable), Size: n.file.size,
		ModTime: n.file.modified.Truncate(time.Second),
	}
	if first, ok := written[n.file]; ok {
		h.Typeflag, h.Linkname, h.Size = tar.TypeLink, first, 0
		return archive.WriteHeader(h)
	}
	written[n.file] = name
	if err := archive.WriteHeader(h); err != nil {
		return err
	}
	_, err := io.Copy(archive, io.NewSectionReader(t.spool, n.file.offset, n.file.size))
	return err
}

func modeOf(executable bool) int64 {
	if executable {
		return 0o755
	}
	return 0o644
}

// text returns the start of a file, or "".
func (t *Tree) text(name string) string {
	name, _ = t.resolve(name)
	n := t.find(name)
	if n == nil || n.file == nil {
		return ""
	}
	data, _ := io.ReadAll(io.NewSectionReader(t.spool, n.file.offset, min(n.file.size, 1<<20)))
	return string(data)
}

// findHome also keeps what `pip install --user` installed in reach, since the cage has another home.
func (t *Tree) findHome(im *Image, user string) {
	user, _, _ = strings.Cut(cmp.Or(user, "0"), ":")
	home := "/root"
	for line := range strings.Lines(t.text("/etc/passwd")) {
		if fields := strings.Split(line, ":"); len(fields) > 5 && (fields[0] == user || fields[2] == user) {
			home = fields[5]
		}
	}
	for _, entry := range im.Env {
		if value, ok := strings.CutPrefix(entry, "HOME="); ok {
			home = value
		}
	}
	im.Home = home
	if t.find(home+"/.local/lib") != nil {
		im.Env = slices.Insert(im.Env, 0, "PYTHONUSERBASE="+home+"/.local")
	}
}

// fitToCage clears the places that a runtime mounts over, so that no link of the image can misplace a mount.
func (t *Tree) fitToCage() error {
	files := map[string]string{
		"passwd": grant.Passwd() + t.text("/etc/passwd"), "group": grant.Group() + t.text("/etc/group"),
		"hostname": "", "hosts": "", "resolv.conf": "",
	}
	for _, name := range append(slices.Clone(Reserved), "/tmp") {
		delete(t.root.children, name[1:])
	}
	if etc := t.root.children["etc"]; etc != nil && etc.children == nil {
		return malformed("the image's /etc is not a folder")
	}
	etc, err := t.folder("/etc")
	for name, content := range files {
		if err == nil {
			etc.children[name] = &node{}
			etc.children[name].file, err = t.keep(strings.NewReader(content), false, time.Unix(0, 0))
		}
	}
	return err
}

// each visits the entries of the image stored in dir.
func each(ctx context.Context, dir string, visit func(*tar.Header, io.Reader) error) error {
	f, err := os.Open(filepath.Join(dir, archiveName))
	if err != nil {
		return err
	}
	defer f.Close()
	for archive := tar.NewReader(bufio.NewReaderSize(f, 1<<20)); ctx.Err() == nil; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := visit(h, archive); err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// Unpack writes the image stored in dir into an empty folder. No entry of the
// archive lies behind a link, and the system is told to refuse one that leads out.
func Unpack(ctx context.Context, dir, into string) error {
	root, err := os.OpenRoot(into)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	return each(ctx, dir, func(h *tar.Header, content io.Reader) error {
		switch h.Typeflag {
		case tar.TypeDir:
			return root.Mkdir(h.Name, 0o755)
		case tar.TypeSymlink:
			return root.Symlink(h.Linkname, h.Name)
		case tar.TypeLink:
			return root.Link(h.Linkname, h.Name)
		}
		f, err := root.OpenFile(h.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fs.FileMode(h.Mode).Perm())
		if err != nil {
			return err
		}
		_, err = io.Copy(f, content)
		return errors.Join(err, f.Close(), root.Chtimes(h.Name, h.ModTime, h.ModTime)) // Python's bytecode goes by the time
	})
}

// Export writes the image stored in dir as an archive. If extra is not empty, that folder is added at the path at.
func Export(ctx context.Context, w io.Writer, dir, extra, at string) error {
	archive := tar.NewWriter(w)
	add := func(h *tar.Header, content io.Reader) error {
		if err := archive.WriteHeader(h); err != nil {
			return err
		}
		_, err := io.Copy(archive, content)
		return err
	}
	err := each(ctx, dir, add)
	if err == nil && extra != "" {
		err = filepath.WalkDir(extra, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			return exportFile(path, at[1:]+filepath.ToSlash(strings.TrimPrefix(path, extra)), entry, add)
		})
	}
	if err != nil {
		return err
	}
	return archive.Close()
}

func exportFile(path, name string, entry fs.DirEntry, add func(*tar.Header, io.Reader) error) error {
	info, err := entry.Info()
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return add(&tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: 0o755}, strings.NewReader(""))
	case info.Mode().Type() == fs.ModeSymlink:
		target, err := os.Readlink(path)
		link := &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}
		return errors.Join(err, add(link, strings.NewReader("")))
	case !info.Mode().IsRegular():
		return nil
	}
	if target := standsFor(path); target != "" {
		return add(&tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target, Mode: 0o777}, strings.NewReader(""))
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	mode := modeOf(info.Mode()&0o100 != 0 || runtime.GOOS == "windows") // which has no such bit
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: info.Size(), ModTime: info.ModTime()}
	return add(header, f)
}
