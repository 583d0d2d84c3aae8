package audit

import (
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode"
)

// kindOfName returns the kind of secret that a key or variable of this name holds, or "".
func kindOfName(name string) string {
	joined := strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
	endsIn := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(joined, word) })
	}
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	lastIs := func(short ...string) bool { return len(words) > 0 && slices.Contains(short, words[len(words)-1]) }
	switch {
	case strings.Contains(joined, "password") || endsIn("passwd", "passphrase", "passcode") || lastIs("pass", "pwd", "pw", "pin"):
		return "password"
	case endsIn("privatekey", "sshkey", "signingkey", "mnemonic", "seedphrase"):
		return "private-key"
	case endsIn("secretaccesskey", "accesskeyid", "awssecretkey"):
		return "aws-key"
	case strings.Contains(joined, "apikey") && !endsIn("id", "name", "file", "path", "url", "header") || endsIn("accesskey", "secretkey", "authkey", "accountkey", "licensekey", "encryptionkey", "masterkey", "subscriptionkey"):
		return "api-key"
	case endsIn("token", "tokenvalue", "authorization", "cookie", "cookies", "bearer") || lastIs("auth", "jwt", "pat", "otp", "sig", "signature"):
		return "token"
	case endsIn("secret", "secrets", "secretvalue", "secretstring", "credential", "credentials"):
		return "secret"
	}
	return ""
}

// A shape is a kind of secret that can be told by its look. If its pattern has a group, only that is secret.
type shape struct {
	kind    string
	cues    []string // text that must be there, in lower case; most strings then need no pattern
	pattern func() *regexp.Regexp
}

func newShape(kind, cues, expr string) shape {
	return shape{kind, strings.Split(cues, "|"), sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expr) })}
}

var shapes = []shape{
	newShape("private-key", "private key", `(?s)-----BEGIN[A-Z0-9 ]* PRIVATE KEY.*?(?:-----END[A-Z0-9 ]*-----|$)`),
	newShape("private-key", "age-secret-key-|putty-user-key", `AGE-SECRET-KEY-1[0-9A-Z]+|(?s:PuTTY-User-Key-File.*)`),
	newShape("aws-key", "akia|asia|abia|acca", `(?:AKIA|ASIA|ABIA|ACCA)[0-9A-Z]{16}`),
	newShape("api-key", "sk-|k_live_|k_test_|whsec_", `(?:^|[^A-Za-z0-9]|\\[nrt])((?:sk-|[sr]k_(?:live|test)_|whsec_)[\w-]{12,})`),
	newShape("api-key", "aiza|sg.|gsk_|xai-|pplx-|tvly-|fc-", `AIza[\w-]{30,}|\bSG\.[\w-]{16,}\.[\w-]{16,}|\b(?:gsk_|xai-|pplx-|tvly-|fc-)[A-Za-z0-9]{24,}`),
	newShape("token", "ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|gldt-|glrt-|xox|xapp-", `(?:gh[pousr]_|github_pat_|gl(?:pat|dt|rt)-|xox[a-z]-|xapp-)[\w.-]{10,}`),
	newShape("token", "npm_|hf_|ntn_|secret_|sbp_|dop_v1_|shpat_|lin_api_|figd_|sntry|pypi-|ya29.",
		`\b(?:npm_|hf_|ntn_|secret_|sbp_|dop_v1_|shpat_|lin_api_|sntry[su]_)[A-Za-z0-9]{30,}|\b(?:pypi-Ag|ya29\.|figd_)[\w.-]{20,}`),
	newShape("token", "eyj", `eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*`),
	newShape("token", "/services/|/api/webhooks/", `(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]+)`),
	newShape("token", "bearer", `(?i)\bbearer\s+([\w.~+/=-]{8,})`),
	newShape("token", "authorization|cookie", `(?i)(?:authorization|cookie)\\?["']?\s*[:=]\s*\\?["']?([^\r\n"'\\]+)`),
	newShape("password", "://", `://[^/\s:@]*:([^\s/]+)@`),
	newShape("password", "://", `://[^/\s:@]*:(\d*[^\s\d/@?#][^\s@]*)@`),
	newShape("password", "@tcp(|@unix(", `\w:([^\s@]+)@(?:tcp|unix)\(`),
	newShape("token", "://", `://([\w-]{16,})@`),
	newShape("api-key", "key=", `(?i)[?&]key=([^\s&"']+)`),
	newShape("secret", "</", `(?i)<[\w:-]*(?:password|secret|token|api_?-?key)>([^<]+)</`),
	newShape("password", "mysql|mariadb", `\b(?:mysql|mariadb)\w*(?:\s[^\n]*?)?\s-p(\S+)`),
	newShape("password", "-u |--user", `(?:^|\s)(?:-u|--user)[ =]["']?[^\s:]+:(\S+)`),
	newShape("password", "password", `(?i)\bpassword(?: is| was)\s+("[^"]*"|'[^']*'|\S+)|\bpassword\s+("[^"]*"|'[^']*')`),
	newShape("password", "identified by", `(?i)identified by\s+("[^"]*"|'[^']*')`),
}

var (
	// NAME=value, "NAME": "value" and --NAME value. It stops before the value, which may hold another.
	assignment = newShape("", ":|=|--", `([A-Za-z][\w.-]{1,60})(?:\\?["'])?\s*(?::=|=>|[:=])\s*|--([A-Za-z][\w-]{1,60})\s+`)
	assigned   = newShape("", "", `^(?:"(?:[^"\\]|\\.)*"?|'[^']*'?|\\".*?(?:\\"|$)|[^\s&"']+)`)
)

func (s shape) find(text, lower string) [][]int {
	if !slices.ContainsFunc(s.cues, func(cue string) bool { return strings.Contains(lower, cue) }) {
		return nil
	}
	all := s.pattern().FindAllStringSubmatchIndex(text, -1)
	for i, match := range all {
		all[i] = []int{match[0], match[1], match[1]}
		for group := range slices.Chunk(match[2:], 2) {
			if group[0] >= 0 {
				all[i] = []int{group[0], group[1], match[1]}
			}
		}
	}
	return all
}

// findSecrets lists the surest kinds first.
func findSecrets(text string) (found []secret) {
	lower := strings.ToLower(text)
	for _, s := range shapes {
		for _, at := range s.find(text, lower) {
			found = append(found, secret{at[0], at[1], s.kind})
		}
	}
	for _, at := range assignment.find(text, lower) {
		if kind := kindOfName(text[at[0]:at[1]]); kind != "" {
			if value := assigned.pattern().FindString(text[at[2]:]); value != "" {
				found = append(found, secret{at[2], at[2] + len(value), kind})
			}
		}
	}
	found = append(found, randomRuns(text, "+/", "aws-key", func(n int) bool { return n == 40 })...)
	return append(found, randomRuns(text, "+_-", "token", func(n int) bool { return n >= 24 })...)
}

// randomRuns finds the runs of letters, digits and extra that switch between cases and digits more often than names do.
func randomRuns(text, extra, kind string, fits func(length int) bool) (found []secret) {
	const upper, lower, digit = 1, 2, 4
	start, seen, last, switches := 0, 0, 0, 0
	for i, c := range []byte(text + " ") {
		class := 0
		switch {
		case 'A' <= c && c <= 'Z':
			class = upper
		case 'a' <= c && c <= 'z':
			class = lower
		case '0' <= c && c <= '9':
			class = digit
		case strings.IndexByte(extra, c) >= 0:
			continue
		default:
			if fits(i-start) && seen&upper != 0 && seen&lower != 0 && 4*switches >= i-start {
				found = append(found, secret{start, i, kind})
			}
			start, seen, switches = i+1, 0, 0
		}
		// A capital that starts a word is one switch, not two.
		if class != last && last != 0 && class != 0 && (last != upper || class != lower) {
			switches++
		}
		seen, last = seen|class, class
	}
	return found
}
