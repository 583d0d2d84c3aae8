package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
	"github.com/mcpcage/mcpcage/sandbox/internal/program"
)

// The user's variables that would move uv into a project, change what is pinned, or turn a check off.
var uvOverrides = []string{
	"VIRTUAL_ENV", "UV_PYTHON", "UV_PROJECT", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY",
	"UV_NO_VERIFY_HASHES", "UV_NO_BINARY", "UV_NO_BINARY_PACKAGE", "UV_NO_BUILD", "UV_REQUIRE_HASHES",
	"UV_COMPILE_BYTECODE",
}

// uv runs uv in dir, a scratch folder. If uv itself fails, the outcome has that failure, and the error explains it.
func uv(ctx context.Context, dir, doing string, args ...string) (outcome, error) {
	if err := checkUvSettings(); err != nil {
		return outcome{}, err
	}
	// uv looks upwards for a workspace, and from there for a project's settings. The user's own still count.
	for name, text := range map[string]string{"pyproject.toml": "[tool.uv.workspace]\n", "uv.toml": ""} {
		if file := filepath.Join(dir, name); !store.Exists(file) {
			if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
				return outcome{}, cache.Unwritable(err)
			}
		}
	}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(uvOverrides, name)
	})
	path, found := program.Find("uv")
	if !found {
		return outcome{}, problem.New("a Python package needs uv, which was not found on PATH or in the usual places").
			Hint("install uv; mcpcage uses it for pipx lines too")
	}
	// Started directly, uv would get its own folder first on PATH, and choose another Python than it does for the user.
	command := []string{
		"env", "PATH=" + os.Getenv("PATH") + ":/usr/local/bin:/usr/bin",
		path, "--color", "never", "--no-progress", "--no-python-downloads",
	}
	if runtime.GOOS == "windows" { // which has no env
		command = command[2:]
	}
	// uv's timeout is for each read, so a slow download goes on. The user's own values come later, and win.
	timeout := patience() / 2
	if !slices.Contains(args, "compile") { // a wheel is too large to start again after a short pause
		timeout = max(timeout, min(maxSilence, 3*time.Second))
	}
	env = append([]string{"UV_HTTP_RETRIES=1", fmt.Sprint("UV_HTTP_TIMEOUT=", int(timeout.Seconds()))}, env...)
	resolves := slices.Contains(args, "compile") && !slices.Contains(args, "--offline")
	isDown := slices.Contains(knownUnreachable(), uvIndex)
	if isDown && resolves {
		return outcome{}, fmt.Errorf("uv couldn't %s: %w", doing, stillUnreachable("the index"))
	} else if isDown {
		env = append(env, "UV_OFFLINE=1") // its cache may have the pinned wheels
	}
	o, err := runOnHost(ctx, dir, append(env, "UV_NO_WRAP=1"), append(command, args...))
	if o.failure != nil && (o.says("tcp connect error", "dns error") || resolves && o.says("timed out")) {
		unreachable.Store(uvIndex, time.Now())
	}
	switch {
	case err != nil:
		return outcome{}, err
	case o.failure != nil && isDown && o.says("network was disabled", "connectivity is disabled"):
		return outcome{}, fmt.Errorf("uv couldn't %s: %w", doing, stillUnreachable("the index"))
	case o.failure != nil && o.ranOutOfSpace():
		return outcome{}, fullDisk(dir, "uv")
	case o.failure != nil && o.says("timed out", "network timeout"):
		return outcome{}, fmt.Errorf("uv couldn't %s: %w", doing, silence("the index"))
	}
	return o, explainUv(doing, o)
}

// uvPip runs `uv pip` with wheels only. Its arguments can name requirements.txt, which has the given lines.
func uvPip(ctx context.Context, dir, doing string, requirements []string, args ...string) (outcome, error) {
	if guardsMetadata && !slices.Contains(args, "--no-deps") {
		return compileGuarded(ctx, dir, doing, requirements, args...)
	}
	return unguardedPip(ctx, dir, doing, requirements, args...)
}

func unguardedPip(ctx context.Context, dir, doing string, requirements []string, args ...string) (outcome, error) {
	err := os.WriteFile(filepath.Join(dir, "requirements.txt"), []byte(strings.Join(requirements, "\n")), 0o600)
	if err != nil {
		return outcome{}, cache.Unwritable(err)
	}
	// With these, uv builds nothing, so it runs no package's code. Resolving needs them too.
	wheelsOnly := []string{"--only-binary", ":all:", "--no-sources"}
	return uv(ctx, dir, doing, slices.Concat([]string{"pip"}, args, wheelsOnly)...)
}

// uvSettingsFiles lists where the user's and the system's settings may be.
func uvSettingsFiles() []string {
	files := []string{os.Getenv("UV_CONFIG_FILE")}
	if files[0] == "" {
		user := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(sandbox.Home(), ".config"))
		system := filepath.SplitList(cmp.Or(os.Getenv("XDG_CONFIG_DIRS"), "/etc/xdg"))
		for _, dir := range slices.Concat([]string{"/etc"}, system, []string{user}) {
			files = append(files, filepath.Join(dir, "uv", "uv.toml"))
		}
		if runtime.GOOS == "windows" {
			files = []string{os.Getenv("ProgramData") + `\uv\uv.toml`, os.Getenv("APPDATA") + `\uv\uv.toml`}
		}
	}
	return files
}

// checkUvSettings refuses a list of packages to build from source, which no flag of uv overrides.
func checkUvSettings() error {
	for _, file := range uvSettingsFiles() {
		var settings struct {
			Packages []string `toml:"no-binary-package"`
			Pip      struct {
				Packages []string `toml:"no-binary"`
			}
		}
		_, _ = toml.DecodeFile(file, &settings) // uv reports a file that doesn't parse
		if len(settings.Packages)+len(settings.Pip.Packages) > 0 {
			return problem.New("%s tells uv to build packages from source (no-binary), "+
				"which would run their code on this machine", file).
				Hint("remove that setting, or name a copy without it in UV_CONFIG_FILE")
		}
	}
	return nil
}

// lacksWheel returns the package that uv could get only as source, or "".
func (o outcome) lacksWheel() string {
	found := regexp.MustCompile("Wheels are required for `([^`]+)`|" +
		"([\\w.-]+)(?:\\[[^]]*\\])?(?:\\{[^}]*\\})?(?:[=<>!~]\\S*)? (?:has|have) no usable wheels|" +
		"`([\\w.-]+)==[^`]*` can't be installed").
		FindStringSubmatch(strings.Join(strings.Fields(o.stderr), " "))
	if found == nil {
		return ""
	}
	return strings.Join(found[1:], "")
}

func explainUv(doing string, o outcome) error {
	e := problem.New("uv couldn't %s", doing)
	switch name := o.lacksWheel(); {
	case o.failure == nil:
		return nil
	case o.says("Hash mismatch"):
		e = hashMismatch("a wheel's content")
	case name != "":
		e = problem.New("the package %s has no wheel, only source, "+
			"and building that would run its code on this machine", name).
			Hint("use a version of the server whose packages all have wheels, " +
				"another Python (as in `uvx --python 3.12`), or the server's image")
	case o.says("wheels with a matching"):
		e = e.Hint("a package has no wheel for this platform or this Python; " +
			"try another, with `uvx --python 3.12` or another base image, or the server's image")
	case o.says("401 ", "403 ", "Missing credentials"):
		e = e.Hint("put the index's credentials in your own uv settings; mcpcage doesn't use the project's")
	case o.says("certificate"):
		e = e.Hint("name your company's CA with SSL_CERT_FILE, or have uv use the system's certificates")
	case o.says("No solution found"):
		e = e.Hint("check the package's name and version, and that your uv settings name an index that has it")
	default:
		e = e.Hint("check the network and your uv settings; " + fillRemedy)
	}
	return quote(e, "uv", o.stderr)
}
