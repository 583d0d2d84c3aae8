package render

import "strings"

// ReleaseAge says what the minimum age of releases did when a server's packages were resolved.
type ReleaseAge struct {
	Min string `json:"min_age"`
	// Notes name the releases that were passed over, and the young ones that were taken.
	Notes []string `json:"notes,omitempty"`
	// NotChecked says why the age of some packages is not known.
	NotChecked string `json:"not_checked,omitempty"`
}

// Lines returns the notes, of which nil has none.
func (a *ReleaseAge) Lines() []string {
	if a == nil {
		return nil
	}
	return a.Notes
}

// AgesNotChecked has one line for all servers. It names them unless it holds for each that was resolved.
func AgesNotChecked(servers []Server) []string {
	var names []string
	reason, subject := "", "release age"
	isForAll := true
	for _, s := range servers {
		if s.Age != nil && s.Age.NotChecked != "" {
			names, reason = append(names, s.Name), s.Age.NotChecked
		} else if s.Age != nil {
			isForAll = false
		}
	}
	if names == nil {
		return nil
	}
	if !isForAll {
		subject += " of " + strings.Join(names, ", ")
	}
	return []string{subject + " not checked: " + reason}
}
