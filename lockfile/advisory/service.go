package advisory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

const (
	batchSize      = 250 // the API takes 1,000, but answers several smaller batches sooner
	maxPages       = 50
	maxMentions    = 10_000 // of advisories, for one package
	maxRecords     = 5_000  // that one check fetches
	batchesAtOnce  = 4
	recordsAtOnce  = 16
	maxAnswerBytes = 16 << 20
)

var errMisaligned = errors.New("answered for one package with the advisory of another")

type query struct {
	Package   packageName `json:"package"`
	Version   string      `json:"version"`
	PageToken string      `json:"page_token,omitempty"`
}

// A mention is all that querybatch tells of a record.
type mention struct {
	ID       string `json:"id"`
	Modified string `json:"modified"`
}

type answer struct {
	Mentions      []mention `json:"vulns"`
	NextPageToken string    `json:"next_page_token"`
	Error         any       `json:"error"`
}

// A lookup is what the service has said about one package so far.
type lookup struct {
	query    query
	mentions []mention
	done     bool
}

func (s Source) checkService(ctx context.Context, packages []Package, result *Result) error {
	c, err := newClient(s.Location)
	if err != nil {
		return err
	}
	result.Source = c.base.Host
	if len(packages) == 0 {
		return nil
	}
	lookups := make([]*lookup, len(packages))
	for i, p := range packages {
		name := packageName{p.Ecosystem, p.Ecosystem.normalName(p.Name)}
		lookups[i] = &lookup{query: query{Package: name, Version: publicVersion(p.Version)}}
	}
	err = c.lookUpAll(ctx, lookups)
	cache := recordCache("")
	if s.CacheDir != "" {
		cache = recordCache(filepath.Join(CacheFolder(s.CacheDir), s.Key()))
	}
	records := c.records(ctx, cache, lookups)
	for i, p := range packages {
		var found []*record
		for _, m := range lookups[i].mentions {
			switch r := records[m.ID]; {
			case r.isWithdrawn():
			case r.isAboutOthers(p):
				err = errMisaligned
			default:
				found = append(found, r)
			}
		}
		result.add(p, found)
		result.checked[p] = lookups[i].done
	}
	if errors.Is(err, errMisaligned) {
		clear(result.checked) // no other answer is known to be in its place
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return problem.New("the OSV service at %s %w", c.base.Host, err).
			Hint("try again, or set %s to another OSV API or to a downloaded copy of its records", Variable)
	}
	return nil
}

// isAboutOthers reports whether a record names packages, but not p.
func (r *record) isAboutOthers(p Package) bool {
	name := p.Ecosystem.normalName(p.Name)
	return !r.incomplete && len(r.Affected) > 0 && !slices.ContainsFunc(r.Affected, func(a affected) bool {
		return a.Package.Name == "*" || strings.EqualFold(p.Ecosystem.normalName(a.Package.Name), name)
	})
}

// lookUpAll asks about every package. The first failure ends the rest.
func (c *client) lookUpAll(ctx context.Context, lookups []*lookup) error {
	// The service is silent while it works on a large batch. A query for one package shows that it is there.
	probe := []query{lookups[0].query}
	ctx, stop := watch(ctx, func(ctx context.Context) error {
		_, err := c.queryBatch(ctx, probe)
		return err
	})
	defer stop()
	group, batchCtx := errgroup.WithContext(ctx)
	group.SetLimit(batchesAtOnce)
	for batch := range slices.Chunk(lookups, batchSize) {
		group.Go(func() error { return c.lookUp(batchCtx, slices.Clone(batch)) })
	}
	err := group.Wait()
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// lookUp asks about a batch, and then again about each package that has another page.
func (c *client) lookUp(ctx context.Context, open []*lookup) error {
	for range maxPages {
		queries := make([]query, len(open))
		for i, l := range open {
			queries[i] = l.query
		}
		answers, err := c.queryBatch(ctx, queries)
		if err != nil {
			return err
		}
		for i, l := range open {
			l.mentions = append(l.mentions, answers[i].Mentions...)
			if len(l.mentions) > maxMentions {
				l.mentions = l.mentions[:maxMentions]
				return errors.New("names too many advisories for one package")
			}
			l.query.PageToken = answers[i].NextPageToken
			l.done = l.query.PageToken == ""
		}
		open = slices.DeleteFunc(open, func(l *lookup) bool { return l.done })
		if len(open) == 0 {
			return nil
		}
	}
	return errors.New("gives pages without end")
}

// queryBatch returns an answer for each query. Only their order says which is for which.
func (c *client) queryBatch(ctx context.Context, queries []query) ([]*answer, error) {
	var reply struct {
		Results []*answer `json:"results"`
	}
	err := c.call(ctx, "v1/querybatch", map[string][]query{"queries": queries}, &reply)
	if err != nil {
		return nil, err
	}
	if len(reply.Results) != len(queries) {
		return nil, fmt.Errorf("gave %d answers to %d queries", len(reply.Results), len(queries))
	}
	for _, a := range reply.Results {
		if a == nil || a.Error != nil || slices.ContainsFunc(a.Mentions, func(m mention) bool { return !isID(m.ID) }) {
			return nil, errNotOSV
		}
	}
	return reply.Results, nil
}

// records returns a record for each id that was mentioned, which is incomplete if the service did not give it.
func (c *client) records(ctx context.Context, cache recordCache, lookups []*lookup) map[string]*record {
	modified := map[string]string{}
	for _, l := range lookups {
		for _, m := range l.mentions {
			modified[m.ID] = m.Modified
		}
	}
	ctx, stop := watch(ctx, nil)
	defer stop()
	var mu sync.Mutex
	records := map[string]*record{}
	var group errgroup.Group
	group.SetLimit(recordsAtOnce)
	for i, id := range slices.Sorted(maps.Keys(modified)) {
		group.Go(func() error {
			r := &record{ID: id, incomplete: true}
			if i < maxRecords {
				r = c.record(ctx, cache, mention{id, modified[id]})
			}
			mu.Lock()
			defer mu.Unlock()
			records[id] = r
			return nil
		})
	}
	_ = group.Wait() // none fails
	return records
}

func (c *client) record(ctx context.Context, cache recordCache, m mention) *record {
	kept := cache.load(m.ID)
	if m.Modified != "" && kept.Modified == m.Modified {
		return kept
	}
	r := &record{}
	if err := c.call(ctx, "v1/vulns/"+m.ID, nil, r); err != nil || r.ID != m.ID {
		// An older record is better than none, except that the service still lists this one.
		kept.incomplete, kept.Withdrawn = true, ""
		return kept
	}
	r.Details = oneLine(r.Details)
	// The API gives the time with fewer digits in a mention. A record that is older than that is not kept as current.
	if parseTime(m.Modified).Unix() <= parseTime(r.Modified).Unix() {
		r.Modified = m.Modified
	}
	cache.save(r)
	return r
}

// A recordCache is the folder with one service's records, or "" for none.
type recordCache string

func (dir recordCache) path(id string) string {
	return filepath.Join(string(dir), store.Name(id)+".json")
}

// load returns a record with nothing but the id if none is kept.
func (dir recordCache) load(id string) *record {
	if dir != "" {
		r := &record{}
		data, err := localfs.ReadFile(dir.path(id))
		if err == nil && decodeJSON(data, r) == nil && r.ID == id {
			return r
		}
	}
	return &record{ID: id}
}

func (dir recordCache) save(r *record) {
	if dir != "" {
		_ = store.WriteJSON(dir.path(r.ID), r) // the next check fetches it again
	}
}
