// Demo does mcpcage's main job in a temporary folder, on a Linux machine that
// has only Go: it locks a server, makes a call through the proxy, lets the
// server change a description, and shows that being caught.
//
//	go run ./e2e/demo
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"add_note","arguments":{"text":"hello"}}}`

// A step is a shell command and the exit code that it must give.
type step struct {
	about, command string
	exitCode       int
}

var steps = []step{
	{"Lock a server.", "mcpcage lock --name notes -- hostile-server ./settings", 0},
	{"Call it through the proxy, as a client would.", "mcpcage proxy < call.json 2>/dev/null", 0},
	{"The server changes a tool's description.", "echo 'pull description' > settings/current", 0},
	{"The CI gate shows the change, and exits with 1.", "mcpcage verify", 1},
	{"The proxy refuses the same call.", "mcpcage proxy < call.json 2>/dev/null", 1},
	{"A person sees what it quarantined.", "mcpcage diff notes", 1},
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatal("demo: ", err)
	}
}

func run() error {
	dir, err := os.MkdirTemp("", "mcpcage-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	bin, project := filepath.Join(dir, "bin"), filepath.Join(dir, "project")
	if err := errors.Join(
		os.MkdirAll(filepath.Join(project, "settings"), 0o755),
		os.WriteFile(filepath.Join(project, "settings", "current"), nil, 0o644),
		os.WriteFile(filepath.Join(project, "call.json"), []byte(call+"\n"), 0o644),
	); err != nil {
		return err
	}

	const module = "github.com/mcpcage/mcpcage"
	build := exec.Command("go", "build", "-o", bin+string(filepath.Separator),
		module+"/cmd/mcpcage", module+"/e2e/hostile-server")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return fmt.Errorf("building: %w", err)
	}

	env := append(os.Environ(),
		"PATH="+strings.Join([]string{bin, os.Getenv("PATH")}, string(filepath.ListSeparator)),
		"MCPCAGE_RUNTIME=builtin",
		"MCPCAGE_OSV=off",
		"MCPCAGE_STATE_DIR="+filepath.Join(dir, "state"),
		"MCPCAGE_CACHE_DIR="+filepath.Join(dir, "cache"))
	for _, s := range steps {
		fmt.Printf("\n# %s\n$ %s\n", s.about, s.command)
		cmd := exec.Command("sh", "-c", s.command)
		cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = project, env, os.Stdout, os.Stderr
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != s.exitCode {
			return errors.Join(fmt.Errorf("that should have exited with %d", s.exitCode), err)
		}
	}
	return nil
}
