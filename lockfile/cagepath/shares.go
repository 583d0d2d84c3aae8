package cagepath

import (
	"slices"
	"strings"
)

// NamesShare reports whether Windows could take a part of an argument, or of a variable's value, for a network path.
// It goes by the text alone, on any system. The share that the folder own lies on doesn't count.
func NamesShare(text, own string) bool {
	return slices.ContainsFunc(SharesIn(text), func(share string) bool { return share != ShareOf(own) })
}

// SharesIn returns [ShareOf] each word of a text that has one.
func SharesIn(text string) (shares []string) {
	plain := strings.NewReplacer(`\`, "/", `"`, "", "'", "", "^", "")
	isBreak := func(r rune) bool { return strings.ContainsRune(" \t\r\n=,;|&<>()[]{}", r) }
	text += " " + strings.ReplaceAll(text, `"`, " ") // a shell drops a quote, and in JSON it starts a value
	for word := range strings.FieldsFuncSeq(plain.Replace(text), isBreak) {
		if len(word) > 2 && word[0] == '-' { // as in -C\\host\share
			word = word[2:]
		}
		if share := ShareOf(pathInURL(word)); share != "" {
			shares = append(shares, share)
		}
	}
	return shares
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

// ShareOf returns the host/share of a Windows path in lower case, or "" for a path on this machine. A device's path
// that may lead anywhere is a share of its own.
func ShareOf(path string) string {
	path = strings.ReplaceAll(path, `\`, "/")
	if !strings.HasPrefix(path, "//") && !strings.HasPrefix(path, "/??/") {
		return ""
	}
	parts := strings.FieldsFunc(strings.ToLower(path), func(r rune) bool { return r == '/' })
	switch {
	case len(parts) == 0 || IsOnDrive(parts[0]+"/"):
		return ""
	case len(parts) == 1 || !slices.Contains([]string{"?", ".", "??"}, parts[0]):
	case slices.Contains(parts, ".."):
		return strings.Join(parts, "/")
	case parts[1] == "pipe" || IsOnDrive(parts[1]+"/") || strings.HasPrefix(parts[1], "volume{"):
		return ""
	case parts[1] == "unc" && len(parts) > 2:
		parts = parts[2:]
	default:
		return strings.Join(parts, "/")
	}
	return strings.Join(parts[:min(len(parts), 2)], "/")
}
