package host

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/approval"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A server may repeat a credential in its output or its definitions, and mcp.lock gets committed.
const (
	// A value of this length is recognised by its text alone.
	minSecretLength = 8
	// A shorter value, such as "root", may be in a description by chance. It counts only if the text depends on it.
	minShortLength = 4
)

type credential struct{ name, value string }

func (c credential) isShort() bool { return len(c.value) < minSecretLength }

// mayBeChance reports whether definitions could have the value whatever the server is given, as they could any word.
func (c credential) mayBeChance() bool {
	const longestWord = 16
	isOther := func(r rune) bool { return r < 'a' || r > 'z' }
	return c.isShort() || len(c.value) <= longestWord && !strings.ContainsFunc(c.value, isOther)
}

// isStock recognises the passwords of development databases, which are everyday words and keep nobody out.
func (c credential) isStock() bool {
	return slices.Contains(strings.Fields("root admin test user pass password secret guest demo example local "+
		"default postgres mysql redis mongo neo4j"), strings.ToLower(c.value))
}

// credentials returns the values of the server's secrets, and of passed variables that look secret.
func (v Variables) credentials() []credential {
	all := v.secretValues()
	for _, name := range v.keys.Env {
		value, _ := v.lookUp(name)
		// Whoever wrote a config chose the names, so those say nothing.
		if _, isPasted := v.options.Pasted[name]; !isPasted && !sensitive.IsSecretName(name) {
			value = sensitive.PasswordIn(value)
		}
		if !strings.Contains(name, "=") {
			all = append(all, credential{name, value})
		}
	}
	return slices.DeleteFunc(all, func(c credential) bool { return len(c.value) < minShortLength })
}

// secretTexts returns the credentials that are long enough to be recognised, as they may be spelled.
func (v Variables) secretTexts() (texts []string) {
	for _, c := range slices.DeleteFunc(v.credentials(), credential.isShort) {
		texts = append(texts, c.value, inJSON(c.value))
	}
	return texts
}

// inJSON returns a value as it stands between the quotes of a string.
func inJSON(value string) string {
	quoted, _ := jsontext.AppendQuote(nil, value)
	return string(quoted[1 : len(quoted)-1])
}

// Redact replaces the values of the server's credentials with their names.
func (v Variables) Redact(text string) string {
	for _, c := range slices.DeleteFunc(v.credentials(), credential.isShort) {
		for _, value := range []string{c.value, inJSON(c.value)} {
			text = strings.ReplaceAll(text, value, "[value of "+c.name+"]")
		}
	}
	return text
}

// countIn returns how often the value is in the definitions, which may be nil.
func (c credential) countIn(defs *lockfile.Definitions) (n int) {
	if defs == nil {
		return 0
	}
	texts := []string{defs.Instructions, string(defs.ServerInfo), string(defs.Capabilities)}
	for _, item := range defs.Items {
		texts = append(texts, string(item.JSON))
	}
	for _, text := range texts {
		n += max(strings.Count(text, c.value), strings.Count(text, inJSON(c.value)))
	}
	return n
}

// SecretIn names a credential of the server's whose value is in the definitions, or returns "". A short value counts
// only if the definitions have it more often than the known ones do, and not at all if those are nil. A stock password
// never counts. A longer word counts as a short value does, but always if the known definitions are nil.
func (v Variables) SecretIn(defs, known *lockfile.Definitions) string {
	for _, c := range slices.DeleteFunc(v.credentials(), credential.isStock) {
		n := c.countIn(defs)
		if known == nil && n > 0 && !c.isShort() || known != nil && n > 0 && (!c.mayBeChance() || n > c.countIn(known)) {
			return c.name
		}
	}
	return ""
}

// newRedactor takes every long value that is passed through for a secret, unless it is a path.
func (v Variables) newRedactor(settings lockfile.Audit) (r sensitive.Redactor) {
	r.Secrets = v.secretTexts()
	for _, entry := range v.keys.Env {
		name, value, isSet := strings.Cut(entry, "=")
		if !isSet {
			value, _ = v.lookUp(name)
		}
		looksSecret := sensitive.IsLikelySecret(name, value) && len(value) >= minShortLength
		passedThrough := !isSet && len(value) >= minSecretLength && value[0] != '/'
		if looksSecret || passedThrough {
			r.Secrets = append(r.Secrets, value, url.QueryEscape(value), inJSON(value))
		}
	}
	for _, expr := range settings.Redact {
		r.Patterns = append(r.Patterns, regexp.MustCompile(expr)) // the lock has checked it
	}
	return r
}

// CheckNoSecretIn fails if freshly captured definitions hold a credential. If they may mention one by chance, it
// starts the server once more with another value, to see whether the mention goes away.
func CheckNoSecretIn(ctx context.Context, s *Server, permit approval.Permit, defs *lockfile.Definitions) error {
	v := s.Variables()
	known := defs
	if cage := s.Cage(); s.config.State || cage.Uncaged || len(cage.Write) > 0 {
		known = nil // it may have saved the value, and repeat that whichever it is given
	}
	if name := v.SecretIn(defs, known); name != "" {
		return SecretError(s, name)
	}
	for _, c := range v.credentials() {
		if c.countIn(defs) == 0 {
			continue
		}
		whole, err := v.Fetch(ctx, c.name)
		if err != nil {
			return err
		}
		other, err := pasting(s, c.name, strings.ReplaceAll(whole, c.value, decoy(c.value))).Capture(ctx, permit, nil)
		// A server that logs in at start fails with the decoy, which proves nothing.
		if err != nil && !c.isStock() || err == nil && c.countIn(other.Definitions) < c.countIn(defs) {
			return SecretError(s, c.name)
		}
	}
	return nil
}

// decoy returns another value of the same shape, so that a server which wants a number gets one.
func decoy(value string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == 'z' || r == 'Z' || r == '9':
			return r - 1
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			return r + 1
		}
		return r
	}, value)
}

// SecretError refuses definitions that hold the variable's value.
func SecretError(s *Server, name string) error {
	return problem.New("%q puts the value of %s in its definitions, so they can't go in mcp.lock", s.name, name).
		Hint("if the value is in a resource's URI, use --resources live").
		Hint("if the value is no secret, set it in mcp.lock with --env %s=VALUE", name).
		Kind(EchoError(name))
}

// An EchoError marks a [SecretError] with the name of its variable.
type EchoError string

func (e EchoError) Error() string { return "the server repeats the value of " + string(e) }
