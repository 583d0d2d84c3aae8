package policy

import (
	"path"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// On Windows, patterns are spelled as in a cage. Nothing here has an effect on other systems.

// namesDrive is also true for C:name, which starts from that drive's working folder.
func namesDrive(text string) bool {
	return cagepath.Differs && len(text) >= 2 && cagepath.IsOnDrive(text[:2]+"/")
}

// patternInCage translates only the drive of a path or a file URL, since a backslash in a pattern escapes.
func patternInCage(pattern string) string {
	rest := strings.TrimPrefix(pattern, "file:///")
	if !namesDrive(rest) || !strings.HasPrefix(rest[2:], "/") {
		return pattern
	}
	return cagepath.Argument(pattern[:len(pattern)-len(rest)+len("C:/")]) + rest[len("C:"):]
}

// withWindowsReadings adds each text in the other side's spelling, and the files that Windows may take it for.
func (p Places) withWindowsReadings(texts []string) []string {
	if !cagepath.Differs {
		return texts
	}
	for _, text := range texts {
		texts = append(texts, cagepath.Argument(text), cagepath.Host(text))
		for _, file := range p.filesOnWindows(strings.ReplaceAll(text, `\`, "/")) {
			texts = append(texts, plainNames(file))
		}
		for _, name := range pathsInFileURL(text) {
			texts = append(texts, name)
			for _, file := range p.filesOnWindows(name) {
				texts = append(texts, plainNames(file), "file://"+plainNames(file))
			}
		}
	}
	return texts
}

// pathsInFileURL returns what Windows may be given for a URL such as file:///C:/work or file://host/share.
func pathsInFileURL(text string) []string {
	u, _ := splitURL(text)
	if u.scheme != "file" {
		return nil
	}
	name := strings.NewReplacer(`\`, "/", "|", ":").Replace(unescape(u.host + u.path))
	local := strings.TrimLeft(strings.TrimPrefix(name, u.host), "/")
	switch {
	case namesDrive(name):
		return []string{name}
	case namesDrive(local):
		return []string{local}
	case u.host == "" && !strings.HasPrefix(name, "//"):
		return []string{name}
	}
	return []string{"//" + strings.TrimLeft(name, "/"), "/" + local}
}

var (
	deviceStart = lazyregexp.New(`(?i)^(?://[?.]|/\?\?)/+(?:unc/+)?`)
	isOwnShare  = lazyregexp.Matcher(`^(localhost\.?|127\.[\d.]+|0?--1\.ipv6-literal\.net|\[?::1]?)/+[^/]`)
	isWholeDisk = lazyregexp.Matcher(`^[^/]+/+[a-z]\$(/|$)`)
)

// mayBeAnyFile reports whether a folded path starts at a place of this machine that only the system knows: a device or
// a volume in place of a drive, or a folder that is shared.
func mayBeAnyFile(name string) bool {
	if !cagepath.Differs || !strings.HasPrefix(name, "//") && !strings.HasPrefix(name, "/??/") {
		return false
	}
	device := deviceStart().FindString(name)
	rest := strings.TrimLeft(name[len(device):], "/")
	switch {
	case device != "" && strings.Contains(rest+"/", "/../"): // which can leave the drive
		return true
	case device == "" || strings.Contains(device, "unc"):
		return isOwnShare(rest) && !isWholeDisk(rest)
	}
	return !namesDrive(rest) && !strings.HasPrefix(rest, "pipe/")
}

// filesOnWindows spells as in a cage each file that a path may lead to. No ".." leaves a drive.
func (p Places) filesOnWindows(name string) []string {
	if device := deviceStart().FindString(name); strings.Contains(strings.ToLower(device), "unc") {
		name = "//" + name[len(device):]
	} else {
		name = name[len(device):]
	}
	// The host may be this one, where the share C$ is that drive, and the share Users has the users' homes.
	if rest, isShare := strings.CutPrefix(name, "//"); isShare {
		_, rest, _ = strings.Cut(strings.TrimLeft(rest, "/"), "/")
		share, below, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		if letter, isDisk := strings.CutSuffix(share, "$"); isDisk && len(letter) == 1 {
			return append(p.filesOnDrive(letter+":/"+below), name)
		} else if strings.EqualFold(share, "Users") {
			return append(p.filesOnDrive("C:/Users"+path.Join("/", below)), name)
		}
	}
	return p.filesOnDrive(name)
}

func (p Places) filesOnDrive(name string) []string {
	drive := cagepath.Host(p.Root)
	if namesDrive(name) {
		drive, name = name, name[len("C:"):]
	} else if clean := path.Clean(name); !namesDrive(drive) || !path.IsAbs(clean) && !strings.HasPrefix(clean, "../") {
		return []string{name}
	}
	return []string{name, cagepath.Of(drive[:len("C:")] + path.Join("/", name))}
}

// plainNames leaves out the name of a stream, and the dots and spaces at the end of each name.
func plainNames(file string) string {
	names := strings.Split(file, "/")
	for i, name := range names {
		name, _, _ = strings.Cut(name, ":")
		switch names[i] = strings.TrimRight(name, ". "); {
		case strings.TrimRight(name, " ") == "..":
			names[i] = ".."
		case names[i] == "" && name != "":
			names[i] = "."
		}
	}
	return strings.Join(names, "/")
}
