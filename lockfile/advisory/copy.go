package advisory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/mcpcage/mcpcage/render/problem"
)

// coverage is what a copy holds for one ecosystem.
type coverage struct {
	newest                   int64 // in Unix seconds
	malware, vulnerabilities bool
}

func (s Source) checkCopy(ctx context.Context, packages []Package, result *Result) error {
	result.Source = "a local copy"
	if len(packages) == 0 {
		return nil
	}
	root, err := filepath.Abs(s.Location)
	if err != nil {
		return err
	}
	files, err := listCopy(ctx, root)
	defer files.close()
	if errors.Is(err, errNoCopy) {
		return problem.New("%s names %s, which %w", Variable, s.Location, err).Hint(hintValues)
	}
	indexPath := ""
	if s.CacheDir != "" {
		indexPath = filepath.Join(CacheFolder(s.CacheDir), s.Key()+".index")
	}
	// What can be read of a damaged copy still counts, so that the malware in it is refused.
	rows, indexErr := indexFiles(ctx, files.all, indexPath)
	records, readErr := readRecords(ctx, files.all, rows, packages)
	matchErr := matchAll(packages, records, result)
	for _, damage := range []error{ctx.Err(), err, indexErr, readErr} {
		if damage != nil {
			clear(result.checked)
			if ctx.Err() != nil {
				return damage
			}
			return problem.New("the local copy of OSV is damaged: %w", damage).Hint("download it again")
		}
	}
	if err := result.noteCoverage(packages, rows); err != nil {
		return err
	}
	return matchErr
}

// readRecords returns the records that name any of the packages, by the hash of the name.
func readRecords(ctx context.Context, files []file, rows [][]row, packages []Package) (map[uint64][]*record, error) {
	wanted := map[uint64]bool{}
	for _, p := range packages {
		wanted[hashName(p.Ecosystem, p.Name)] = true
	}
	var needed []int
	for i := range files {
		if slices.ContainsFunc(rows[i], func(r row) bool { return wanted[r.name] }) {
			needed = append(needed, i)
		}
	}
	read := make([]*record, len(needed))
	err := inParallel(ctx, len(needed), func(rd *reader, i int) error {
		r := &record{}
		if err := rd.decode(files[needed[i]], r); err != nil {
			return err
		}
		read[i] = r
		return nil
	})
	// A copy may have a record twice, as from an old download and a new one.
	newest := map[string]int{}
	for i, r := range read {
		if r == nil {
			continue
		}
		j, isTwice := newest[r.ID]
		if !isTwice || parseTime(r.Modified).After(parseTime(read[j].Modified)) {
			newest[r.ID] = i
		}
	}
	byName := map[uint64][]*record{}
	for _, i := range slices.Sorted(maps.Values(newest)) {
		for _, row := range rows[needed[i]] {
			if wanted[row.name] && !read[i].isWithdrawn() {
				byName[row.name] = append(byName[row.name], read[i])
			}
		}
	}
	return byName, err
}

// matchAll fills the result. Its error is about the first package that a record could not be matched with.
func matchAll(packages []Package, records map[uint64][]*record, result *Result) (err error) {
	for _, p := range packages {
		var found []*record
		result.checked[p] = true
		for _, r := range records[hashName(p.Ecosystem, p.Name)] {
			switch r.affects(p) {
			case isAffected:
				found = append(found, r)
			case undecided:
				result.checked[p] = false
				if err == nil {
					err = fmt.Errorf("the version of %s %s can't be compared with those in %s", p.Name, p.Version, r.ID)
				}
			}
		}
		result.add(p, found)
	}
	return err
}

// noteCoverage says how old the copy is, and takes back the check of an ecosystem that the copy is not for.
func (r *Result) noteCoverage(packages []Package, rows [][]row) error {
	var missing []Ecosystem
	for _, e := range []Ecosystem{NPM, PyPI} {
		if !slices.ContainsFunc(packages, func(p Package) bool { return p.Ecosystem == e }) {
			continue
		}
		c := coverageOf(e, rows)
		switch {
		case !c.malware && !c.vulnerabilities:
			missing = append(missing, e)
			maps.DeleteFunc(r.checked, func(p Package, _ bool) bool { return p.Ecosystem == e })
			continue
		case !c.malware:
			r.Notes = append(r.Notes, fmt.Sprintf("the local copy has no records of malware for %s", e))
		case !c.vulnerabilities:
			r.Notes = append(r.Notes, fmt.Sprintf("the local copy has only records of malware for %s", e))
		}
		if newest := time.Unix(c.newest, 0).UTC(); c.newest > 0 && (r.Updated.IsZero() || newest.Before(r.Updated)) {
			r.Updated = newest
		}
	}
	if len(missing) == 0 {
		return nil
	}
	names := string(missing[0])
	if len(missing) > 1 {
		names += " or " + string(missing[1])
	}
	return problem.New("the local copy of OSV has no records for %s", names).
		Hint("put OSV's %s/all.zip in the folder that %s names", missing[0], Variable)
}

func coverageOf(e Ecosystem, rows [][]row) (c coverage) {
	tomorrow := time.Now().Add(24 * time.Hour).Unix()
	for _, ofFile := range rows {
		if len(ofFile) == 0 || ofFile[0].flags&flagOf(e) == 0 {
			continue
		}
		r := ofFile[0]
		if int64(r.modified) < tomorrow {
			c.newest = max(c.newest, int64(r.modified))
		}
		c.malware = c.malware || r.flags&flagMalware != 0
		c.vulnerabilities = c.vulnerabilities || r.flags&flagMalware == 0
	}
	return c
}

// inParallel calls do for each number below n, also after a failure, and returns the failure of the lowest.
func inParallel(ctx context.Context, n int, do func(*reader, int) error) error {
	const stride = 64 // neighbours in a zip file are read together
	failures := make([]error, (n+stride-1)/stride)
	var next atomic.Int64
	var group errgroup.Group
	for range runtime.GOMAXPROCS(0) {
		group.Go(func() error {
			rd := &reader{}
			for ctx.Err() == nil {
				part := int(next.Add(1)) - 1
				if part >= len(failures) {
					break
				}
				for i := part * stride; i < min(n, (part+1)*stride); i++ {
					if err := do(rd, i); failures[part] == nil {
						failures[part] = err
					}
				}
			}
			return ctx.Err()
		})
	}
	return cmp.Or(group.Wait(), cmp.Or(failures...))
}
