package capture

import (
	"fmt"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const (
	maxItems  = 10_000
	maxPages  = 10_000
	maxBytes  = 32 << 20
	maxRounds = 10
)

// A listing reads every list, page by page. If the server announces a change
// meanwhile, it reads them all again, until two rounds agree.
type listing struct {
	lists []mcp.List // still to read
	items []lockfile.Item
	pages int
	bytes int
	first bool // the awaited page is its list's first

	rounds   int
	previous *lockfile.Definitions
	changed  bool // a change was announced after this round began
}

// Stale reports whether the server announced a change after the last listing began.
func (s *Session) Stale() bool { return s.changed }

// Grace is how long a server that has just started may take to list all that is expected of it. Some servers register
// items only once they have fetched something, and not all of them announce that.
const Grace = 3 * time.Second

// IsShort reports whether a listing has fewer items of some kind than are expected. It doesn't go by their names, which
// may hold paths of the cage.
func (s *Session) IsShort(live *lockfile.Definitions, except ...lockfile.Kind) bool {
	return s.locked != nil && slices.ContainsFunc(mcp.Lists, func(l mcp.List) bool {
		counts := l.Locked(s.view.Resources) && !slices.Contains(except, l.Kind)
		return counts && len(live.List(l.Kind)) < len(s.locked.List(l.Kind))
	})
}

// Expect replaces the locked definitions, and makes what was listed stale.
func (s *Session) Expect(locked *lockfile.Definitions) { s.locked, s.changed = locked, true }

// Recover forgets a listing that failed, and leaves what was listed before stale.
func (s *Session) Recover() { s.err, s.listing = nil, listing{changed: true} }

func (s *Session) noticeChange(method string) bool {
	concerns := slices.ContainsFunc(mcp.Lists, func(l mcp.List) bool {
		return l.ChangeNotice() == method && l.Locked(s.view.Resources)
	})
	s.changed = s.changed || concerns
	return concerns
}

// Relist reads the lists again. No listing may be under way.
func (s *Session) Relist() {
	s.rounds, s.previous = 0, nil
	s.beginRound()
}

func (s *Session) beginRound() {
	s.listing = listing{rounds: s.rounds + 1, previous: s.previous}
	for _, l := range mcp.Lists {
		// What is locked is asked for even if it is no longer declared.
		// So are tools when nothing is declared: hand-made servers forget to.
		expected := s.locked != nil && len(s.locked.List(l.Kind)) > 0
		undeclaredTools := l.Kind == lockfile.Tool && !slices.ContainsFunc(mcp.Lists, s.declares)
		if l.Locked(s.view.Resources) && (s.declares(l) || expected || undeclaredTools) {
			s.lists = append(s.lists, l)
		}
	}
	s.nextList()
}

func (s *Session) declares(l mcp.List) bool {
	return !mcp.Value(s.head.Capabilities).Members().Get(l.Capability).Absent()
}

func (s *Session) nextList() {
	if len(s.lists) > 0 {
		s.first = true
		s.await(s.lists[0].Method, nil)
		return
	}
	defs := s.head
	if err := defs.SetItems(s.items); err != nil {
		s.fail("listing", "two definitions share a name", err.Error())
		return
	}
	// Any time will do to tell that the listing has settled. Whoever compares it with mcp.lock knows the present.
	atAnyTime := defs.ListedDuring(time.Unix(0, 0), time.Unix(1<<33, 0))
	switch {
	case !s.changed || s.previous != nil && len(lockfile.Compare(s.previous, atAnyTime)) == 0:
		s.result, s.items, s.previous = &defs, nil, nil
	case s.rounds == maxRounds:
		s.fail("listing", fmt.Sprintf("the definitions changed %d times in a row", maxRounds), "")
	default:
		s.previous = &defs
		s.beginRound()
	}
}

func (s *Session) page(m *mcp.Message) {
	list := s.lists[0]
	var cursor mcp.Value
	switch {
	case m.Error == nil:
		cursor = s.readPage(list, m.Result)
		if s.err != nil {
			return
		}
	case m.Error.Code != mcp.CodeMethodNotFound || !s.first:
		s.failWith(list.Method, m.Error) // a failed list is never taken for an empty one
		return
	}
	if cursor == nil {
		s.lists = s.lists[1:]
		s.nextList()
		return
	}
	s.first = false
	s.await(list.Method, mcp.Object{}.With("cursor", cursor))
}

// readPage returns the cursor of the next page, or nil.
func (s *Session) readPage(list mcp.List, result mcp.Object) mcp.Value {
	refuse := func(problem, detail string) mcp.Value {
		s.fail(list.Method, problem, detail)
		return nil
	}
	if err := result.CheckCase(list.Member, "nextCursor", "resultType"); err != nil {
		return refuse(err.Error(), "")
	}
	if mcp.NeedsInput(result) {
		return refuse("the server asked for input, which mcp.lock doesn't allow", "")
	}
	// Servers written in Go send null for an empty list.
	page, cursor := result.Get(list.Member), result.Get("nextCursor")
	if page.Kind() != '[' && page.Kind() != 'n' || !cursor.Absent() && cursor.Kind() != '"' {
		return refuse("the server's answer is not a list of "+list.Member, "")
	}

	elements := page.Elements()
	s.pages++
	s.bytes += len(page) + len(cursor)
	switch {
	case len(s.items)+len(elements) > maxItems:
		return refuse(fmt.Sprintf("the server lists more than %d items", maxItems), "")
	case s.pages > maxPages:
		return refuse(fmt.Sprintf("the server lists more than %d pages", maxPages), "")
	case s.bytes > maxBytes:
		return refuse(fmt.Sprintf("the server lists more than %d MiB", maxBytes>>20), "")
	}
	for _, element := range elements {
		item, err := lockfile.ParseItem(list.Kind, element)
		if err != nil {
			return refuse("a definition is malformed or ambiguous", err.Error())
		}
		s.items = append(s.items, item)
	}
	if cursor.Absent() || string(cursor) == `""` {
		return nil
	}
	return cursor
}
