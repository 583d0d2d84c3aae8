package model

import (
	"fmt"
	"regexp"
	"regexp/syntax"
)

// Seatbelt has no flags, counts, escapes of letters or empty choices. It takes "-]" for the end of a range.
var unknownSyntax = regexp.MustCompile(`\(\?|[{}]|\\[^.]|\(\||\|\)|\(\)|-\]`)

// Seatbelt is reported to write out each route through an expression, in about 30 of the 65,535 bytes that it has.
const maxRoutes = 800

func checkExpression(text string) error {
	parsed, err := syntax.Parse(text, syntax.Perl)
	if err != nil || unknownSyntax.MatchString(text) {
		return fmt.Errorf("unknown syntax in the expression %s", text)
	}
	if n := routes(parsed); n > maxRoutes {
		return fmt.Errorf("there are %d routes through the expression %s", n, text)
	}
	return nil
}

// routes counts one turn of each loop.
func routes(e *syntax.Regexp) int {
	sum, product := 0, 1
	for _, part := range e.Sub {
		n := routes(part)
		sum, product = sum+n, min(product*n, 1<<30)
	}
	if e.Op == syntax.OpAlternate {
		return sum
	}
	if e.Op == syntax.OpQuest {
		return sum + 1
	}
	return product
}
