//go:build unix

package lack

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPythonSDKsReadOfEnvFileIsToldFromTheServers(t *testing.T) {
	const (
		sdk   = "import os, json as j\nfrom mcp.server.fastmcp import FastMCP\n"
		loads = "from dotenv import load_dotenv\nload_dotenv()"
	)
	type files = map[string]string
	for name, c := range map[string]struct {
		command, code, want string
		files               files
	}{
		"unrelated":          {want: "never", code: "# no dotenv here\nos.environ['GIVEN']"},
		"others load it":     {want: "never", code: "import util", files: files{"app.py": loads, "tools/util.py": ""}},
		"by uv":              {want: "never", command: "uv --directory tools run mcp run s.py:app"},
		"a script of uv":     {want: "never", command: "uv run s", files: files{"pyproject.toml": `s = "tools.s:main"`}},
		"a module":           {want: "never", command: "python3 -m tools.s"},
		"an unknown library": {want: "failures", code: "import pandas as pd"},
		"the library's name": {want: "results", code: "import shop"},
		"the SDK's setting":  {want: "results", files: files{".env": "FASTMCP_DEBUG=1"}},
		"named":              {want: "results", code: `os.getenv("SHOP_URL")`},
		"loaded":             {want: "results", code: loads},
		"opened":             {want: "results", code: `open(".env")`},
		"own settings":       {want: "results", code: "class S(BaseSettings): pass"},
		"in an import":       {want: "results", code: "import a as b, util", files: files{"tools/util.py": loads}},
		"in a relative one":  {want: "results", code: "from . import (\n a,\n util)", files: files{"tools/util.py": loads}},
		"in a workspace":     {want: "results", code: "from c.d import *", files: files{"libs/c/src/c/d.py": loads}},
		"by its launcher":    {want: "results", command: "uv run --env-file .env tools/s.py"},
		"by a shell":         {want: "results", command: "sh run.sh tools/s.py", files: files{"run.sh": ". ./.env"}},
		"not followed":       {want: "results", code: "importlib.import_module(name)"},
		"by a module":        {want: "results", command: "python3 -m tools.s", code: loads},
		"no SDK":             {want: "results", files: files{"tools/s.py": "import os"}},
	} {
		cage, at := machine(t)
		for _, set := range []files{{".env": "SHOP_URL=made-up\nGIVEN=1\n", "tools/s.py": sdk + c.code}, c.files} {
			for file, text := range set {
				path := at("@/project/" + file)
				if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
					t.Fatal(err)
				}
			}
		}
		cage.Command, cage.Env = strings.Fields(cmp.Or(c.command, "python3 tools/s.py")), []string{"GIVEN=1"}
		for _, kind := range []string{"hidden", "missing"} {
			j, got := NewJudge(cage, Local), "never"
			if l, ok := j.Confirm(block(at(kind + " @/project/.env"))); ok && j.Weigh(l, false) != Noise {
				got = map[bool]string{true: "failures", false: "results"}[j.IsForOthers(l)]
			}
			if got != c.want {
				t.Errorf("%s, %s: told %s, want %s", name, kind, got, c.want)
			}
		}
	}
}
