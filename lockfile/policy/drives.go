package policy

import (
	"cmp"
	"path"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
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
	}
	return texts
}

// filesOnWindows spells as in a cage each file that a path may lead to. No ".." leaves a drive.
func (p Places) filesOnWindows(name string) []string {
	for _, device := range []string{"//?/", "//./", "/??/"} {
		name = strings.TrimPrefix(name, device)
	}
	// A host's share named C$ is that drive, and the host may be this one.
	parts := strings.SplitN(name, "/", 5)
	for i, part := range parts[:min(len(parts), 4)] {
		isShare := i == 3 && strings.HasPrefix(name, "//") || i == 2 && strings.EqualFold(parts[0], "UNC")
		if isShare && len(part) == 2 && part[1] == '$' {
			name = part[:1] + ":/" + strings.Join(parts[i+1:], "/")
		}
	}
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
		names[i] = cmp.Or(strings.TrimRight(name, ". "), name)
	}
	return strings.Join(names, "/")
}
