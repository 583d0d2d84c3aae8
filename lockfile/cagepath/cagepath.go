// Package cagepath is the one mapping between the host's paths and a cage's.
//
// A cage is Linux, and shows each file at its own path. On Windows that can't be, so there C:\work\docs is
// /mnt/c/work/docs, as in WSL. On other systems [Of], [Host] and [Word] change nothing.
package cagepath

import (
	"path/filepath"
	"runtime"
	"strings"
)

// Differs says that a file has another path in a cage than on this system.
const Differs = runtime.GOOS == "windows"

const drives = "/mnt/"

// Of returns a path as a cage spells it. One that is the cage's already stays as it is.
func Of(path string) string {
	if !Differs {
		return path
	}
	return FromWindows(path)
}

// Host undoes [Of]. A path of the cage's own, such as /tmp, stays as it is.
func Host(path string) string {
	if !Differs {
		return path
	}
	return toWindows(path)
}

// IsOnDrive reports whether text is an absolute path with a drive letter.
func IsOnDrive(text string) bool {
	return len(text) >= 3 && isLetter(text[0]) && text[1] == ':' && (text[2] == '\\' || text[2] == '/')
}

// IsOnePath is [IsOnDrive] for text that may be something else, such as a list of paths or several lines.
func IsOnePath(text string) bool {
	return IsOnDrive(text) && !strings.ContainsAny(text[2:], ":\"<>|\n")
}

// IsOnNetwork is true for \\host\share on Windows, which signs the user in to that host when the path is examined.
func IsOnNetwork(path string) bool { return len(filepath.VolumeName(path)) > len("C:") }

func isLetter(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }

// FromWindows is [Of] for a path that Windows wrote, on any system.
func FromWindows(path string) string {
	path = strings.ReplaceAll(path, `\`, "/")
	rest := strings.TrimPrefix(path, "//?/")
	switch {
	case !IsOnDrive(rest):
		return path
	case rest[2:] == "/":
		return drives + strings.ToLower(rest[:1])
	}
	return drives + strings.ToLower(rest[:1]) + rest[2:]
}

// IsMapped reports whether a path of the cage lies on a drive of Windows.
func IsMapped(path string) bool { return toWindows(path) != path }

func toWindows(path string) string {
	rest, isMapped := strings.CutPrefix(path, drives)
	drive, below, _ := strings.Cut(rest, "/")
	if !isMapped || len(drive) != 1 || !isLetter(drive[0]) {
		return path
	}
	return strings.ToUpper(drive) + `:\` + strings.ReplaceAll(below, "/", `\`)
}

// FromURL returns the cage's spelling of a file URL's path, which on Windows is written as /C:/work.
func FromURL(path string) string {
	if rest := strings.TrimPrefix(path, "/") + "/"; Differs && IsOnDrive(rest) {
		return strings.TrimRight(FromWindows(rest), "/")
	}
	return path
}

// Argument is [FromWindows] for text that is one absolute path, or a file URL of one. Other text stays as it is.
func Argument(text string) string {
	if rest, isURL := strings.CutPrefix(text, "file:///"); isURL && IsOnePath(rest) {
		return "file://" + FromWindows(rest)
	}
	if IsOnePath(text) {
		return FromWindows(text)
	}
	return text
}

// Word respells an argument, or a variable as NAME=value. It changes a value that is one absolute path, and each of the
// folders where it stands in other text, as in sqlite:///C:\work/notes.db. Of two folders, name the longer first.
func Word(text string, folders ...string) string {
	if !Differs {
		return text
	}
	name, value, _ := strings.Cut(text, "=")
	switch {
	case IsOnePath(text):
		return FromWindows(text)
	case IsOnePath(value):
		return name + "=" + FromWindows(value)
	}
	for _, folder := range folders {
		if IsOnDrive(folder) {
			text = strings.NewReplacer(folder, Of(folder), filepath.ToSlash(folder), Of(folder)).Replace(text)
		}
	}
	return text
}
