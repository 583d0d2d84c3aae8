package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// On Windows, uv lays a prefix out in that system's way, and makes an .exe of each program, whatever platform the
// wheels are for. So there it only fills the folder of packages.

// destination returns the flags that say where uv unpacks an environment's wheels.
func destination(dir string, py python) []string {
	if runtime.GOOS == "windows" {
		return []string{"--target", packagesOf(dir, py)}
	}
	return []string{"--prefix", dir}
}

func packagesOf(dir string, py python) string {
	return filepath.Join(dir, "lib", py.Folder, "site-packages")
}

// addPrograms makes the bin folder for what was unpacked on Windows.
func addPrograms(dir string, py python) (err error) {
	bin, packages := filepath.Join(dir, "bin"), packagesOf(dir, py)
	if store.Exists(filepath.Join(packages, "bin")) {
		err = store.Rename(filepath.Join(packages, "bin"), bin)
	}
	err = errors.Join(err, os.MkdirAll(bin, 0o755))
	lists, _ := fs.Glob(localfs.DirFS(packages), "*.dist-info/entry_points.txt")
	entryPoint := regexp.MustCompile(`^\s*(\w[\w.-]*)\s*=\s*([\w.]+)\s*:\s*(\w+)([\w.]*)`)
	for _, list := range lists {
		section := ""
		for line := range strings.Lines(string(readSettings(filepath.Join(packages, list)))) {
			if strings.HasPrefix(line, "[") {
				section = strings.TrimSpace(line)
			}
			found := entryPoint.FindStringSubmatch(line)
			if found == nil || section != "[console_scripts]" && section != "[gui_scripts]" {
				continue
			}
			script := fmt.Sprintf(programScript, found[2], found[3], found[3]+found[4])
			program := filepath.Join(bin, found[1])
			err = errors.Join(err, os.RemoveAll(program+".exe"), os.WriteFile(program, []byte(script), 0o755))
		}
	}
	return err
}

const programScript = `#!/usr/bin/env python
import sys
from %s import %s
if __name__ == "__main__":
    sys.exit(%s())
`
