package install

import (
	"slices"
	"strconv"
	"strings"
)

// These say whether a range certainly takes a version, for advice on how to reach a fix. They know only plain release
// numbers, and report false for all else. npm and uv do the resolving.

// releaseNumbers reads "1.2.3", or the numbers before a wildcard, as in "1.x". With a wildcard, isOpen is set.
func releaseNumbers(text string) (numbers []int, isOpen, ok bool) {
	for part := range strings.SplitSeq(strings.TrimPrefix(strings.TrimSpace(text), "v"), ".") {
		if part == "*" || part == "x" || part == "X" {
			return numbers, true, true
		}
		n, err := strconv.Atoi(part)
		if err != nil {
			return nil, false, false
		}
		numbers = append(numbers, n)
	}
	return numbers, false, true
}

// padded returns exactly n numbers, with zeros for those that are missing.
func padded(numbers []int, n int) []int {
	fitted := make([]int, n)
	copy(fitted, numbers)
	return fitted
}

// satisfies compares a version with one bound, such as "<2" or "^1.2.3".
func satisfies(version []int, comparison string, isPython bool) bool {
	text := strings.TrimLeft(comparison, "<>=!~^")
	bound, isOpen, ok := releaseNumbers(text)
	if !ok {
		return false
	}
	length := len(bound) // npm reads "1.2" as "1.2.x", and Python as "1.2.0"
	if isPython && !isOpen {
		length = max(length, len(version))
	}
	order := slices.Compare(padded(version, length), padded(bound, length))
	sharesFirst := func(n int) bool { return slices.Equal(padded(version, n), padded(bound, n)) }
	switch strings.TrimSuffix(comparison, text) {
	case "", "=", "==":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	case ">=":
		return order >= 0
	case "~":
		return order >= 0 && sharesFirst(min(len(bound), 2))
	case "~=":
		return order >= 0 && sharesFirst(max(len(bound)-1, 0))
	case "^":
		fixed := slices.IndexFunc(bound, func(n int) bool { return n != 0 }) + 1
		return order >= 0 && (fixed > 0 && sharesFirst(fixed) || order == 0)
	}
	return false
}

// rangeTakes reads a range of npm's, or a specifier of Python's.
func rangeTakes(spec, version string, isPython bool) bool {
	numbers, _, ok := releaseNumbers(version)
	if spec = strings.TrimSpace(spec); spec == "" || spec == "latest" {
		return true
	}
	fails := func(comparison string) bool {
		return !ok || !satisfies(numbers, strings.TrimSpace(comparison), isPython)
	}
	if isPython {
		return !slices.ContainsFunc(strings.Split(spec, ","), fails)
	}
	joined := strings.NewReplacer("= ", "=", "> ", ">", "< ", "<", "^ ", "^", "~ ", "~").Replace(spec)
	for alternative := range strings.SplitSeq(joined, "||") {
		if from, to, isSpan := strings.Cut(alternative, " - "); isSpan {
			alternative = ">=" + strings.TrimSpace(from) + " <=" + strings.TrimSpace(to)
		}
		if !slices.ContainsFunc(strings.Fields(alternative), fails) {
			return true
		}
	}
	return false
}
