package host

import (
	"path/filepath"

	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox"
)

// PinningPath is the file that a run line holds while it pins a server. It stays until the server is removed, so it
// also tells which servers of the personal lock come from such lines.
func (m Machine) PinningPath(id string) string {
	return filepath.Join(filepath.Dir(m.PersonalLock()), "pinning", id)
}

// IsFromRunLine reports whether a run line pinned the server.
func (s *Server) IsFromRunLine() bool {
	isPersonal := s.lock.AbsPath() == sandbox.Resolve(s.machine.PersonalLock(), "/")
	return isPersonal && !store.IsMissing(s.machine.PinningPath(s.name))
}
