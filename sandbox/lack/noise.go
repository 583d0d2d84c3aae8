package lack

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// A Weight says how likely a lack is to change a server's answer.
type Weight int

// The weights.
const (
	// Noise is what runtimes and libraries look for unasked. It matters only to a call that names the very path.
	Noise Weight = iota
	// Minor lacks are those that programs usually do without. They may explain a failure.
	Minor
	// Major lacks may make a success wrong.
	Major
)

// The tables hold patterns for [filepath.Match].
var (
	// A runtime looks for these beside the code that it loads, and in each folder above that.
	manifests = []string{
		"package.json", "package-lock.json", "pnpm-*.yaml", "yarn.lock", "tsconfig*.json", "jsconfig.json", "deno.json*",
		"pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "uv.toml", "go.mod", "go.work", "Gemfile",
	}
	// These are noise as any part of a path.
	probed = []string{
		"node_modules", ".env", ".env.*", ".envrc", ".npmrc", ".yarnrc*", ".pnp.*", "bunfig.toml", ".browserslistrc",
		".nvmrc", ".node-version", ".python-version", ".tool-versions", "pyvenv.cfg", "pybuilddir.txt", "*.pyc", "*._pth",
		"openssl.cnf", "cacert.pem", "LC_*", "*.mo", "zoneinfo", "terminfo", "gconv", "fontconfig", "nscd", "glibc-hwcaps",
		"cert.pem", ".X11-unix", ".ICE-unix", ".X*-lock", "pnpify", ".pnpify",
	}
	// These are noise in the home folder, with all below them.
	probedInHome = []string{
		".gitconfig", ".config/git", ".netrc", "_netrc", ".curlrc", ".config/curlrc", ".wgetrc", ".npm", ".node_*",
		".local/lib", ".bash*", ".profile", ".zsh*", ".inputrc", ".terminfo", ".fonts*", ".local/share/fonts", ".icons",
		".pki", ".config/user-dirs.*", ".config/mimeapps.list", ".local/share/mime", ".local/share/applications",
		".pgpass", ".postgresql", ".my.cnf", ".Xauthority", ".config/go",
	}
	// Programs make these for themselves, and go on without them.
	dispensable = []string{
		"*.log", "logs", ".cache", "*_cache", "index.lock", "*.pid", "update-notifier-*", "chromium", "google-chrome",
	}
	// A clipboard library looks for these as it is loaded.
	clipboards = []string{"xclip", "xsel", "wl-copy", "wl-paste", "termux-clipboard-*", "clip.exe"}
	// A socket with such a name is a service that the server works with, and not one that a library tries.
	serviceSockets = []string{"*.sock", ".s.PGSQL.*"}
	// Programs look for these folders themselves to learn what kind of system they are on.
	landmarks     = []string{"/home", "/Users", "/mnt", "/mnt/c", "/media", "/Volumes", "/opt", "/srv", "/snap", "/nix"}
	systemFolders = []string{
		"/etc", "/usr", "/bin", "/sbin", "/run", "/var/run", "/var/cache", "/var/db", "/var/lib/dbus", "/var/lib/sss",
	}
)

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		isMatch, _ := filepath.Match(pattern, name)
		return isMatch
	})
}

func hasPart(patterns []string, path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(part string) bool {
		return matches(patterns, part)
	})
}

// Weigh returns a lack's weight. inCall is false for what the server did by itself, as at its start.
func (j *Judge) Weigh(l Lack, inCall bool) Weight {
	own := l.Path // the names above the project say nothing of what is in it
	if grant.Within(l.Path, j.project) {
		own = strings.TrimPrefix(l.Path, j.project)
	}
	isSystem := own == l.Path && !grant.Within(l.Path, "/usr/src") &&
		slices.ContainsFunc(systemFolders, func(folder string) bool { return grant.Within(l.Path, folder) })
	switch {
	case l.Kind == supervisor.Lookup && !inCall:
		return Noise // a connection may follow
	case !inCall && j.probesForClipboard(l):
		return Noise
	case l.IsPort(), l.Kind == supervisor.Lookup:
		return Major
	case l.Kind == NoBrowser && l.Path == "", l.Kind == supervisor.Datagram && !inCall:
		return Minor
	case l.Kind == NoBrowser:
		return Major
	case l.Kind == supervisor.Private:
		return j.weighPrivate(l.Path, inCall)
	case l.Path == "/var", grant.Within(l.Path, "/var/cache/fontconfig"):
		return Noise // fontconfig tries to make the system's cache, and then uses its home
	case l.Kind == supervisor.OwnCopy:
		return j.weighOutside(l, false)
	case !inCall && (l.Kind == supervisor.Hidden || l.IsEnvFile()):
		return j.weighSettings(l)
	case l.isRead() && (j.code == Image || hasPart(probed, own)):
		return Noise // uncaged, an image wouldn't have the host's files either
	case l.isRead():
		return j.weighRead(l, inCall, isSystem)
	case l.Kind == OwnFiles && !inCall, isSystem, hasPart(dispensable, own):
		return Minor
	}
	return Major
}

func (j *Judge) weighRead(l Lack, inCall, isSystem bool) Weight {
	switch {
	case j.InProject(l):
		return j.weighInProject(l, inCall)
	case l.Kind == supervisor.Listed && !inCall:
		return Noise
	case !inCall && j.probesForEngine(l):
		return min(j.weighOutside(l, isSystem), Minor)
	}
	return j.weighOutside(l, isSystem)
}

// probesForEngine reports whether a server looked for a container engine though nothing says that it works with one.
// Many do so at their start, to offer an optional feature.
func (j *Judge) probesForEngine(l Lack) bool {
	titles := strings.ToLower(strings.Join(j.Titles, " "))
	isInTitles := func(word string) bool { return strings.Contains(titles, word) }
	return matches([]string{"docker.sock", "podman.sock"}, filepath.Base(l.Path)) && !j.hasVariable("DOCKER_HOST") &&
		!slices.ContainsFunc([]string{"docker", "podman", "container", "compose"}, isInTitles)
}

func (j *Judge) probesForClipboard(l Lack) bool {
	return l.Kind == supervisor.Program && matches(clipboards, filepath.Base(l.Path)) &&
		!strings.Contains(strings.ToLower(strings.Join(j.Titles, " ")), "clip")
}

func (j *Judge) weighInProject(l Lack, inCall bool) Weight {
	switch {
	case j.IgnoresProject:
		return Noise
	case matches(manifests, filepath.Base(l.Path)) && (!inCall || j.code != Package):
		return Noise // a package is installed elsewhere, so in a call it is the server itself that asks
	case l.Kind == supervisor.Listed && !inCall && j.runsPython():
		return Noise // Python lists the folder of its script, or with -m its working folder, to find modules
	}
	return Major
}

func (j *Judge) runsPython() bool {
	if j.code != Local {
		i := slices.Index(j.cage.Command, "-m")
		return i > 0 && strings.HasPrefix(j.cage.Command[i-1], "python")
	}
	return slices.ContainsFunc(j.cage.Command, func(word string) bool {
		return hasPart([]string{"python*", "*.py", "*venv"}, strings.TrimPrefix(word, j.project))
	})
}

func (j *Judge) weighOutside(l Lack, isSystem bool) Weight {
	var mode fs.FileMode
	if visible := j.visiblePart(l.Path); visible != "" {
		info, err := localfs.Stat(visible)
		if err != nil {
			return Noise
		}
		if visible == l.Path {
			mode = info.Mode()
		}
	}
	switch {
	case l.Path == "/", matches(manifests, filepath.Base(l.Path)), matches(landmarks, l.Path):
		return Noise
	case l.Path == "/var/tmp": // SQLite looks for a temporary folder
		return Noise
	case matches(serviceSockets, filepath.Base(l.Path)):
		return Major
	case isSystem && mode&fs.ModeSocket != 0:
		return Minor
	case isSystem:
		return Noise
	}
	inHome, isInHome := strings.CutPrefix(l.Path, sandbox.Home()+string(filepath.Separator))
	if !isInHome || !strings.HasPrefix(inHome, ".") {
		return Major
	}
	for part := inHome; part != "."; part = filepath.Dir(part) {
		if matches(probedInHome, filepath.ToSlash(part)) {
			return Noise
		}
	}
	switch {
	case slices.Contains([]string{".cache", ".config", ".local", ".local/share", ".local/state"}, inHome):
		return Noise
	case mode.IsDir() || hasPart(dispensable, inHome): // the server makes its own, in its own home
		return Minor
	}
	return Major
}
