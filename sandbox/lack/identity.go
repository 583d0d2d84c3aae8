package lack

import (
	"bytes"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// CageName is the made-up name of every cage's host and user. The real ones would tell a server who runs it, and would
// make its definitions differ between machines.
const CageName = grant.CageName

var (
	// A label is compared in lower case, without spaces, hyphens and underscores.
	identityLabels = []string{
		"host", "hostname", "node", "nodename", "fqdn", "machine", "machinename", "computer", "computername", "devicename",
		"systemname", "user", "username", "logname", "whoami",
	}
	// What these hold counts only if the name is its whole first line, as from `hostname` or `whoami`.
	outputLabels = []string{"text", "stdout", "output", "result"}
)

// ShowsCageName reports whether JSON gives [CageName] as a host's name or a user's. It is also the name of this
// program, so the word counts only where it is a labelled value, or where uname, id, ps or a prompt would have it.
func ShowsCageName(raw []byte) bool {
	const context = 64
	for from := 0; ; {
		i := bytes.Index(raw[from:], []byte(CageName))
		if i < 0 {
			return false
		}
		start := from + i
		from = start + len(CageName)
		if isIdentity(unescape(raw[max(0, start-context):start]), unescape(raw[from:min(len(raw), from+context)])) {
			return true
		}
	}
}

// unescape also undoes the escapes of JSON that is inside a JSON string.
func unescape(raw []byte) string {
	text := make([]byte, 0, len(raw))
	for i, b := range raw {
		isEscaped := i > 0 && raw[i-1] == '\\'
		switch {
		case b == '\\':
		case isEscaped && (b == 'n' || b == 'r'):
			text = append(text, '\n')
		case isEscaped && b == 't':
			text = append(text, '\t')
		default:
			text = append(text, b)
		}
	}
	return string(text)
}

// isIdentity takes the text on each side of the name.
func isIdentity(before, after string) bool {
	rest := strings.TrimLeft(after, " ")
	startsLine := endsWithAny(before, "\n", `"`)
	switch {
	case strings.HasPrefix(after, "@"+CageName):
		return true
	case strings.HasSuffix(before, "(") && strings.HasPrefix(after, ") gid="): // id
		return true
	case rest != after && rest != "" && '0' <= rest[0] && rest[0] <= '9': // uname -a, ps aux, ls -l
		return endsWithAny(before, "Linux ", " "+CageName+" ") || startsLine && strings.HasPrefix(after, "   ")
	}
	endsLine := rest == "" || rest[0] == '\n' || rest[0] == '"'
	endsSentence := strings.HasPrefix(after, ".") && endsWord(after[1:])
	if !endsLine && !endsSentence && !strings.ContainsAny(rest[:1], "'`*,;|<()}") {
		return false
	}
	label := strings.TrimRight(before, " \t\n\"'`*:=|>")
	separator := before[len(label):]
	label, isSentence := strings.CutSuffix(label, " is")
	if !isSentence && !strings.ContainsAny(separator, ":=|>\t") && !strings.HasPrefix(separator, "  ") {
		return false
	}
	label = strings.Map(func(r rune) rune {
		if r == ' ' || r == '-' || r == '_' {
			return -1
		}
		return r
	}, strings.ToLower(label))
	return endsWithAny(label, identityLabels...) || endsLine && endsWithAny(label, outputLabels...)
}
