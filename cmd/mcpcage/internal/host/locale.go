package host

import (
	"bytes"
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
)

const (
	localtimeFile = "/etc/localtime"
	zoneFolder    = "/usr/share/zoneinfo"
)

// languageVariables are named one by one, since any other LC_ variable may hold anything.
var languageVariables = []string{
	"LANG", "LANGUAGE", "LC_ALL", "LC_ADDRESS", "LC_COLLATE", "LC_CTYPE", "LC_IDENTIFICATION", "LC_MEASUREMENT",
	"LC_MESSAGES", "LC_MONETARY", "LC_NAME", "LC_NUMERIC", "LC_PAPER", "LC_TELEPHONE", "LC_TIME",
}

// userLocale returns the NAME=value entries that give the server the user's time zone and language. It leaves out what
// its own variables decide, and what means the same as the UTC and C.UTF-8 that definitions are captured under.
func userLocale(s *Server) (env []string) {
	given := s.Variables().environment()
	isGiven := func(name string) bool { return Declares(given, name) }
	zone := userZone(localtimeFile)
	if zone == "" && runtime.GOOS == "windows" && !s.config.Uncaged {
		zone = zoneWithOffset(time.Now())
	}
	if !isGiven("TZ") && !isUTC(zone) {
		env = append(env, "TZ="+zone)
	}
	if slices.ContainsFunc(languageVariables, isGiven) || isNoLanguage(os.Getenv("LC_ALL")) {
		return env
	}
	var language []string
	for _, name := range languageVariables {
		value := os.Getenv(name)
		overrides := len(language) > 0 // as LC_NUMERIC=C does a LANG
		if isPlain(value, "_.@:-") && (overrides || !isNoLanguage(value)) {
			language = append(language, name+"="+value)
		}
	}
	// An image seldom has the user's locale, and without a locale some programs fall back to ASCII.
	if len(language) > 0 && s.Code().UsesImage() {
		language = append(language, "LC_CTYPE=C.UTF-8")
	}
	return append(env, language...)
}

func isNoLanguage(locale string) bool {
	base, _, _ := strings.Cut(locale, ".")
	return base == "C" || base == "POSIX"
}

func isUTC(zone string) bool {
	return slices.Contains([]string{"UTC", "UTC0", "UCT", "Universal", "Zulu"}, strings.TrimPrefix(zone, "Etc/"))
}

// isPlain reports whether a value is short, and made of ASCII letters, digits and the punctuation.
func isPlain(value, punctuation string) bool {
	const maxLength = 128
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	return value != "" && len(value) <= maxLength && strings.Trim(value, alphanumeric+punctuation) == ""
}

// userZone returns a value for TZ that holds no path of this machine: a zone's name, or else its POSIX rule.
// It is "" on Windows, where a program learns the zone from the system.
func userZone(localtime string) string {
	zone, isSet := os.LookupEnv("TZ")
	zone = strings.TrimPrefix(zone, ":")
	switch {
	case !isSet && runtime.GOOS == "windows":
		return ""
	case !isSet:
		zone = zoneOfFile(localtime)
	case strings.HasPrefix(zone, "/"):
		zone = zoneOfFile(zone)
	}
	if !isPlain(zone, "/_+-,.:<>") || strings.Contains(zone, "..") {
		return "UTC" // as the C library has it
	}
	return zone
}

// zoneWithOffset returns a value for TZ that is right at that time. Windows has names for zones that no cage knows.
func zoneWithOffset(now time.Time) string {
	_, seconds := now.Zone()
	switch minutesWest := -seconds / 60; {
	case minutesWest == 0:
		return "UTC"
	case minutesWest%60 == 0: // Node reads no POSIX rule
		return fmt.Sprintf("Etc/GMT%+d", minutesWest/60)
	}
	return cmp.Or(unevenZones[now.Format("-0700")], "UTC")
}

// unevenZones has a zone for each offset that is no whole number of hours.
var unevenZones = map[string]string{
	"-0930": "Pacific/Marquesas", "-0330": "America/St_Johns", "-0230": "America/St_Johns", "+0330": "Asia/Tehran",
	"+0430": "Asia/Kabul", "+0530": "Asia/Kolkata", "+0545": "Asia/Kathmandu", "+0630": "Asia/Yangon",
	"+0845": "Australia/Eucla", "+0930": "Australia/Darwin", "+1030": "Australia/Adelaide",
	"+1245": "Pacific/Chatham", "+1345": "Pacific/Chatham",
}

func zoneOfFile(path string) string {
	// The first link has the name that the user chose, and the last may have an old alias of it.
	link, _ := localfs.Readlink(path)
	resolved, _ := localfs.EvalSymlinks(path)
	for _, target := range []string{link, path, resolved} {
		_, name, isNamed := strings.Cut(target, "/zoneinfo/")
		if isNamed {
			return strings.TrimPrefix(name, "posix/")
		}
	}
	data := sandbox.ReadZone(path)
	if data == nil {
		return ""
	}
	if name := zoneWithData(data); name != "" {
		return name
	}
	// A zone file ends with a line that has the rule now in force.
	data = bytes.TrimSuffix(data, []byte("\n"))
	return string(data[bytes.LastIndexByte(data, '\n')+1:])
}

// zoneWithData names the zone that a file is a copy of, or returns "".
func zoneWithData(data []byte) (name string) {
	declared, _ := localfs.ReadFile("/etc/timezone")
	for _, guess := range []string{strings.TrimSpace(string(declared)), "UTC"} {
		if bytes.Equal(sandbox.ReadZone(filepath.Join(zoneFolder, guess)), data) {
			return guess
		}
	}
	_ = fs.WalkDir(localfs.DirFS(zoneFolder), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // the rule will do
		}
		info, err := entry.Info()
		if err == nil && info.Size() == int64(len(data)) && bytes.Equal(sandbox.ReadZone(zoneFolder+"/"+path), data) {
			name = path
			return fs.SkipAll
		}
		return nil
	})
	return name
}
