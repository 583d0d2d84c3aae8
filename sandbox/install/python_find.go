package install

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// A python is an interpreter, on the host or in the base image, as it describes itself.
type python struct {
	Path   string
	Minor  int
	ABI    string
	Folder string // its name below lib, such as python3.12
	Target string // its platform, as uv names it
	Stamp  string // of the host's file
}

const describePython = `
import json, os, sys, sysconfig
try:
    libc = "manylinux_" + os.confstr("CS_GNU_LIBC_VERSION").split()[1].replace(".", "_")
except Exception:
    libc = "unknown-linux-musl"
print(json.dumps({
    "Path": os.path.realpath(sys.executable), "Minor": sys.version_info[1], "ABI": sysconfig.get_config_var("SOABI"),
    "Folder": os.path.basename(os.path.dirname(os.__file__)), "Target": os.uname().machine + "-" + libc}))
`

// findPython returns the interpreter for pins that hold from a minor version up. The answer is
// kept: asking is slow, and a client with its short PATH must get the Python that a terminal got.
func (in Installer) findPython(ctx context.Context, r launcher.Request, floor int) (python, error) {
	wanted := fmt.Sprint(">=3.", floor)
	if askedMinor(r) != 0 {
		wanted = r.Interpreter
	} else if strings.ContainsAny(r.Interpreter, "<>=") {
		wanted += "," + r.Interpreter
	}
	entry := cache.At(in.Cage.CacheDir, cache.Interpreter, wanted, in.Cage.BaseImage)
	for gone := false; ; gone = true {
		dir, err := in.fill(ctx, entry, "Python "+wanted, "looking for Python "+wanted, func(dir, work string) error {
			found, err := in.askPython(ctx, work, wanted, floor)
			if err != nil {
				return err
			}
			return cache.WriteJSON(filepath.Join(dir, "python.json"), found)
		})
		if err != nil {
			return python{}, err
		}
		var found python
		isRead := cache.ReadJSON(filepath.Join(dir, "python.json"), &found) == nil
		if gone || isRead && (in.Cage.BaseImage != "" || found.Stamp == stamp(found.Path)) {
			return found, err
		}
		if in.LookOnly {
			return python{}, ErrNotInstalled
		}
		if err := entry.Remove(ctx); err != nil {
			return python{}, err
		}
	}
}

func (in Installer) askPython(ctx context.Context, dir, wanted string, floor int) (found python, err error) {
	c, remedy := in.bareCage(), "use a base image with a newer Python"
	c.Command = []string{"python3", "-I", "-S", "-c", describePython}
	if c.BaseImage == "" {
		remedy = fmt.Sprintf("install that Python, as with `uv python install '%s'`", wanted)
		o, err := uv(ctx, dir, "find Python", "python", "find", "--system", "--no-project", wanted)
		if o.failure != nil {
			return found, quote(problem.New("the server needs Python %s, and uv finds none", wanted).
				Hint("%s", remedy), "uv", o.stderr)
		} else if err != nil {
			return found, err
		}
		c = sandbox.Config{Uncaged: true, Root: dir, Command: c.Command}
		c.Command[0] = strings.TrimSpace(o.stdout)
	}
	o, err := run(ctx, c)
	switch {
	case err != nil:
		return found, err
	case o.failure != nil || json.Unmarshal([]byte(o.stdout), &found) != nil || !path.IsAbs(found.Path) ||
		!launcher.IsPythonName(found.Folder) || !launcher.IsPythonName(found.Target):
		return found, quote(problem.New("%s doesn't work as Python", c.Command[0]).
			Hint("check that installation"), "Python", o.stderr)
	case found.Minor < floor:
		return found, problem.New("the server needs Python %s, and this is 3.%d", wanted, found.Minor).Hint("%s", remedy)
	case c.BaseImage == "":
		found.Stamp = stamp(found.Path)
	}
	return found, nil
}
