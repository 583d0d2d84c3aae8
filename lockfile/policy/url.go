package policy

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"
	"golang.org/x/text/unicode/norm"
)

// A url has no user or default port, and a cleaned path.
type url struct{ scheme, host, path, rest string }

func (u url) String() string {
	if u.path == "" && u.rest != "" {
		u.path = "/" // or the query could pass for a part of the host
	}
	return u.scheme + "://" + u.host + u.path + u.rest
}

var defaultPorts = map[string]string{"http": "80", "ws": "80", "https": "443", "wss": "443", "ftp": "21"}

// readURL returns what parsers make of a URL, or nil if text is none. They split it first, and
// differ in whether they decode a part before or after they resolve its dots.
func readURL(text string) (readings []url) {
	u, ok := splitURL(text)
	if !ok {
		return nil
	}
	resolved, decoded := removeDots(u.path), unescape(u.path)
	for _, host := range slices.Compact([]string{u.host, unescape(u.host)}) {
		for _, p := range slices.Compact([]string{u.path, resolved, unescape(resolved), decoded, removeDots(decoded)}) {
			if p != "" {
				p = path.Clean(p)
			}
			if reading := (url{u.scheme, plainHost(u.scheme, host), p, u.rest}); !slices.Contains(readings, reading) {
				readings = append(readings, reading)
			}
		}
	}
	return readings
}

// splitURL is as forgiving as a browser. net/url would refuse what servers accept.
func splitURL(text string) (u url, ok bool) {
	scheme, text, found := strings.Cut(text, ":")
	if !found || strings.ContainsAny(scheme, " /") { // content is not worth a copy
		return u, false
	}
	u.scheme = strings.ToLower(scheme)
	switch {
	case scheme == "" || strings.Trim(u.scheme, "abcdefghijklmnopqrstuvwxyz0123456789+.-") != "":
		return u, false
	case defaultPorts[u.scheme] != "":
		text = strings.TrimLeft(text, "/")
	case strings.HasPrefix(text, "//"):
		text = text[2:]
	case u.scheme == "file":
		text = "/" + text
	default:
		return u, false
	}
	if i := strings.IndexAny(text, "?#"); i >= 0 {
		text, u.rest = text[:i], text[i:]
	}
	if i := strings.IndexByte(text, '/'); i >= 0 {
		text, u.path = text[:i], text[i:]
	}
	u.host = text[strings.LastIndexByte(text, '@')+1:]
	return u, true
}

// removeDots differs from path.Clean as URLs do from files: ".." also takes away an empty segment, and a dot may be
// encoded.
func removeDots(p string) string {
	kept := []string{""}
	for _, segment := range strings.Split(p, "/")[1:] {
		switch unescape(segment) {
		case ".":
		case "..":
			kept = kept[:max(1, len(kept)-1)]
		default:
			kept = append(kept, segment)
		}
	}
	if len(kept) == 1 && p != "" {
		return "/"
	}
	return strings.Join(kept, "/")
}

func cutPort(authority string) (host, port string) {
	if i := strings.LastIndexByte(authority, ':'); i > strings.LastIndexByte(authority, ']') {
		return authority[:i], strings.TrimLeft(authority[i+1:], "0")
	}
	return authority, ""
}

func plainHost(scheme, authority string) string {
	host, port := cutPort(strings.ToLower(norm.NFKC.String(authority)))
	host = strings.TrimSuffix(inASCII(host), ".")
	if defaultPorts[scheme] != "" {
		host = dotted(host)
	}
	if port != "" && port != defaultPorts[scheme] {
		host += ":" + port
	}
	return host
}

// inASCII maps a name as a browser does, which drops some characters. What has no such form stays.
func inASCII(host string) string {
	if !strings.ContainsFunc(host, func(r rune) bool { return r > '~' }) {
		return host
	}
	if mapped, err := idna.New(idna.MapForLookup(), idna.StrictDomainName(false)).ToASCII(host); err == nil {
		return mapped
	}
	return host
}

// dotted spells an IPv4 address such as 127.1 or 0x7f000001 in the usual way.
func dotted(host string) string {
	parts, address := strings.Split(host, "."), uint64(0)
	for i, part := range parts {
		bits := 8
		if i == len(parts)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(part, 0, max(bits, 1))
		if err != nil || len(parts) > 4 {
			return host
		}
		address = address<<bits | n
	}
	return fmt.Sprintf("%d.%d.%d.%d", byte(address>>24), byte(address>>16), byte(address>>8), byte(address))
}
