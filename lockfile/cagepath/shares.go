package cagepath

import (
	"slices"
	"strings"
)

// NamesShare reports whether Windows could take a part of an argument, or of a variable's value, for a network path.
// It goes by the text alone, on any system. The share that the folder own lies on doesn't count.
func NamesShare(text, own string) bool {
	plain := strings.NewReplacer(`\`, "/", `"`, "", "'", "", "^", "")
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\r\n=,;|&<>()[]{}", r) }
	text += " " + strings.ReplaceAll(text, `"`, " ") // a shell drops a quote, and in JSON it starts a value
	ownShare := shareOf(plain.Replace(own))
	return slices.ContainsFunc(strings.FieldsFunc(plain.Replace(text), isBreak), func(word string) bool {
		if len(word) > 2 && word[0] == '-' { // as in -C\\host\share
			word = word[2:]
		}
		share := shareOf(pathInURL(word))
		return share != "" && !strings.EqualFold(share, ownShare)
	})
}

// pathInURL returns what may be a path in a URL such as file://host/share or sqlite:////host/share.
// Other text stays as it is.
func pathInURL(word string) string {
	scheme, rest, isURL := strings.Cut(word, "://")
	switch {
	case !isURL || len(scheme) < 2 || strings.Contains(scheme, "/"):
		return word
	case strings.HasSuffix(strings.ToLower(scheme), "file") && !strings.HasPrefix(rest, "/"):
		return "//" + rest
	}
	return rest
}

// shareOf returns the host/share of a path with forward slashes, or "" for a path on this machine.
func shareOf(path string) string {
	if !strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "/??/") {
		return ""
	}
	parts := strings.FieldsFunc(path, func(r rune) bool { return r == '/' })
	if len(parts) == 0 {
		return ""
	}
	isDevice := len(parts) > 1 && (parts[0] == "?" || parts[0] == ".") && !slices.Contains(parts, "..")
	if IsOnDrive(parts[0]+"/") || isDevice && (parts[1] == "pipe" || IsOnDrive(parts[1]+"/")) {
		return ""
	}
	return strings.Join(parts[:min(len(parts), 2)], "/")
}
