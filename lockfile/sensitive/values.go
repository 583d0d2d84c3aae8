package sensitive

import (
	"path"
	"slices"
	"strings"
)

const (
	minPassword = 6  // under a certain name
	minKey      = 16 // under a likely name
	minBareKey  = 20 // as a whole argument, or a part of a URL
	minRandom   = 32 // with nothing else to go by
)

// IsSecret reports whether the value of a variable or a flag looks enough like a secret to refuse it. name may be
// empty. Unlike a [Redactor], it passes what is plainly a path, a switch or a stand-in such as <YOUR_KEY>.
func IsSecret(name, value string) bool {
	lower := strings.ToLower(value)
	for _, s := range shapes {
		for _, m := range s.find(value, lower) {
			if !isStandIn(value[m.start:m.end]) {
				return true
			}
		}
	}
	for _, m := range assignedName.find(value, lower) {
		assigned := strings.Trim(assignedValue().FindString(value[m.after:]), `"'`)
		if isSecretByName(value[m.start:m.end], assigned) {
			return true
		}
	}
	return isSecretByName(name, value) || hasRandomWord(value) && !namesID(name)
}

func namesID(name string) bool { return strings.HasSuffix(strings.ToLower(name), "id") }

// hasRandomWord looks at a value as a whole, or at each part of a URL.
func hasRandomWord(value string) bool {
	words := []string{strings.TrimRight(value, "=")}
	_, rest, isURL := strings.Cut(value, "://")
	if isURL {
		words = tokensOf(rest, "/?&=")
	}
	return slices.ContainsFunc(words, func(word string) bool { return len(word) >= minRandom && isRandom(word, "+_-") })
}

func isSecretByName(name, value string) bool {
	lower := strings.ToLower(name)
	switch {
	case len(value) < minPassword || isKeyFile(value) || isStandIn(value):
		return false
	case strings.HasPrefix(lower, "no-") || wordList("env var").ends(lower): // a switch, or the name of a variable
		return false
	case wordList("auth credentials secrets").ends(lower) && !hasDigit(value): // more often a choice of method
		return false
	}
	isKey := len(value) >= minKey && hasDigit(value) && value != strings.ToUpper(value)
	return kindOfName(name) != "" || strings.HasSuffix(lower, "key") && isKey
}

// isKeyFile reports whether a value is the path of a secret, and not the secret.
func isKeyFile(value string) bool {
	if wordList(".json .pem .key .p12 .txt").has(path.Ext(value)) || wordList(". ~/ /tmp/").starts(value) {
		return true
	}
	isBase64 := len(value) >= minRandom && isRandom(strings.TrimRight(value, "="), "+/")
	return strings.HasPrefix(value, "/") && !isBase64
}

// isStandIn reports whether text only holds the place of a secret, as $TOKEN and YOUR_KEY_HERE do.
func isStandIn(text string) bool {
	const words wordList = "bearer placeholder unused disabled enabled required optional"
	unquoted := strings.Trim(text, `"'`)
	lower := strings.ToLower(unquoted)
	variable, isVariable := strings.CutPrefix(unquoted, "$")
	switch {
	case strings.Contains(text, "${"), isVariable && strings.Trim(variable, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "":
		return true
	case strings.HasPrefix(lower, "<") && strings.HasSuffix(lower, ">"), wordList("your_ your-").starts(lower):
		return true
	}
	return len(text) < minBareKey && (strings.Contains(lower, "dummy") || words.has(lower))
}

// IsLikelySecret reports whether a variable's value should be held back from a lockfile or a log. Beyond [IsSecret], it
// takes any value under a secret's name, but for a switch and a file's path, and any password in a URL.
func IsLikelySecret(name, value string) bool {
	isPath := strings.HasPrefix(value, "/") && wordList("FILE PATH DIR CREDENTIALS").ends(name)
	isSwitch := value == "true" || value == "false"
	return IsSecretName(name) && !isPath && !isSwitch || PasswordIn(value) != "" || IsSecret(name, value)
}

// InText reports whether free text, which has no names to go by, holds what [IsSecret] refuses.
func InText(text string) bool {
	isSecret := func(part string) bool { return IsSecret("", strings.Trim(part, " \r\n\"'`()[]<>.,;:")) }
	for line := range strings.Lines(text) {
		if isSecret(line) || slices.ContainsFunc(strings.Fields(line), isSecret) {
			return true
		}
	}
	return false
}

// Many keys have no telling prefix, and look just like ids. The next four tests find those. They are for a client's
// config, where a wrong guess only keeps a value where it already is.

// MayBeKey reports whether a value is a UUID, or has a long word with a digit.
func MayBeKey(value string) bool { return isOpaque(value, minKey) || isUUID(value) }

// IsNamedKey reports whether a value has a long word with a digit, stands under a secret's name, and is no path.
func IsNamedKey(name, value string) bool {
	return IsSecretName(name) && isOpaque(value, minKey) && value[0] != '/'
}

// IsKeyArgument reports whether a whole argument looks like a key, and its flag doesn't say that it is an id.
func IsKeyArgument(flag, value string) bool {
	const idFlags wordList = "id tenant project ref org organization workspace subscription account commit sha name"
	isKey := isOpaque(value, max(minBareKey, len(value))) || isUUID(value)
	return isKey && !idFlags.ends(strings.ToLower(flag))
}

// IsKeyInURL is like [IsKeyArgument] for a segment of a path, which has no name, or for a parameter of a query.
func IsKeyInURL(name, value string) bool {
	isKey := isOpaque(value, minBareKey) && !IsOwnerID(name, value) || isUUID(value) && !namesID(name)
	return isKey || InURL("?"+name+"="+value)
}

// IsDistinctive reports whether a known secret can be searched for in other text. It is false for a value such as
// "postgres", which the text may also have for another reason.
func IsDistinctive(secret string) bool {
	isMixed := len(secret) >= 8 && isOpaque(secret, minPassword) && strings.Trim(secret, "0123456789") != ""
	return len(secret) >= minKey || isMixed
}
