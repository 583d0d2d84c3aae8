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
	if len(randomRuns(value, "+_-", "", func(n int) bool { return n >= minRandom && n == len(strings.TrimRight(value, "=")) })) > 0 && !strings.HasSuffix(strings.ToLower(name), "id") {
		return "token"
	}
	return ""
}

func kindByName(name, value string) string {
	const minLength, minKey = 6, 16
	lower, hasDigit := strings.ToLower(name), strings.ContainsAny(value, "0123456789")
	isPath := slices.Contains([]string{".json", ".pem", ".key", ".p12", ".txt"}, path.Ext(value)) ||
		slices.ContainsFunc([]string{"/", "./", "../", "~/"}, func(start string) bool { return strings.HasPrefix(value, start) })
	switch {
	case len(value) < minLength || isPath || isStandIn(value) || strings.HasSuffix(lower, "auth") && !hasDigit:
		return ""
	case strings.HasSuffix(lower, "key") && kindOfName(name) == "" && len(value) >= minKey && hasDigit:
		return "api-key"
	}
	return kindOfName(name)
}

func isStandIn(text string) bool {
	lower := strings.ToLower(text)
	return strings.Contains(text, "${") || strings.HasPrefix(strings.Trim(text, `"'`), "$") ||
		len(text) < 20 && (strings.Contains(lower, "dummy") || slices.Contains([]string{"bearer", "placeholder", "unused", "disabled", "enabled", "required", "optional"}, lower))
}
