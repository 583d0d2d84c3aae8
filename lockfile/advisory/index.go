package advisory

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"hash/crc32"
	"hash/fnv"
	"math"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// The index of a copy says which packages each of its files is about, so that a check reads few of them. It is only a
// cache. Every check lists the copy, and reads each file whose stamp the index lacks.
//
// An index is indexHeader, then rows, then the CRC-32 of both. The rows of a file are together. A row is its four
// fields, little-endian. Change the header whenever the same file would get other rows.
const (
	indexHeader = "mcpcage osv index 1\n"
	rowBytes    = 8 + 8 + 4 + 4
)

// A row says that a file is about a package. A file that is about none has one row, with the name 0.
type row struct {
	stamp    uint64
	name     uint64 // from hashName
	modified uint32 // in Unix seconds
	flags    uint32
}

const (
	// A record has an ecosystem's flag only if it is about no other. Some records are about packages in several, so
	// PyPI's all.zip names a few npm packages, but is no copy of npm's records.
	flagNPM = 1 << iota
	flagPyPI
	flagMalware
)

func flagOf(e Ecosystem) uint32 {
	switch e {
	case NPM:
		return flagNPM
	case PyPI:
		return flagPyPI
	}
	return 0
}

// hash is never 0.
func hash(text string, numbers ...int64) uint64 {
	data := append(make([]byte, 0, 256), text...)
	for _, n := range numbers {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	h := fnv.New64a()
	h.Write(data)
	return max(h.Sum64(), 1)
}

func hashName(e Ecosystem, name string) uint64 { return hash(e.normalName(name), int64(flagOf(e))) }

// indexFiles returns the rows of each file, or none for one that is damaged. It updates the index at path, if any.
func indexFiles(ctx context.Context, files []file, path string) ([][]row, error) {
	known := loadIndex(path)
	rows := make([][]row, len(files))
	var unknown []int
	for i, f := range files {
		rows[i] = known[f.stamp]
		if rows[i] == nil {
			unknown = append(unknown, i)
		}
	}
	err := inParallel(ctx, len(unknown), func(rd *reader, i int) (err error) {
		rows[unknown[i]], err = rd.rows(files[unknown[i]])
		return err
	})
	isNews := func(i int) bool { return files[i].stamp != 0 && rows[i] != nil }
	if path != "" && slices.ContainsFunc(unknown, isNews) {
		saveIndex(path, rows)
	}
	return rows, err
}

// A heading is the part of a record that the index needs.
type heading struct {
	ID       string `json:"id"`
	Modified string `json:"modified"`
	Affected []struct {
		Package packageName `json:"package"`
	} `json:"affected"`
}

// rows reads a file. A repository has other JSON and YAML files too, so one that is no record is an error only if its
// name or its text says that it should be.
func (rd *reader) rows(f file) ([]row, error) {
	if err := rd.read(f); err != nil {
		return nil, f.failure(err)
	}
	var h heading
	err := rd.parse(f, &h)
	if err != nil || !isID(h.ID) {
		if f.isNamedLikeRecord() || err != nil && bytes.Contains(rd.data.Bytes(), []byte(`"affected"`)) {
			return nil, f.failure(errNotRecord)
		}
		return []row{{stamp: f.stamp}}, nil
	}
	base := row{stamp: f.stamp, modified: uint32(min(max(parseTime(h.Modified).Unix(), 0), math.MaxUint32))}
	var names []uint64
	if len(h.Affected) > 0 {
		base.flags = flagNPM | flagPyPI
	}
	for _, a := range h.Affected {
		flag := flagOf(a.Package.Ecosystem)
		base.flags &= flag
		if flag != 0 {
			names = append(names, hashName(a.Package.Ecosystem, a.Package.Name))
		}
	}
	if isMalwareID(h.ID) {
		base.flags |= flagMalware
	}
	slices.Sort(names)
	names = slices.Compact(names)
	rows := slices.Repeat([]row{base}, cmp.Or(len(names), 1))
	for i, name := range names {
		rows[i].name = name
	}
	return rows, nil
}

// loadIndex returns the rows by their stamp, or none if the index is missing or damaged.
func loadIndex(path string) map[uint64][]row {
	data, _ := localfs.ReadFile(path)
	end := len(data) - crc32.Size
	if end < len(indexHeader) || !bytes.HasPrefix(data, []byte(indexHeader)) || (end-len(indexHeader))%rowBytes != 0 ||
		crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	le := binary.LittleEndian
	rows := make([]row, 0, end/rowBytes)
	for b := range slices.Chunk(data[len(indexHeader):end], rowBytes) {
		rows = append(rows, row{le.Uint64(b), le.Uint64(b[8:]), le.Uint32(b[16:]), le.Uint32(b[20:])})
	}
	known := make(map[uint64][]row, len(rows))
	for len(rows) > 0 {
		n := 1
		for n < len(rows) && rows[n].stamp == rows[0].stamp {
			n++
		}
		known[rows[0].stamp], rows = rows[:n], rows[n:]
	}
	return known
}

func saveIndex(path string, rows [][]row) {
	le := binary.LittleEndian
	data := append(make([]byte, 0, len(rows)*rowBytes*9/8), indexHeader...)
	saved := make(map[uint64]bool, len(rows)) // two zip files may have the same member
	for _, ofFile := range rows {
		if len(ofFile) == 0 || ofFile[0].stamp == 0 || saved[ofFile[0].stamp] {
			continue
		}
		saved[ofFile[0].stamp] = true
		for _, r := range ofFile {
			data = le.AppendUint64(le.AppendUint64(data, r.stamp), r.name)
			data = le.AppendUint32(le.AppendUint32(data, r.modified), r.flags)
		}
	}
	_ = store.Write(path, le.AppendUint32(data, crc32.ChecksumIEEE(data))) // the next check reads the files again
}
