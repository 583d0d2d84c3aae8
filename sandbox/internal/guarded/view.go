package guarded

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// MaxView is the size of the largest guarded file that has a view. Reading a larger one is refused.
const MaxView = 8 << 20

const (
	notice       = "mcpcage hides this file from the server, because it may hold secrets. "
	forFile      = "Only the user can show it, by naming it in a grant."
	forVariables = "The user can grant single variables with --env."
)

var (
	keyMarks      = []string{"private key", "private_key", "client_secret", "refresh_token", "putty-user-key"}
	settingsMarks = []string{
		`"env`, `env"`, "env =", "env=", "env:", ".env", "headers", "mcp", "servers", "token", "secret", "password",
		"apikey", "api_key", "api-key", "auth",
	}
)

// View returns what a server reads in place of a file's content, which the rule may leave as it is.
//
// A hidden file can't simply be unreadable, since the Python SDK and many tools load .env unasked, and fail if they
// can't. It reads as one line that says what has happened.
func View(name string, rule Rule, content []byte) []byte {
	mentions := func(marks []string) bool {
		text := bytes.ReplaceAll(bytes.ToLower(content), []byte{0}, nil) // as UTF-16 has them
		return slices.ContainsFunc(marks, func(mark string) bool { return bytes.Contains(text, []byte(mark)) })
	}
	switch {
	case len(content) == 0:
		return content
	case rule&Secret != 0, rule&Key != 0 && mentions(keyMarks), rule&Settings != 0 && mentions(settingsMarks):
		return standIn(name, len(content))
	case rule&Draft != 0 && readsLikeASecretFile(content):
		return standIn(name, len(content))
	case rule&GitConfig != 0 && bytes.IndexByte(content, 0) >= 0: // an editor's swap file, which has no lines
		return standIn(name, len(content))
	case rule&GitConfig != 0:
		return withoutCredentials(content)
	case rule&GitLog != 0:
		return fetchEntry().ReplaceAllFunc(content, withoutCredentials)
	}
	return content
}

// standIn is at least as long as the file, because some programs map as many bytes as stat gave.
func standIn(name string, size int) []byte {
	said := notice + forFile
	if strings.HasPrefix(path.Base(fold(name)), ".env") {
		said = notice + forVariables
	}
	text := "# " + said
	if extension := path.Ext(fold(name)); strings.HasPrefix(extension, ".json") || extension == ".code-workspace" {
		text = `{"mcpcage": "` + said + `"}`
	}
	return []byte(text + strings.Repeat(" ", max(0, size-len(text)-1)) + "\n")
}

// fetchEntry finds the reflog's entries that hold a remote's address. Others hold commit subjects, which are no secret.
var fetchEntry = lazyregexp.New(`(?m)(^|\t)(pull|fetch|clone)\b.*`)

var gitSecrets = sync.OnceValues(func() (inURL, entry *regexp.Regexp) {
	const value = `(?:.*\\\r?\n)*.*`
	const key = `[\w.-]*(?:extraheader|helper|pass|password|token|secret|apikey|api-key|accesskey|cookie)`
	return regexp.MustCompile(`(?i)\b(?:((?:https?|ftps?|socks\w*)://)[^/\s]*@|(\w+://[^/\s:@]*):[^/\s]*(@))|` +
			`(://[^\s?"]*)\?[^\s"]*|(proxy\s*=\s*"?)[^/\s]*@`),
		regexp.MustCompile(`(?im)^([ \t]*(?:\[.*\])?)[ \t]*` + key + `[ \t]*=` + value)
})

// withoutCredentials keeps a git config valid, and its remotes usable where they need no login.
func withoutCredentials(config []byte) []byte {
	inURL, entry := gitSecrets()
	return inURL.ReplaceAll(entry.ReplaceAll(config, []byte("$1")), []byte("$1$2$3$4$5"))
}
