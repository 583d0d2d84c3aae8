package tomltext

// The decoder keeps each key under its whole path, so a long path with many keys below it takes memory far beyond the text's size.
const (
	levelCost   = 16 // in bytes, beside the level's name
	freeCost    = 32 << 20
	costPerByte = 16
)

// Deeper returns the offset where text, which needn't be valid, first nests more than limit brackets
// or dots, or has too many keys for the length of their paths. If it does neither, it returns -1.
func Deeper(text string, limit int) int {
	const marks = "\"'#[]{}.,=\n"
	s := scanner{text: text}
	var open []int // the cost of the path at each open bracket
	var table, path, total, keyStart, dots int
	inValue := false
	for s.skipTo(marks); s.pos < len(text); s.skipTo(marks) {
		outer := table
		if len(open) > 0 {
			outer = open[len(open)-1]
		}
		key := s.pos - keyStart + levelCost*(dots+1)
		switch s.peek() {
		case '"', '\'':
			s.skipString()
			continue
		case '#':
			s.skipTo("\n")
			continue
		case '.':
			dots++
		case '=':
			path, inValue, dots = outer+key, true, 0
			total += path
		case '[', '{':
			open, keyStart = append(open, path), s.pos
			total += path
		case ']', '}':
			if open = open[:max(0, len(open)-1)]; !inValue {
				table = key
			}
		default:
			path, keyStart, dots = outer, s.pos, 0
			inValue = inValue && len(open) > 0
		}
		if max(len(open), dots) > limit || total > freeCost+costPerByte*s.pos {
			return s.pos
		}
		s.pos++
	}
	return -1
}
