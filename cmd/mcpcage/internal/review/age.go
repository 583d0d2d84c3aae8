package review

import (
	"fmt"

	"github.com/mcpcage/mcpcage/lockfile"
)

// ageNotes says how the minimum age of releases differs from the base's.
func (b base) ageNotes(lock *lockfile.File) []string {
	switch was, now := b.lock.MinAge(), lock.MinAge(); {
	case now < was:
		return []string{fmt.Sprintf("WARNING: [updates] min_age was lowered from %s to %s, so younger releases get pinned",
			was, now)}
	case now > was:
		return []string{fmt.Sprintf("[updates] min_age was raised from %s to %s", was, now)}
	}
	return nil
}
