package supervisor

import "golang.org/x/sys/unix"

// watchAccess takes a call that asks what may be done with a file. A program that hears that it can't write in a grant
// doesn't try, so the question is the only sign of what it lacks.
func (s *Supervisor) watchAccess(c *call, r reference, mode uint32) error {
	name := s.watchedPath(c, r)
	s.noteLookup(c, name)
	if mode&unix.W_OK != 0 && name != "" {
		s.noteUnwritable(c, name)
	}
	return errHarmless
}

// noteUnwritable finds a block if a path is in a grant that is only for reading.
func (s *Supervisor) noteUnwritable(c *call, name string) {
	if a := s.areaOf(name); a != nil && a.Source != "" && !a.Writable && !s.lacks(name) {
		c.block = Block{Kind: Unwritable, Name: a.Source + name[len(a.Path):], OnlyAsked: true}
	}
}
