//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
)

// nobody is the user and the group of all that runs on a machine.
const nobody = 65534

// A machine is the made-up computer of one server. It lives in this process's namespaces, and goes with them.
type machine struct {
	job
	serverCase
	home, project string
	build         string // the folder of the mcpcage on PATH
}

func newMachine(j job, c serverCase) (*machine, error) {
	m := &machine{job: j, serverCase: c, home: madeUpHome, build: withRecipes}
	m.project = filepath.Join(m.home, "shop")
	err := errors.Join(
		syscall.Mount("proc", "/proc", "proc", 0, ""),
		makeRoomForHome(),
		syscall.Mount("tmpfs", j.path("machine"), "tmpfs", 0, "mode=755"))
	if err != nil {
		return nil, err
	}
	if err := m.setUpNetwork(); err != nil {
		return nil, err
	}
	trusted, err := startMock(c)
	if err != nil {
		return nil, err
	}
	forRegistry, _ := os.ReadFile(os.Getenv("NODE_EXTRA_CA_CERTS"))
	opener := "#!/bin/sh\necho \"$1\" >>" + m.openedFile() + "\n"
	npm, err := exec.LookPath("npm")
	npm = fmt.Sprintf(npmWrapper, npm, j.path("npm", j.Name+".lock"))
	return m, errors.Join(err,
		os.WriteFile(j.path("machine", "ca.pem"), append(trusted, forRegistry...), 0o644),
		os.Mkdir(j.path("machine", "bin"), 0o755),
		os.WriteFile(j.path("machine", "bin", "xdg-open"), []byte(opener), 0o755),
		os.WriteFile(j.path("machine", "bin", "npm"), []byte(npm), 0o755))
}

// npmWrapper has npm resolve a server's packages starting from its last result. That spares most of a run's processor
// time, and gives both builds of mcpcage the same packages.
const npmWrapper = `#!/bin/sh
npm=%q last=%q
case "$*" in *--package-lock-only*) ;; *) exec "$npm" "$@" ;; esac
[ ! -e "$last" ] || cp "$last" package-lock.json
"$npm" "$@" && cp package-lock.json "$last"
`

// openedFile gets each address that the machine's xdg-open is given.
func (m *machine) openedFile() string { return m.path("machine", "user", "opened") }

func (m *machine) expand(text string) string { return strings.ReplaceAll(text, "<project>", m.project) }

func (m *machine) command(ctx context.Context, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "/usr/bin/env", words...) // which looks in the machine's PATH
	ca := m.path("machine", "ca.pem")
	cmd.Env = []string{
		"HOME=" + m.home, "USER=nobody", "SHELL=/bin/sh", "TMPDIR=" + m.path("machine", "user", "tmp"),
		"PATH=" + m.path(m.build) + ":" + m.path("machine", "bin") + ":" + os.Getenv("PATH"),
		"NODE_EXTRA_CA_CERTS=" + ca, "SSL_CERT_FILE=" + ca, "DBUS_SESSION_BUS_ADDRESS=disabled:",
		"npm_config_registry=" + m.Registry, "npm_config_cache=" + m.path("npm"),
		"MCPCAGE_RUNTIME=" + m.Runtime, "MCPCAGE_CACHE_DIR=" + m.path("cache"), "MCPCAGE_OSV=off",
	}
	if m.Zone != "" {
		cmd.Env = append(cmd.Env, "TZ="+m.Zone)
	}
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = m.project, os.Stderr, time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	return cmd
}

// shell runs a line, and returns all that it printed.
func (m *machine) shell(ctx context.Context, line string) (string, error) {
	cmd := m.command(ctx, "sh", "-ec", line)
	cmd.Stderr = nil
	out, err := cmd.CombinedOutput()
	log.Printf("$ %s\n%s", line, out)
	return string(out), err
}

// An entry is a server in .mcp.json.
type entry struct {
	Command string            `json:"command"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env,omitempty"`
}

type config struct {
	Servers map[string]entry `json:"mcpServers"`
}

func (m *machine) readmeEntry() entry {
	words := strings.Fields(m.Line)
	e := entry{Command: words[0], Env: map[string]string{}}
	for _, word := range words[1:] {
		e.Args = append(e.Args, m.expand(word))
	}
	for name, value := range m.Env {
		e.Env[name] = m.expand(value)
	}
	return e
}

// reset gives the user a new home and project, at the same paths as before.
func (m *machine) reset(ctx context.Context) error {
	user := m.path("machine", "user")
	entries, _ := json.Marshal(config{map[string]entry{m.Name: m.readmeEntry()}})
	err := errors.Join(os.RemoveAll(user), os.RemoveAll(m.home), os.MkdirAll(m.project, 0o755),
		os.Mkdir(user, 0o755), os.Mkdir(filepath.Join(user, "tmp"), 0o700),
		os.WriteFile(filepath.Join(m.project, ".mcp.json"), entries, 0o644))
	for name, content := range m.Files {
		file, mode := filepath.Join(m.project, name), os.FileMode(0o644)
		if below, inHome := strings.CutPrefix(name, "~/"); inHome {
			file, mode = filepath.Join(m.home, below), 0o600 // some servers refuse a key that others can read
		}
		err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(m.expand(content)), mode))
	}
	chown := exec.Command("chown", "-R", fmt.Sprint(nobody, ":", nobody), user, m.home)
	if err := errors.Join(err, chown.Run()); err != nil {
		return err
	}
	const commit = `git config --global user.name Ann; git config --global user.email ann@example.com
export GIT_AUTHOR_DATE=2026-01-01T00:00Z GIT_COMMITTER_DATE=2026-01-01T00:00Z
git init -qb main; git add .; git commit -qm 'Feed the marmot'`
	return m.command(ctx, "sh", "-ec", commit).Run()
}

// lacks names a program that the case needs and this computer doesn't have, or is "".
func (m *machine) lacks() string {
	needed := append([]string{strings.Fields(m.Line)[0]}, m.Needs...)
	if m.Service != "" {
		needed = append(needed, serviceProgram(m.Service))
	}
	if m.Uncaged != "" {
		needed = append(needed, "chromium")
	}
	for _, program := range needed {
		if _, err := exec.LookPath(program); err != nil {
			return program
		}
	}
	return ""
}

func serviceProgram(service string) string {
	if service == "redis" {
		return "redis-server"
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/postgres"); len(found) > 0 {
		return found[0]
	}
	return service
}

// startService starts the case's database, if it has one. The password is the token.
func (m *machine) startService(ctx context.Context) error {
	if m.Service == "" {
		return nil
	}
	dir, program := m.path("machine", "service"), serviceProgram(m.Service)
	if err := errors.Join(os.Mkdir(dir, 0o700), os.Chown(dir, nobody, nobody)); err != nil {
		return err
	}
	line, port := "exec redis-server", "6379"
	if m.Service == "postgres" {
		line, port = fmt.Sprintf(`echo %s >password
%s/initdb --no-sync -U app --auth=scram-sha-256 --pwfile=password data
echo "create table pets as select 'marmot' as name" | %s --single -D data postgres
exec %[3]s -D data -h 127.0.0.1 -k ''`, token, filepath.Dir(program), program), "5432"
	}
	cmd := m.command(ctx, "sh", "-ec", line)
	cmd.Dir = dir
	if err := cmd.Start(); err != nil {
		return err
	}
	return await(ctx, "127.0.0.1:"+port, time.Minute)
}

// await waits until something listens at an address.
func await(ctx context.Context, address string, limit time.Duration) error {
	for deadline := time.Now().Add(limit); ; time.Sleep(100 * time.Millisecond) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err == nil {
			return conn.Close()
		}
		if time.Now().After(deadline) {
			return err
		}
	}
}

// uncagedEntry returns the README's entry, but with the package's program in place of npx. install returns the
// folder that has the package in its node_modules.
func (m *machine) uncagedEntry(ctx context.Context, install installer) (entry, error) {
	e := m.readmeEntry()
	e.Args = append(e.Args, strings.Fields(m.Uncaged)...)
	r, isPackage := m.npmPackage()
	if !isPackage {
		return e, nil
	}
	folder, err := install(ctx, r)
	if err != nil {
		return e, err
	}
	var manifest struct{ Bin any }
	if err := readJSON(filepath.Join(folder, "node_modules", r.Name, "package.json"), &manifest); err != nil {
		return e, err
	}
	program := path.Base(r.Name)
	if programs, ok := manifest.Bin.(map[string]any); ok && programs[program] == nil {
		for program = range programs { // npx runs such a package only if they are all the same
			break
		}
	}
	e.Command = filepath.Join(folder, "node_modules", ".bin", path.Base(program)) // npm links it without a scope
	e.Args = e.Args[len(strings.Fields(m.Line))-1-len(r.Args):]
	return e, nil
}

type installer func(context.Context, launcher.Request) (folder string, err error)

// borrowInstall returns what mcpcage installed, below an overlay that takes the server's writes.
func (m *machine) borrowInstall(_ context.Context, r launcher.Request) (string, error) {
	installed := m.installed(r)
	if installed == "" {
		return "", errors.New("mcpcage didn't install it")
	}
	upper, work, merged := m.path("machine", "upper"), m.path("machine", "work"), m.path("machine", "install")
	return merged, errors.Join(os.Mkdir(upper, 0o755), os.Mkdir(work, 0o755), os.Mkdir(merged, 0o755),
		syscall.Mount("overlay", merged, "overlay", 0, "lowerdir="+installed+",upperdir="+upper+",workdir="+work))
}

// installWithNpm installs a package as npx would, with its scripts.
func (m *machine) installWithNpm(ctx context.Context, r launcher.Request) (string, error) {
	folder := m.path("machine", "plain")
	if err := errors.Join(os.Mkdir(folder, 0o755), os.Chown(folder, nobody, nobody)); err != nil {
		return "", err
	}
	said, err := m.install(ctx, "npm install --no-audit --no-fund --loglevel error --prefix "+problem.ShellWord(folder)+
		" "+problem.ShellWord(r.Name+"@"+r.Spec))
	if err != nil {
		first, _, _ := strings.Cut(strings.TrimSpace(said), "\n")
		return "", fmt.Errorf("npm can't install it here: %.200q", first)
	}
	return folder, nil
}

// installed returns the files of a package in mcpcage's cache. Of several, the largest had its install scripts run.
func (m *machine) installed(r launcher.Request) (files string) {
	records, _ := filepath.Glob(m.path("cache", "npm", "*", "record.json"))
	var largest int64
	for _, file := range records {
		var record struct {
			Label string
			Size  int64
		}
		if readJSON(file, &record) == nil && record.Label == r.Name+"@"+r.Spec && record.Size > largest {
			files, largest = filepath.Join(filepath.Dir(file), "files"), record.Size
		}
	}
	return files
}

func readJSON(file string, v any) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, v)
}
