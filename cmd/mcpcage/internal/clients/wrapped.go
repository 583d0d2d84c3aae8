package clients

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

const lockName = "mcp.lock"

// namesMcpcage reports whether the entry's command is called mcpcage, whatever program it is.
func (e *entry) namesMcpcage() bool {
	base := e.command[strings.LastIndexAny(e.command, `/\`)+1:]
	return strings.TrimSuffix(strings.ToLower(base), ".exe") == installed.Name || installed.IsSelf(e.command)
}

// impostor says why an entry that names mcpcage may run something else, or returns "".
func (e *entry) impostor(m host.Machine) string {
	for _, v := range e.env {
		if name := strings.ToUpper(v.name); e.controlsMcpcage(name) {
			remedy := "for the server, write it as " + host.EnvPrefix + v.name
			if slices.Contains(networkVariables, name) {
				remedy += "; for mcpcage's own connections, " + networkRemedy
			}
			return "the variable " + v.name + " can replace or steer mcpcage; " + remedy
		}
	}
	path, onPath := e.pathOf(e.command, e.workDir()), installed.OnPath()
	inProject := e.folder != "" && strings.HasPrefix(path, e.folder+string(filepath.Separator))
	switch {
	case e.refuseShares() != nil: // mcpcage takes its own command line for the user's word
		return "the entry has a network path, and starting it would sign you in to that host"
	case e.envFile != "":
		return "the envFile can replace or steer mcpcage; for the server, pass that file with --env-file"
	case filepath.Base(e.command) == e.command && e.hasNamesake():
		return "the project has a program named " + e.command + ", which Windows runs in place of the one on PATH"
	case filepath.Base(e.command) == e.command, path != "" && path == onPath, e.command == installed.CopyPath(m.StateDir):
		return ""
	case hasPrefix(path, "/proc/", "/dev/"), inProject && resolved(path) != path:
		return "the command is a link, which may lead elsewhere for the client"
	case installed.IsSelf(path), onPath != "" && resolved(path) == resolved(onPath):
		return ""
	case !store.Exists(path):
		return "the command is not on this machine; plain mcpcage works wherever it is on PATH"
	}
	return "the command is named mcpcage, but is neither this program nor the mcpcage on PATH"
}

const networkRemedy = "move the entry to your user-level config, or set the variable in the client's own environment"

// hasNamesake reports whether the command would be found in the project folder, where Windows looks first.
func (e *entry) hasNamesake() bool {
	if runtime.GOOS != "windows" || e.folder == "" {
		return false
	}
	found, err := localfs.LookPath(filepath.Join(cmp.Or(e.workDir(), e.folder), e.command))
	return err == nil && !installed.IsSelf(found) || errors.Is(err, localfs.ErrShare)
}

// The variables that configure mcpcage, or a program that it runs outside the cage.
var (
	hostSettings = []string{
		"PATH", "HOME", "USERPROFILE", "TMPDIR", "TMP", "TEMP", "SHELL", "ENV", "BASH_ENV", "BROWSER", "EDITOR", "VISUAL",
		"PAGER", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "GODEBUG", "GCONV_PATH", "PREFIX", "VIRTUAL_ENV",
		"DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH", "DOCKER_TLS", "DOCKER_TLS_VERIFY",
		"CONTAINER_HOST", "CONTAINER_CONNECTION", "CONTAINER_SSHKEY", "REGISTRY_AUTH_FILE", "STORAGE_OPTS",
		"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSLKEYLOGFILE", "NETRC", "SSH_AUTH_SOCK", "GNUPGHOME", "HOSTALIASES",
		"LOCALDOMAIN", "RES_OPTIONS", "SHELLOPTS", "BASHOPTS", "PS4", "CDPATH", "ZDOTDIR", "PERL5OPT", "PERL5LIB",
		"PERLLIB", "GLIBC_TUNABLES", "LOCPATH", "LD_DEBUG_OUTPUT", "DESTDIR", "NPM_EXECPATH",
	}
	hostSettingPrefixes = []string{
		"MCPCAGE_", "XDG_", "DBUS_", "CONTAINERS_", "PODMAN_", "SSL_CERT_", "OPENSSL_", "BASH_FUNC_",
		"NODE_", "NPM_CONFIG_", "PYTHON", "UV_", "PIP_", "CONDA_", "GIT_", "SSH_ASKPASS",
		"NVM_", "VOLTA_", "FNM_", "ASDF_", "MISE_", "PYENV_", "NODENV_", "COREPACK_", "PASSWORD_STORE_",
	}
	// These say which cmd.exe and docker.exe are used, and where mcpcage, npm and uv find their settings.
	windowsSettings = []string{
		"COMSPEC", "PATHEXT", "SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMFILES", "PROGRAMDATA", "APPDATA", "LOCALAPPDATA",
		"HOMEDRIVE", "HOMEPATH",
	}
	harmlessPrefixes = []string{host.EnvPrefix, "MCPCAGE_RUNTIME", "NODE_ENV", "PYTHONUNBUFFERED", "PYTHONIOENCODING"}
)

// controlsMcpcage reports whether a variable decides what runs. A project's config also mustn't choose where approvals
// are kept, whom mcpcage trusts on the network, or the settings of the container engine, npm, uv and git.
func (e *entry) controlsMcpcage(name string) bool {
	isSetting := slices.Contains(hostSettings, name) ||
		runtime.GOOS == "windows" && slices.Contains(windowsSettings, name) ||
		hasPrefix(name, hostSettingPrefixes...) && !hasPrefix(name, harmlessPrefixes...)
	loadsCode := hasPrefix(name, "LD_PRELOAD", "LD_LIBRARY_PATH", "LD_AUDIT", "LD_ORIGIN_PATH", "DYLD_")
	findsCommand := (name == "PATH" || name == "PATHEXT") && filepath.Base(e.command) == e.command
	return loadsCode || findsCommand || isSetting && e.file.project != ""
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// A line is what the arguments of an entry that runs mcpcage say.
type line struct {
	command string // proxy or run
	flags   map[string]string
}

func (e *entry) line() line {
	valueFlags := []string{"--lock", "--name", "--id", "--runtime", "--timeout", "--env-file", "--url", "--header"}
	l := line{flags: map[string]string{}}
	for i := 0; i < len(e.args) && e.args[i] != "--"; i++ {
		flag, value, joined := strings.Cut(e.args[i], "=")
		if !joined && slices.Contains(valueFlags, flag) && i+1 < len(e.args) {
			i++
			value = e.args[i]
		}
		if strings.HasPrefix(flag, "-") {
			l.flags[flag] = value
		} else if l.command == "" {
			l.command = flag
		}
	}
	return l
}

// isProxy reports whether the entry has been rewritten, by protect or by hand.
func (e *entry) isProxy() bool {
	return e.problem == nil && e.namesMcpcage() && e.line().command == "proxy"
}

// proxied returns the servers that an entry which is a proxy serves. There is at least one.
func (e *entry) proxied(m host.Machine) ([]*host.Server, error) {
	l := e.line()
	path := e.pathOf(l.flags["--lock"], e.workDir())
	if _, named := l.flags["--lock"]; !named && path != "" {
		if _, err := lockFolderOf(path); err != nil && e.file.project != "" {
			return nil, err
		}
		for !store.Exists(filepath.Join(path, lockName)) && path != filepath.Dir(path) {
			path = filepath.Dir(path)
		}
		path = filepath.Join(path, lockName)
	}
	if path == "" {
		return nil, errVaries
	}
	lock, err := lockfile.Load(path)
	if err != nil {
		return nil, err
	}
	if name := l.flags["--name"]; name != "" && !strings.Contains(name, " ") && !slices.Contains(lock.Names(), name) {
		return nil, problem.New("%s has no server named %q, so the entry starts nothing", tildePath(path), name).
			Kind(errNoServer).Hint("delete the entry, or %s", e.unwrapRemedy())
	}
	servers, err := m.Servers(lock, strings.Fields(l.flags["--name"]), nil)
	if err == nil && len(servers) == 0 {
		err = host.NoServers(path)
	}
	for _, s := range servers {
		if err == nil {
			_, err = s.Entry()
		}
	}
	return servers, err
}

var (
	errVaries   = errors.New("which mcp.lock the entry uses depends on where the client is started")
	errNoServer = errors.New("mcp.lock lacks the entry's server")
)

func (e *entry) unwrapRemedy() string {
	return "restore its uncaged command with `mcpcage unwrap " + problem.ShellWord(e.name) + "`"
}

// proxyLaunch returns the entry that serves a locked server. moved are the variables that the store takes over.
func (a *adoption) proxyLaunch(m host.Machine, moved []string) (launch, error) {
	c, inProject := a.file.client, a.file.project != ""
	program, err := installed.This(m.StateDir)
	if err != nil {
		return launch{}, err
	}
	command, err := program.Command(inProject)
	lock := []string{"--lock", a.file.lock(m)}
	if inProject && c != &anyClient { // which may start it anywhere
		lock = c.lockFlag()
	}
	l := launch{command: command, args: slices.Concat([]string{"proxy"}, lock, []string{"--name", a.Name})}
	if path := a.proxysEnvFile(); path != "" { // the client would put these in mcpcage's own environment
		if name, inside := store.Below(path, a.file.project); inProject && inside && filepath.IsAbs(path) {
			path = name
		}
		if !hasPrefix(path, "$", "~") && !filepath.IsAbs(path) && inProject && c.workspace != "" {
			path = c.workspace + "/" + path
		}
		l.args = append(l.args, "--env-file", path)
	}
	for _, v := range a.variables {
		if !slices.Contains(moved, v.name) {
			l.env = append(l.env, variable{host.EnvPrefix + v.name, v.value})
		}
	}
	for _, v := range a.env {
		name := strings.ToUpper(v.name)
		if !a.isRemoteOrBridge() || !slices.Contains(networkVariables, name) {
			continue
		}
		if a.controlsMcpcage(name) {
			return launch{}, problem.New("with %s, the project's config would choose who can read your login", v.name).
				Hint("%s", networkRemedy)
		}
		l.env = append(l.env, v)
	}
	if a.file.client.id == "codex" { // which passes on no others
		l.passed = a.passedOn
	}
	for _, name := range ownFolders {
		if dir := os.Getenv(name); dir != "" && !inProject { // a client wouldn't pass it on
			dir, _ = filepath.Abs(dir)
			l.env = append(l.env, variable{name, dir})
		}
	}
	return l, err
}

var ownFolders = []string{"MCPCAGE_STATE_DIR", "MCPCAGE_CACHE_DIR"}

func (p place) lock(m host.Machine) string {
	if p.project == "" {
		return m.PersonalLock()
	}
	return filepath.Join(p.project, lockName)
}
