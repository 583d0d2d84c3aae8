package install

import (
	"context"
	"sync"
)

var sharedCatalog struct {
	sync.Mutex
	*Catalog
	users int
}

// SharedCatalog returns the one catalog of all the work that is under way in this process, so that servers that are
// pinned together start npm once. It is closed after the last release, since a proxy may go on for hours.
func SharedCatalog() (c *Catalog, release func()) {
	s := &sharedCatalog
	s.Lock()
	defer s.Unlock()
	if s.users++; s.users == 1 {
		s.Catalog = NewCatalog(context.Background())
	}
	return s.Catalog, sync.OnceFunc(func() {
		s.Lock()
		defer s.Unlock()
		if s.users--; s.users == 0 {
			s.Close()
		}
	})
}
