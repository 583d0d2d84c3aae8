// Package vetting checks pinned packages for one command, and remembers known malware for all later ones.
//
// A [Checker] asks its source about each package once, in the background, so that several servers share a look-up and
// a download can go on meanwhile. Whatever malware it hears of goes into one file in the state folder. A proxy makes no
// look-up, and only reads that file.
package vetting

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
)

// A Checker holds the look-ups of one command. Goroutines may share it.
type Checker struct {
	Source   advisory.Source
	StateDir string
	// FromClient says that a client's config, which may be a project's, has set the environment. Then nothing is
	// forgotten, and only the public service is learnt from.
	FromClient bool

	mu      sync.Mutex
	asked   map[advisory.Package]*lookup
	turn    chan struct{} // closed once the latest Start has claimed its packages
	outage  error         // why a service answered nothing, which spares later look-ups the wait
	failure error
	notes   []string
}

// A lookup is one call of the source. Its other fields are set once done is closed.
type lookup struct {
	done   chan struct{}
	result *advisory.Result
	err    error
}

// A Selection is the packages that a look-up is about.
type Selection struct {
	Public []advisory.Package
	// Private packages are not sent, and what was learnt of public packages with their names is forgotten.
	Private []advisory.Package
}

// Start looks up the packages that no earlier look-up covers. It returns at once, since choose may be slow too.
// The look-up has its own time limits, and outlives ctx because others may be waiting for it.
func (c *Checker) Start(ctx context.Context, choose func(context.Context) Selection) (wait func() error) {
	claimed, finished := make(chan struct{}), make(chan struct{})
	c.mu.Lock()
	earlier := c.turn
	c.turn = claimed
	c.mu.Unlock()
	go func() {
		defer close(finished)
		ctx := context.WithoutCancel(ctx)
		chosen := choose(ctx)
		if earlier != nil { // which may be the one look-up for all servers
			<-earlier
		}
		own := &lookup{done: make(chan struct{})}
		fresh, others := c.claim(own, chosen.Public)
		close(claimed)
		c.run(ctx, own, Selection{fresh, chosen.Private})
		for other := range others {
			<-other.done
		}
	}()
	return func() error {
		select {
		case <-finished:
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// claim gives own the packages that nobody has asked about, and returns the look-ups that have the rest.
func (c *Checker) claim(own *lookup, packages []advisory.Package) (fresh []advisory.Package, others map[*lookup]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.asked == nil {
		c.asked = map[advisory.Package]*lookup{}
	}
	others = map[*lookup]bool{}
	for _, p := range packages {
		if c.asked[p] == nil {
			c.asked[p], fresh = own, append(fresh, p)
		}
		others[c.asked[p]] = true
	}
	return fresh, others
}

func (c *Checker) run(ctx context.Context, l *lookup, chosen Selection) {
	defer close(l.done)
	c.mu.Lock()
	l.result, l.err = &advisory.Result{}, c.outage
	c.mu.Unlock()
	if l.err == nil && len(chosen.Public) > 0 {
		l.result, l.err = c.Source.Check(ctx, chosen.Public)
	}
	unsaved := c.learn(ctx, chosen, l.result)

	c.mu.Lock()
	defer c.mu.Unlock()
	if l.err != nil && !c.Source.IsLocal() && !slices.ContainsFunc(chosen.Public, l.result.Checked) {
		c.outage = l.err
	}
	if !errors.Is(l.err, advisory.ErrOff) {
		c.failure = cmp.Or(c.failure, l.err)
	}
	notes := slices.Clone(l.result.Notes)
	if age := l.result.Age(time.Now()); age != "" {
		notes = append(notes, age)
	}
	if unsaved != nil {
		notes = append(notes, "proxies won't know the result of this check, because "+unsaved.Error())
	}
	c.notes = slices.Compact(slices.Sorted(slices.Values(append(c.notes, notes...))))
}

// A Verdict is what a look-up has said about one package.
type Verdict struct {
	Advisories []advisory.Advisory
	// Err says why those may not be all.
	Err error
}

// Verdict reports false unless a look-up of p has ended.
func (c *Checker) Verdict(p advisory.Package) (Verdict, bool) {
	c.mu.Lock()
	l := c.asked[p]
	c.mu.Unlock()
	if l == nil {
		return Verdict{}, false
	}
	select {
	case <-l.done:
	default:
		return Verdict{}, false
	}
	v := Verdict{Advisories: l.result.Found[p]}
	isIncomplete := func(a advisory.Advisory) bool { return a.Incomplete }
	if !l.result.Checked(p) || slices.ContainsFunc(v.Advisories, isIncomplete) {
		v.Err = cmp.Or(l.err, errors.New("the source's answer was incomplete"))
	}
	return v, true
}

// Failure returns why the first look-up failed that did, other than by the user's choice.
func (c *Checker) Failure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.failure
}

// Notes say what has weakened the checks so far.
func (c *Checker) Notes() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.notes)
}
