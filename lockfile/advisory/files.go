package advisory

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/djherbis/times"
	"go.yaml.in/yaml/v3"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// settleTime is the coarsest clock of a file system. A file that changed within it may change again and look the same.
var settleTime = 2 * time.Second

const entriesAtOnce = 1024

var (
	errNoCopy    = errors.New("does not exist")
	errNotRecord = errors.New("it is not an OSV record")
)

// A file may hold a record. It lies in a folder or in a zip file.
type file struct {
	path   string    // of the file, or of the zip file
	member *zip.File // nil for a file in a folder
	// stamp changes with the content. It is 0 if that can't be promised.
	stamp uint64
}

func (f file) name() string {
	if f.member != nil {
		return path.Base(f.member.Name)
	}
	return filepath.Base(f.path)
}

func (f file) failure(err error) error {
	place := f.path
	if f.member != nil {
		place = fmt.Sprintf("%s in %s", problem.Shorten(f.member.Name, maxSummaryBytes, "..."), f.path)
	}
	if ofPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = ofPath.Err
	}
	return fmt.Errorf("%s: %s", place, oneLine(err.Error()))
}

// A listing has the files of a copy, and keeps its zip files open.
type listing struct {
	all []file

	mu      sync.Mutex
	open    []*os.File
	linked  map[string]bool // the folders that links have led to
	failure error
	walkers sync.WaitGroup
	idle    chan struct{} // has room for each further walker that may start
}

// listCopy finds the files at or below root. After an error, the listing has those that could be found.
func listCopy(ctx context.Context, root string) (*listing, error) {
	l := &listing{linked: map[string]bool{}, idle: make(chan struct{}, 8)}
	info, err := localfs.Stat(root)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, errNoCopy
	case err != nil:
		return l, err
	case info.IsDir():
		l.follow(ctx, root)
		l.walkers.Wait()
	case isRecordName(root):
		l.add([]file{looseFile(root, info)}, nil)
	case info.Mode().IsRegular():
		l.addZip(root) // whatever its name
	}
	return l, l.failure
}

func (l *listing) close() {
	for _, f := range l.open {
		f.Close()
	}
}

func (l *listing) add(files []file, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.all = append(l.all, files...)
	if l.failure == nil {
		l.failure = err
	}
}

// follow walks the folder that a link leads to, unless another link has led there.
func (l *listing) follow(ctx context.Context, link string) {
	dir, err := localfs.EvalSymlinks(link)
	if err != nil {
		dir = link // Windows can't resolve some drives
	}
	l.mu.Lock()
	isNew := !l.linked[dir]
	l.linked[dir] = true
	l.mu.Unlock()
	if isNew {
		l.walk(ctx, dir)
	}
}

// walk shares out its work, since a repository has a folder for each package, and an unpacked zip file one for all.
func (l *listing) walk(ctx context.Context, dir string) {
	folder, err := localfs.Open(dir)
	if err != nil {
		l.add(nil, err)
		return
	}
	defer folder.Close()
	for ctx.Err() == nil {
		entries, err := folder.ReadDir(entriesAtOnce)
		l.soon(func() { l.visitAll(ctx, dir, entries) })
		if err != nil {
			if !errors.Is(err, io.EOF) {
				l.add(nil, err)
			}
			return
		}
	}
}

// soon hands work to another walker if there is room for one.
func (l *listing) soon(work func()) {
	select {
	case l.idle <- struct{}{}:
		l.walkers.Go(func() {
			work()
			<-l.idle
		})
	default:
		work()
	}
}

func (l *listing) visitAll(ctx context.Context, dir string, entries []fs.DirEntry) {
	var files []file
	for _, entry := range entries {
		name := entry.Name()
		full := filepath.Join(dir, name)
		switch {
		case isIgnored(name):
		case entry.IsDir():
			l.soon(func() { l.walk(ctx, full) })
		case isRecordName(name) || isZipName(name) || !entry.Type().IsRegular():
			files = append(files, l.visit(ctx, full)...)
		}
	}
	l.add(files, nil)
}

// visit takes a file, a zip file or a link, and returns the first kind.
func (l *listing) visit(ctx context.Context, path string) []file {
	info, err := localfs.Stat(path)
	switch {
	case err != nil:
		l.add(nil, err)
	case info.IsDir():
		l.follow(ctx, path)
	case !info.Mode().IsRegular():
	case isZipName(path):
		l.addZip(path)
	case isRecordName(path):
		return []file{looseFile(path, info)}
	}
	return nil
}

// looseFile stamps a file as git does. Unlike the time of modification, that of the last change can't be set back.
func looseFile(path string, info fs.FileInfo) file {
	changed := info.ModTime()
	if t := times.Get(info); t.HasChangeTime() {
		changed = t.ChangeTime()
	}
	if time.Since(changed) < settleTime {
		return file{path: path}
	}
	return file{path: path, stamp: hash(path, info.Size(), info.ModTime().UnixNano(), changed.UnixNano())}
}

func (l *listing) addZip(path string) {
	files, err := l.readZip(path)
	if err != nil {
		err = file{path: path}.failure(err)
	}
	l.add(files, err)
}

// readZip stamps each member with its checksum, so a new download is indexed only where it differs from the last.
func (l *listing) readZip(path string) ([]file, error) {
	f, err := localfs.Open(path)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	l.open = append(l.open, f)
	l.mu.Unlock()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := zip.NewReader(f, info.Size())
	if err != nil {
		return nil, err
	}
	files := make([]file, 0, len(archive.File))
	for _, member := range archive.File {
		if isRecordName(member.Name) && !hasIgnoredPart(member.Name) {
			stamp := hash(member.Name, int64(member.UncompressedSize64), int64(member.CRC32))
			files = append(files, file{path, member, stamp})
		}
	}
	return files, nil
}

// isIgnored knows what lies beside the records in a repository, a file system or an archive from a Mac. OpenSSF's
// repository of malware also keeps reports that it has not accepted, as MAL-0000-*. They have no id.
func isIgnored(name string) bool {
	return strings.HasPrefix(name, ".") && name != "." || name == "lost+found" || name == "__MACOSX" ||
		strings.HasPrefix(name, "MAL-0000-")
}

func hasIgnoredPart(name string) bool {
	for part := range strings.SplitSeq(name, "/") {
		if isIgnored(part) {
			return true
		}
	}
	return false
}

func hasExtension(name string, extensions ...string) bool {
	return slices.Contains(extensions, strings.ToLower(filepath.Ext(name)))
}

func isZipName(name string) bool    { return hasExtension(name, ".zip") }
func isRecordName(name string) bool { return hasExtension(name, ".json", ".yaml", ".yml") }

// isNamedLikeRecord reports whether a file's name starts as an id does, with capitals and a hyphen.
func (f file) isNamedLikeRecord() bool {
	prefix, _, found := strings.Cut(f.name(), "-")
	return found && len(prefix) > 1 && strings.Trim(prefix, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") == ""
}

// A reader reads one file after another, into the same memory.
type reader struct{ data bytes.Buffer }

func (rd *reader) read(f file) (err error) {
	var content io.ReadCloser
	if f.member != nil {
		content, err = f.member.Open()
	} else {
		content, err = localfs.Open(f.path)
	}
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	rd.data.Reset()
	_, err = rd.data.ReadFrom(io.LimitReader(content, maxRecordBytes+1))
	if err == nil && rd.data.Len() > maxRecordBytes {
		return errors.New("it is too large")
	}
	return err
}

// parse decodes what was read last.
func (rd *reader) parse(f file, into any) error {
	data := bytes.TrimPrefix(rd.data.Bytes(), []byte("\ufeff"))
	if hasExtension(f.name(), ".json") {
		return decodeJSON(data, into)
	}
	return yaml.Unmarshal(data, into)
}

// decode reads a file that the index says is a record.
func (rd *reader) decode(f file, r *record) error {
	err := rd.read(f)
	if err == nil && (rd.parse(f, r) != nil || !isID(r.ID)) {
		err = errNotRecord
	}
	if err != nil {
		return f.failure(err)
	}
	return nil
}
