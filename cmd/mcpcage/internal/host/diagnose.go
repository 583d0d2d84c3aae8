package host

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/monitor/upstream"
	"github.com/mcpcage/mcpcage/monitor/upstream/oauth"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

var (
	// ErrServerFailed marks an error that is the server's own, such as a crash or a missing variable, and not its cage's.
	ErrServerFailed = errors.New("the server failed")
	// ErrResourcesFailed marks the failure of a server that has started, and can't list its resources.
	ErrResourcesFailed = errors.New("the server can't list its resources")
	// ErrNeedsLogin marks the failure of a remote server for which nobody has signed in.
	ErrNeedsLogin = oauth.ErrNeedsLogin
)

const (
	maxQuotedError = 600
	missingCode    = "the cage shows only what is granted; " +
		"add the server's own files with --read PATH, or run `mcpcage lock` with the whole command again, which finds them"
)

// A symptom is something that a server says, in lower case, when the cage is in its way.
type symptom struct {
	words  []string
	remedy string
}

var (
	networkSymptom = symptom{
		words: []string{
			" enotfound", "eai_again", "enetunreach", "econnrefused", "connection refused", "fetch failed",
			"getaddrinfo", "network is unreachable", "name resolution", "no such host",
		},
		remedy: "the cage has no network but the hosts that are listed; " +
			"add a host with --egress HOST[:PORT], or allow the whole network with --allow-net",
	}
	memorySymptom = symptom{
		words:  []string{"signal: killed", "out of memory", "memoryerror"},
		remedy: "the server may have reached its limit on memory; raise that with --memory SIZE",
	}
	symptoms = []symptom{{
		words:  []string{"erofs", "read-only file system"},
		remedy: "the cage's disk is read-only; grant a folder with --write DIR, and point the server at that folder",
	}, {
		words: []string{
			"eagain", "resource temporarily unavailable", "thread_create", "new thread", "new os thread",
			"can't fork", "cannot fork",
		},
		remedy: "the server may have reached its limit on processes and threads; raise that with --pids N",
	}, {
		words:  []string{"eacces", "permission denied"},
		remedy: "a caged server has no privileges, even under root; check the permissions of the granted files",
	}, {
		words:  []string{"environment variable", "env var", "api key", "api_key", "token"},
		remedy: "the cage inherits no variables; pass a variable with --env NAME, or a credential with --secret NAME@HOST",
	}}
)

// A diagnosis finds the likely causes of a server's failure.
type diagnosis struct {
	server  *Server
	config  lockfile.Server
	code    Code
	stderr  []string // the server's last lines
	said    string   // all that the server said of its failure, in lower case
	egress  EgressFailures
	lacks   []string // the files and programs that the server was refused, with remedies
	refused RefusedError
	killed  bool // by SIGKILL, as at a limit on memory
}

func diagnose(s *Server, stderr []string, egress EgressFailures) diagnosis {
	said := strings.ToLower(strings.Join(stderr, "\n"))
	return diagnosis{server: s, config: s.config, code: s.Code(), stderr: stderr, said: said, egress: egress}
}

// has reports whether the server said any of the words.
func (d diagnosis) has(words ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(d.said, word) })
}

// wasKilled reports whether the error of a process says that SIGKILL ended it.
func wasKilled(err error) bool {
	exit, exited := errors.AsType[*sandbox.ExitError](err)
	return exited && exit.Code == 128+9
}

// explain adds to a failed capture how the process ended, what it last said, and the likely remedy.
func (d diagnosis) explain(ctx context.Context, failure *upstream.Error, process *sandbox.Process) error {
	redact := d.server.Variables().Redact
	message := problem.Shorten(redact(failure.Error()), maxQuotedError, "...")
	d.said += "\n" + strings.ToLower(problem.Shorten(redact(failure.Quoted()), maxQuotedError, ""))
	if errors.Is(failure, upstream.ErrClosed) {
		if exit := process.Wait(); exit != nil {
			message += " (" + exit.Error() + ")"
			d.killed = wasKilled(exit)
		}
	}
	if errors.Is(failure, upstream.ErrStalled) && d.refused.hasSignIn() {
		message = "it seems to wait for a sign-in: no answer to " + failure.Method
	}
	skipped := d.code.SkippedScripts()
	if d.refused.hasSignIn() { // the likelier cause
		skipped = nil
	}
	hints := d.remedies()
	switch {
	case failure.Method == "resources/list":
		hints = append(hints, resourcesHint)
	case errors.Is(failure, upstream.ErrStalled):
		hints = append(hints, "if the server is only slow, raise --timeout, as to 12m")
	case len(hints) > 0:
	case errors.Is(failure, upstream.ErrTimeout):
		hints = []string{"check that the command serves MCP on standard input and output; " +
			"if the server is only slow, raise --timeout"}
	default:
		hints = []string{"check that the command works outside mcpcage and serves MCP on standard input and output"}
	}
	if hint := d.nodeHint(ctx); hint != "" {
		hints = slices.Insert(hints, 0, hint)
	} else if len(skipped) > 0 && d.blamedScript() == "" {
		hints = append(hints, ScriptsHint(skipped))
	}
	failed := problem.WithHints(fmt.Errorf("%q started, but %s", d.server.name, message), hints...)
	kind := ErrServerFailed
	if strings.HasPrefix(failure.Method, "resources/") {
		kind = errors.Join(kind, ErrResourcesFailed)
	}
	if len(d.refused) > 0 && d.blamedScript() == "" && d.launcherHint() == "" {
		kind = errors.Join(kind, d.refused)
	}
	if name := d.blamedScript(); name != "" {
		kind = errors.Join(kind, ScriptsError{name})
	} else if len(skipped) > 0 {
		kind = errors.Join(kind, ScriptsError(skipped))
	}
	return failed.WithStderr(d.stderr).Kind(kind)
}

// A ScriptsError marks the failure of a server that may need the install scripts of these packages.
type ScriptsError []string

func (e ScriptsError) Error() string { return ScriptsHint(e) }

const resourcesHint = "if the server's resources are data that changes, use --resources live; " +
	"if you need none, --resources off"

// nodeHint says so if the server's package asks for a newer Node than its cage has.
func (d diagnosis) nodeHint(ctx context.Context) string {
	cage, err := d.code.Installed(ctx)
	if err != nil || cage.NodePackages == "" {
		return ""
	}
	if wanted, have := install.NeedsNewerNode(ctx, d.code.Request, cage); wanted != "" {
		return fmt.Sprintf("the package asks for Node %s, and this is %s; "+
			"put a newer Node first on PATH, or add --base-image default", wanted, have)
	}
	return ""
}

// ScriptsHint says how to run the install scripts of these packages.
func ScriptsHint(names []string) string {
	return "the install scripts of " + strings.Join(names, ", ") + " were not run; " +
		"if the server needs them, run them in a cage with --install-scripts " + strings.Join(names, " --install-scripts ")
}

// launcherHint explains a local command that installs as it starts.
func (d diagnosis) launcherHint() string {
	if d.code.IsPackage {
		return d.code.Request.InnerAdvice()
	}
	if d.config.Image != "" || d.config.Uncaged {
		return ""
	}
	command := expandAll(d.config.Command, d.server.lock.Root())
	for i, word := range command {
		if name, isCarried := strings.CutPrefix(word, `eval "$`); isCarried { // protect left the script in the entry
			command[i], _ = d.server.Variables().lookUp(strings.TrimSuffix(name, `"`))
		}
	}
	return launcher.Advice(command, d.server.lock.Root())
}

// missingFileHint says where the file that a server lacks should have come from.
func (d diagnosis) missingFileHint() string {
	lacksCode := d.has(
		"cannot find module", "cannot find package", "shared libraries", "shared object", "no module named")
	switch {
	case !lacksCode && !d.has("enoent", "no such file", "not accessible", "does not exist"):
		return ""
	case d.config.Image != "":
		return "the server sees only its image and what is granted; " +
			"add a folder with --read PATH, and place it with --mount-at PATH:/THERE"
	case !lacksCode:
		return "the server runs in the project folder, and sees only what is granted; " +
			"add a folder with --read PATH or --write PATH"
	case len(d.code.Packages) > 0:
		return "the package needs something that it doesn't declare; " +
			"try another version, or add that with `npx -p` or `uvx --with`"
	case d.has("no module named"):
		return missingCode + "; for installed packages, lock the path of a virtual environment's python"
	}
	return missingCode
}

// blamedScript returns a package that the output names and whose install script was skipped, or "".
func (d diagnosis) blamedScript() string {
	for _, name := range d.code.SkippedScripts() {
		lower := strings.ToLower(name)
		if d.has("/"+lower+"/", "'"+lower+"'", `"`+lower+`"`, lower+".node") {
			return name
		}
	}
	return ""
}

// hidesEnvFile reports whether the server is the project's own code, and can't see the project's .env.
func (d diagnosis) hidesEnvFile() bool {
	_, err := localfs.Stat(filepath.Join(d.server.lock.Root(), ".env"))
	return err == nil && len(d.code.Packages) == 0 && d.config.Image == "" && !slices.Contains(d.config.Read, ".env")
}

// describeUnset fills a format with what passes on variables that have no value, and with their names.
func describeUnset(s *Server, format string) (lines []string) {
	names := map[bool][]string{}
	for _, name := range s.Variables().Unset() {
		isPersonal := slices.Contains(s.personal.Env, name)
		names[isPersonal] = append(names[isPersonal], name)
	}
	if locked := names[false]; locked != nil {
		lines = append(lines, fmt.Sprintf(format, "mcp.lock", strings.Join(locked, ", ")))
	}
	if personal := names[true]; personal != nil {
		lines = append(lines, fmt.Sprintf(format, "your personal grant", strings.Join(personal, ", ")))
	}
	return lines
}

// remedies returns a hint for each likely cause of a server's failure.
func (d diagnosis) remedies() []string {
	hints := describeUnset(d.server, "%s passes on variables that are not set here: %s")
	for _, name := range d.server.Variables().MissingSecrets() {
		hints = append(hints, MissingSecretHint(name))
	}
	if hint := d.launcherHint(); hint != "" {
		return slices.Concat(hints, []string{hint}, d.lacks)
	}
	hints = slices.Concat(hints, d.egress.Lines(), d.lacks)
	if name := d.blamedScript(); name != "" {
		return append(hints, "the package "+name+" has an install script, which was not run; "+
			"to run the script in a cage, add --install-scripts "+name)
	}
	if d.config.Uncaged {
		return hints
	}
	if d.has("go: downloading", "go: download go1") {
		return []string{"go can't download in the cage; run `go mod download` first, or lock a binary that you have built"}
	}
	if !d.server.Granted().AllowNet && d.has(networkSymptom.words...) {
		if len(d.code.Packages) == 0 && d.has("npm error", "npm err!", "pypi") {
			return []string{"a wrapper script can't download anything in the cage; lock the npx or uvx command itself"}
		}
		if len(d.egress) == 0 {
			hints = append(hints, networkSymptom.remedy)
		}
	}
	if d.hidesEnvFile() {
		hints = append(hints,
			"the cage hides .env; if the server reads that file, pass its variables with --env NAME, or add --read .env")
	}
	if hint := d.missingFileHint(); hint != "" {
		hints = append(hints, hint)
	}
	if d.killed || d.has(memorySymptom.words...) {
		hints = append(hints, memorySymptom.remedy)
	}
	for _, symptom := range symptoms {
		if d.has(symptom.words...) {
			hints = append(hints, symptom.remedy)
		}
	}
	return hints
}
