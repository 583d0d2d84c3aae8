package grant

import (
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/internal/guarded"
)

// A danger says how a sensitive place may relate to a grant.
type danger int

const (
	secret   danger = iota // a grant may not be it, hold it or lie in it
	homeDir                // a grant may lie in it
	runnable               // a grant that only reads may hold it or lie in it
	system                 // any grant that only reads is fine
	never                  // no flag allows a grant in it
)

// A place is a sensitive path.
type place struct {
	path   string
	what   string
	danger danger
}

// A relation says how a grant lies to a place. Its value is the verb for a message.
type relation string

const (
	unrelated relation = ""
	is        relation = "is"
	contains  relation = "contains"
	liesIn    relation = "lies in"
)

const clientSettings = "a client's settings"

var (
	socketNames = []string{"docker.sock", "podman.sock", "containerd.sock", "crio.sock"}

	inHome = map[string][]string{
		"a store of credentials": slices.Concat(guarded.CredentialFolders, []string{
			".docker", ".netrc", ".npmrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf", ".vault-token",
			".terraform.d", ".pki", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings.xml",
			".bash_history", ".zsh_history", ".mozilla", ".local/share/keyrings", ".local/share/kwalletd",
			".config/gcloud", ".config/gh", ".config/glab-cli", ".config/op", ".config/rclone", ".config/containers",
			".config/google-chrome", ".config/chromium", ".config/BraveSoftware", "Library/Keychains",
			"Library/Cookies", "Library/Safari", "Library/Application Support/Google/Chrome",
			"Library/Application Support/Chromium", "Library/Application Support/BraveSoftware",
			"Library/Application Support/Microsoft Edge", "Library/Application Support/Firefox",
		}),
		clientSettings: {
			".claude", ".claude.json", ".cursor", ".codex", ".gemini", ".copilot", ".codeium", ".vscode", ".kiro",
			".cline", ".continue", ".junie", ".qwen", ".roo", ".windsurf", ".lmstudio", ".factory", ".vscode-server",
			".cursor-server", ".vscode-insiders", ".vim", ".vimrc", ".emacs", ".emacs.d",
			".opencode", ".amp", ".agents", ".config/agents", "AppData/Roaming/Block",
		},
		"a container engine's storage":  {".local/share/containers", ".local/share/docker"},
		"a container engine's settings": {".config/docker"},
		"your policy for mcpcage":       {".config/mcpcage"},
		"a start-up file": {
			".profile", ".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases",
			".zshrc", ".zshenv", ".zprofile", ".zlogin", ".xprofile", ".xinitrc", ".pam_environment", ".gitconfig",
			".config/git", ".config/fish", ".config/autostart", ".config/systemd", ".config/environment.d",
			"Library/LaunchAgents",
		},
	}

	// Clients and editors keep their settings under these names, in the folder that each system has for that.
	settingsFolders = []string{".config", "Library/Application Support", "AppData/Roaming"}
	applications    = []string{
		"Claude", "Code", "Code - Insiders", "Code - OSS", "VSCodium", "Cursor", "Windsurf", "Kiro", "Trae", "Zed", "zed",
		"devin", "opencode", "goose", "amp", "crush", "github-copilot", "JetBrains", "nvim", "emacs", "helix",
		"sublime-text", "Sublime Text", "direnv", "mise",
	}

	inSystem = []place{
		{"/proc", "the kernel's own", never}, {"/sys", "the kernel's own", never}, {"/dev", "the kernel's own", never},
		{CageFolder, "the cage's own", never},
		{"/etc/shadow", "a store of credentials", secret}, {"/etc/ssh", "a store of credentials", secret},
		{"/etc/ssl/private", "a store of credentials", secret}, {"/run/secrets", "a store of credentials", secret},
		{"/run/docker.sock", "a container engine's socket", secret}, {"/run/docker", "a container engine's socket", secret},
		{"/run/containerd", "a container engine's socket", secret}, {"/run/podman", "a container engine's socket", secret},
		{"/var/lib/docker", "a container engine's storage", secret},
		{"/var/lib/containers", "a container engine's storage", secret},
		{"/run/containers", "a container engine's storage", secret},
		{"/run/dbus", "a socket that controls the machine", secret},
		{"/run/systemd", "a socket that controls the machine", secret},
		{"/run/user", "a socket that controls the session", secret},
		{"/etc/claude-code", clientSettings, secret}, {"/etc/codex", clientSettings, secret},
		{"/etc/gemini-cli", clientSettings, secret}, {"/etc/opencode", clientSettings, secret},
		{"/etc/ampcode", clientSettings, secret},
		{"/etc", "a system folder", system}, {"/boot", "a system folder", system},
		{"/var/spool/cron", "a system folder", system},
		{"/Library/LaunchAgents", "a system folder", system}, {"/Library/LaunchDaemons", "a system folder", system},
		{"/Applications", "a system folder", system}, {"/opt/homebrew", "a system folder", system},
		// No symlink leads from there to /Users, so no other entry would match.
		{"/System/Volumes", "macOS's second path to every file", never},
	}

	inVariable = map[string]string{
		"DOCKER_HOST": "a container engine's socket", "CONTAINER_HOST": "a container engine's socket",
		"SSH_AUTH_SOCK": "the SSH agent's socket", "XDG_RUNTIME_DIR": "a socket that controls the session",
		"GNUPGHOME": "a store of credentials", "KUBECONFIG": "a store of credentials",
		"DOCKER_CONFIG": "a store of credentials", "REGISTRY_AUTH_FILE": "a store of credentials",
		"CONTAINERS_CONF": "a container engine's settings", "CONTAINERS_CONF_OVERRIDE": "a container engine's settings",
		"CLAUDE_CONFIG_DIR": clientSettings, "CODEX_HOME": clientSettings, "COPILOT_HOME": clientSettings,
		"OPENCODE_CONFIG": clientSettings, "OPENCODE_CONFIG_DIR": clientSettings, "GOOSE_PATH_ROOT": clientSettings,
		"CLINE_DIR": clientSettings, "CLINE_DATA_DIR": clientSettings, "CLINE_MCP_SETTINGS_PATH": clientSettings,
		"CONTINUE_GLOBAL_DIR": clientSettings, "CLAUDE_CODE_PLUGIN_CACHE_DIR": clientSettings,
		"GEMINI_CLI_SYSTEM_SETTINGS_PATH": clientSettings, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH": clientSettings,
	}
)

// Homes returns the home folder by the environment and by the user database.
func Homes() []string {
	var homes []string
	if home, err := os.UserHomeDir(); err == nil {
		homes = append(homes, filepath.Clean(home))
	}
	if u, err := user.Current(); err == nil && u.HomeDir != "" && !slices.Contains(homes, u.HomeDir) {
		homes = append(homes, filepath.Clean(u.HomeDir))
	}
	return slices.DeleteFunc(homes, func(home string) bool { return !filepath.IsAbs(home) || home == "/" })
}

// sensitivePlaces lists the places by their resolved paths, the most telling first.
func sensitivePlaces(state, cache string) []place {
	homes, seen := Homes(), folders{}
	places := make([]place, 0, 64+192*len(homes))
	add := func(path, what string, d danger) {
		if !filepath.IsAbs(path) {
			return
		}
		// Where it is a link, both the link and what it points to count.
		link, target := seen.ends(path)
		places = append(places, place{target, what, d})
		if link != target {
			places = append(places, place{link, what, d})
		}
	}
	for _, home := range homes {
		add(home, "the home folder", homeDir)
	}
	add(cache, "mcpcage's cache of installed servers", never)
	add(state, "mcpcage's own state", secret)
	first := len(places)
	settings := []string{os.Getenv("XDG_CONFIG_HOME")}
	for _, home := range homes {
		for what, names := range inHome {
			for _, name := range names {
				add(filepath.Join(home, name), what, secret)
			}
		}
		for _, folder := range settingsFolders {
			settings = append(settings, filepath.Join(home, folder))
		}
	}
	for _, folder := range settings {
		for _, name := range applications {
			add(filepath.Join(folder, name), clientSettings, secret)
		}
	}
	for name, what := range inVariable {
		add(strings.TrimPrefix(os.Getenv(name), "unix://"), what, secret)
	}
	slices.SortFunc(places[first:], func(a, b place) int { return strings.Compare(a.path, b.path) })
	for _, p := range slices.Concat(inSystem, windowsPlaces()) {
		add(p.path, p.what, p.danger)
	}
	if store.Exists("/tmp/.X11-unix") {
		add("/tmp/.X11-unix", "a socket that controls the session", secret)
	}
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		add(dir, "a folder on PATH", runnable)
	}
	for _, dir := range SystemFolders {
		add(dir, "a system folder", system)
	}
	return places
}

// ClientFolder returns the place of a client's settings that a resolved path is or lies in, or "".
func (p *Policy) ClientFolder(path string) string {
	for _, sensitive := range p.places() {
		if sensitive.what == clientSettings && withinFold(path, sensitive.path) {
			return sensitive.path
		}
	}
	return ""
}

func isSymlink(path string) bool {
	info, err := localfs.Lstat(path)
	return err == nil && info.Mode()&os.ModeSymlink != 0
}

// relation says how a grant of path is sensitive because of p, if it is.
func (p place) relation(path string, write bool) relation {
	own, other := strings.ToLower(p.path), strings.ToLower(path) // some file systems ignore case
	holds, inside := Within(own, other), Within(other, own)
	switch {
	case p.danger == system && !write:
		return unrelated
	case holds && inside:
		return is
	case p.danger == runnable && !write:
		return unrelated
	case holds:
		return contains
	case inside && p.what == clientSettings && Within(filepath.Dir(path), filepath.Join(p.path, "worktrees")):
		return unrelated // a checkout that the client made
	case inside && p.danger != homeDir:
		return liesIn
	}
	return unrelated
}

// placesByName finds the credentials and sockets that path lies in or directly holds, by their names alone.
func placesByName(path string) []place {
	var places []place
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		switch name := filepath.Base(dir); {
		case hasFold(guarded.CredentialFolders, name):
			places = append(places, place{dir, "a store of credentials", secret})
		case hasFold(applications, name) && isSettingsFolder(filepath.Dir(dir)): // as WSL shows the Windows user's
			places = append(places, place{dir, clientSettings, secret})
		case hasFold(socketNames, name):
			places = append(places, place{dir, "a container engine's socket", secret})
		}
	}
	for _, name := range slices.Concat(guarded.CredentialFolders, socketNames) {
		if store.Exists(filepath.Join(path, name)) {
			places = append(places, placesByName(filepath.Join(path, name))[0])
		}
	}
	return places
}

// commandPlaces returns the file or folder, at or above a write grant, from which a tool takes commands to run.
// The folders above the project don't count, since a client may have made that checkout in a folder of its own.
func (p *Policy) commandPlaces(path string, write bool) []place {
	if !write {
		return nil
	}
	top := "/"
	if Within(path, p.root) {
		top = p.root
	} else if before, rest, found := strings.Cut(filepath.ToSlash(path), "/.claude/worktrees/"); found {
		checkout, _, _ := strings.Cut(rest, "/")
		top = filepath.FromSlash(before + "/.claude/worktrees/" + checkout)
	}
	byName := guarded.NewPolicy([]guarded.Grant{{Path: cagepath.Of(top)}}, nil)
	info, err := localfs.Stat(path)
	var found []place
	for dir := path; dir != top && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		isFolder := dir != path || err == nil && info.IsDir()
		if byName.Judge(cagepath.Of(dir), isFolder).Rule&guarded.Runs != 0 {
			found = []place{{dir, "where a tool finds commands to run", secret}}
		}
	}
	return found
}

func isSettingsFolder(path string) bool {
	return slices.ContainsFunc(settingsFolders[1:], func(folder string) bool {
		return strings.HasSuffix(strings.ToLower(filepath.ToSlash(path)), "/"+strings.ToLower(folder))
	})
}

func hasFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
