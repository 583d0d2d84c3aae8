package lockfile

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"reflect"
	"runtime/debug"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// LoadCached is like [Load], and its File gives the same answers. It keeps in the folder dir what it has
// checked, so that the captured section of a large lockfile is parsed only once. Whoever can write dir can change those
// answers.
//
// What is kept holds only for these bytes of the lockfile, in this place, for this build of the program.
// Anything else in dir is replaced, and if dir can't be written, the lockfile is parsed each time.
func LoadCached(path, dir string) (*File, error) {
	src, err := readSource(path)
	c := openCache(dir, src)
	if err != nil || c == nil {
		return load(src, err)
	}
	if _, ok := c.read(settingsOnlyName); ok {
		if f := parseSettingsOnly(src); f != nil {
			f.cache = c
			return f, nil
		}
	}
	f, err := load(src, nil)
	if err != nil {
		return nil, err
	}
	// A string can look like the divider, so the text is cut there only if that gives what the whole text gave.
	settings := parseSettingsOnly(src)
	tables := func(f *File) []any { return []any{f.servers, f.agents, f.policy, f.audit, f.minAge} }
	if settings != nil && reflect.DeepEqual(tables(f), tables(settings)) {
		c.write(settingsOnlyName, nil)
	}
	f.cache = c
	return f, nil
}

// parseSettingsOnly parses the start of a text that is known to load, and leaves the rest until it is asked for.
func parseSettingsOnly(src source) *File {
	f, err := src.settingsSection().parse(refuseStrays)
	if err != nil {
		return nil
	}
	f.setSource(src)
	f.locked = sync.OnceValue(func() map[string]any {
		values, _ := src.decode()
		return newTable(values).table("locked").values
	})
	return f
}

// settingsOnlyName marks a text whose settings section can be parsed alone. No server can have this name.
const settingsOnlyName = "_upper"

// A cache is one lockfile's folder, with a file for each server. A file is a key, a body and the checksum of both.
// It has no version, since the key names the build that wrote it. A nil cache holds nothing.
type cache struct {
	dir     string
	version string // of the lockfile and of all else that an entry depends on

	summaries sync.Map // of *checked without the entry, by the server's name
}

func openCache(dir string, src source) *cache {
	program, _ := os.Executable() // if that fails, so does programAtStart
	info, err := programAtStart()
	if err != nil || src.text == "" {
		return nil
	}
	h := sha256.New()
	fmt.Fprintf(h, "%q %d %d %q\n", program, info.Size(), info.ModTime().UnixNano(), capturedPlaces(src.root))
	if build, ok := debug.ReadBuildInfo(); ok { // some installers give every file the same time
		fmt.Fprintf(h, "%q %q %q\n", build.Main.Version, build.Main.Sum, build.Settings)
	}
	var buffer [16 << 10]byte // converting the text at once would copy it all
	for rest := src.text; rest != ""; {
		n := copy(buffer[:], rest)
		h.Write(buffer[:n])
		rest = rest[n:]
	}
	place := sha256.Sum256([]byte(filepath.Join(src.root, filepath.Base(src.path))))
	dir = filepath.Join(dir, hex.EncodeToString(place[:16]))
	return &cache{dir: dir, version: string(h.Sum(nil))}
}

// programAtStart is kept, since after an upgrade the path leads to another file than the one that runs.
var programAtStart = sync.OnceValues(func() (os.FileInfo, error) {
	program, _ := os.Executable()
	return localfs.Stat(program)
})

// key holds the name too, since some file systems ignore case.
func (c *cache) key(name string) string { return c.version + name + "\n" }

func (c *cache) read(name string) (body []byte, ok bool) {
	data, _ := localfs.ReadFile(filepath.Join(c.dir, name))
	start, end := len(c.key(name)), len(data)-crc32.Size
	if end < start || string(data[:start]) != c.key(name) {
		return nil, false
	}
	if crc32.ChecksumIEEE(data[:end]) != binary.BigEndian.Uint32(data[end:]) {
		return nil, false
	}
	return data[start:end], true
}

// write needs no lock and no rename: a file that is torn or mixed fails its checksum.
func (c *cache) write(name string, body []byte) {
	if os.MkdirAll(c.dir, 0o700) == nil {
		data := append([]byte(c.key(name)), body...)
		_ = os.WriteFile(filepath.Join(c.dir, name), binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)), 0o600)
	}
}

// get returns what was checked of a server's captured section, or nil. Its entry is the caller's own.
func (c *cache) get(name string, withEntry bool) *checked {
	if c == nil {
		return nil
	}
	if summary, ok := c.summaries.Load(name); ok && !withEntry {
		return summary.(*checked)
	}
	body, _ := c.read(name) // unpacking nothing fails
	p, got := packer{data: body, reading: true}, &checked{definitions: &Definitions{}}
	p.checked(got)
	if p.failed {
		return nil
	}
	c.remember(name, got)
	return got
}

func (c *cache) put(name string, got *checked) {
	var p packer
	p.checked(got)
	c.write(name, p.data)
	c.remember(name, got)
}

func (c *cache) remember(name string, got *checked) {
	c.summaries.Store(name, &checked{digest: got.digest, codeDigest: got.codeDigest, aliases: got.aliases})
}
