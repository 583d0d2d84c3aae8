package schema

import "slices"

// ToOpen returns the pointers that must be open for the arguments to have no undeclared key. Unlike [Schema.Check], it
// goes on after the first few.
func (s *Schema) ToOpen(arguments []byte) (pointers []string) {
	const maxRounds = 6
	defer func(locked [][]string) { s.open = locked }(s.open)
	for range maxRounds {
		known := len(pointers)
		for _, v := range s.Check(arguments) {
			if v.Open != "" && !slices.Contains(pointers, v.Open) {
				pointers = append(pointers, v.Open)
				s.open = append(slices.Clip(s.open), splitPointer(v.Open))
			}
		}
		if len(pointers) == known {
			break
		}
	}
	return pointers
}
