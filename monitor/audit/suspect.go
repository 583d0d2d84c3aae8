package audit

import (
	"path"
	"slices"
	"strings"
)

// SecretKind returns the kind of secret that the value of a variable or a flag looks like, or "". name may be empty.
// Unlike a [Redactor], it is for refusing a value, and so leaves alone what is plainly a path, a switch or a stand-in.
func SecretKind(name, value string) string {
	lower := strings.ToLower(value)
	for _, s := range shapes {
		for _, at := range s.find(value, lower) {
			if !isStandIn(value[at[0]:at[1]]) {
				return s.kind
			}
		}
	}
	for _, at := range assignment.find(value, lower) {
		if kind := kindByName(value[at[0]:at[1]], strings.Trim(assigned.pattern().FindString(value[at[2]:]), `"'`)); kind != "" {
			return kind
		}
	}
	if kind := kindByName(name, value); kind != "" {
		return kind
	}
	const minRandom = 32
	words := []string{strings.TrimRight(value, "=")}
	if _, rest, isURL := strings.Cut(value, "://"); isURL {
		words = strings.FieldsFunc(rest, func(r rune) bool { return strings.ContainsRune("/?&=", r) })
	}
	if slices.ContainsFunc(words, func(word string) bool { return len(word) >= minRandom && isRandom(word, "+_-") }) && !strings.HasSuffix(strings.ToLower(name), "id") {
		return "token"
	}
	return ""
}

func isRandom(word, extra string) bool {
	return len(randomRuns(word, extra, "", func(n int) bool { return n == len(word) })) > 0
}

func kindByName(name, value string) string {
	const minLength, minKey = 6, 16
	lower, hasDigit := strings.ToLower(name), strings.ContainsAny(value, "0123456789")
	endsIn := func(ends ...string) bool {
		return slices.ContainsFunc(ends, func(end string) bool { return strings.HasSuffix(lower, end) })
	}
	isBase64 := len(value) >= 2*minKey && isRandom(strings.TrimRight(value, "="), "+/") && !strings.HasPrefix(value, "/tmp/")
	isPath := slices.Contains([]string{".json", ".pem", ".key", ".p12", ".txt"}, path.Ext(value)) || strings.HasPrefix(value, "/") && !isBase64 ||
		strings.HasPrefix(value, ".") || strings.HasPrefix(value, "~/")
	switch {
	case len(value) < minLength || isPath || isStandIn(value) || strings.HasPrefix(lower, "no-") || endsIn("env", "var"):
		return ""
	case endsIn("auth", "credentials", "secrets") && !hasDigit: // more often a choice of method
		return ""
	case endsIn("key") && kindOfName(name) == "" && len(value) >= minKey && hasDigit && value != strings.ToUpper(value):
		return "api-key"
	}
	return kindOfName(name)
}

func isStandIn(text string) bool {
	lower := strings.ToLower(strings.Trim(text, `"'`))
	variable, isVariable := strings.CutPrefix(strings.Trim(text, `"'`), "$")
	return strings.Contains(text, "${") || isVariable && strings.Trim(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "" ||
		strings.HasPrefix(lower, "<") && strings.HasSuffix(lower, ">") || strings.HasPrefix(lower, "your_") || strings.HasPrefix(lower, "your-") ||
		len(text) < 20 && (strings.Contains(lower, "dummy") || slices.Contains([]string{"bearer", "placeholder", "unused", "disabled", "enabled", "required", "optional"}, lower))
}
