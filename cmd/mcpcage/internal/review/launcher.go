package review

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/install"
)

// readLauncher restates the lines that a lock doesn't hold as they are typed: docker run, npx with a folder or
// a program of the project's, and whatever stands before a launcher.
func (e *Edit) readLauncher() error {
	e.pasted, e.Env = map[string]string{}, slices.Clone(e.Env)
	maps.Copy(e.pasted, e.Values)
	if e.Image != "" {
		return nil // the command is the image's arguments
	}
	if err := e.readWrappers(); err != nil {
		return err
	}
	defer e.anchorArguments()
	variables, command := launcher.CutEnv(e.Command)
	for _, entry := range variables {
		e.readVariable(entry)
	}
	e.Command = command
	run, isRun, err := launcher.ParseDocker(command)
	if err != nil {
		return err
	}
	if isRun {
		e.readDockerRun(run)
		return nil
	}
	request, isPackage, err := launcher.Parse(command)
	if isPackage && e.declared == nil {
		return e.readProjectProgram(request)
	}
	folder, isFolder := errors.AsType[*launcher.FolderError](err)
	if isFolder && !folder.Python {
		return e.readFolder(folder.Request)
	}
	return nil
}

// readDockerRun restates a docker line as an image with grants. mcpcage's own flags win, but for the entry point.
func (e *Edit) readDockerRun(run launcher.DockerRun) {
	e.isDockerRun, e.dockerLine = true, e.Command
	e.Image, e.Command = run.Image, run.Args
	if run.Entrypoint != nil {
		e.Entrypoint = run.Entrypoint
	}
	if run.AllowNet != nil && !e.Has("allow_net") {
		e.Set("allow_net", *run.AllowNet)
	}
	e.WorkDir = cmp.Or(e.WorkDir, run.WorkDir)
	e.Memory = cmp.Or(e.Memory, run.Memory)
	e.CPUs = cmp.Or(e.CPUs, run.CPUs)
	e.Pids = cmp.Or(e.Pids, run.Pids)
	e.Listen = slices.Concat(e.Listen, run.Ports)
	for _, entry := range run.Env {
		e.readVariable(entry)
	}
	for _, mount := range run.Mounts {
		if mount.ReadOnly {
			e.Read = append(e.Read, mount.Source)
		} else {
			e.Write = append(e.Write, mount.Source)
		}
		e.MountAt = append(e.MountAt, mount.Source+":"+mount.Target)
	}
	for _, flag := range run.Overridden {
		e.notes = append(e.notes, "left out docker's "+flag+": the cage decides that")
	}
}

// readVariable keeps a pasted credential out of the lock, and uses it for this run alone.
func (e *Edit) readVariable(entry string) {
	name, value, _ := strings.Cut(entry, "=")
	if value != "" && sensitive.IsLikelySecret(name, value) {
		e.pasted[name] = value
		e.notes = append(e.notes, "the value of "+name+" looks like a secret, so mcp.lock has only its name; "+
			"set it in your client's entry, or store it and use --secret")
		entry = name
	}
	// `-e NAME` passes on what the entry has set already.
	isSame := func(own string) bool { return strings.HasPrefix(own+"=", entry+"=") }
	if !slices.ContainsFunc(e.Env, isSame) && !slices.Contains(e.Secrets, entry) {
		e.Env = append(e.Env, entry)
	}
}

// readFolder runs a folder's program in place, as npx does.
func (e *Edit) readFolder(r launcher.Request) error {
	dir := host.Expand(r.Name, ".")
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(cmp.Or(e.WorkDir, e.Dir), dir)
	}
	name, script, err := install.FolderProgram(dir, r.Bin)
	if err != nil {
		return err
	}
	e.Command = slices.Concat([]string{"node", strings.TrimSuffix(r.Name, "/") + "/" + script}, r.Args)
	e.folder = cmp.Or(name, r.Name)
	e.notes = append(e.notes,
		r.Name+" is a folder, so its program runs in place, with the dependencies that are installed there")
	return nil
}

// launchDir returns the folder that the edit's line would have run in, or "" if only a client knows it.
func (e Edit) launchDir() string {
	if filepath.IsAbs(e.WorkDir) && e.Image == "" {
		return sandbox.Resolve(e.WorkDir, "/")
	}
	if e.Dir == os.DevNull {
		return ""
	}
	dir, _ := filepath.Abs(e.Dir)
	return sandbox.Resolve(dir, "/")
}

// readProjectProgram runs in place what npx would find in the project, so that no package of that name is fetched.
func (e *Edit) readProjectProgram(r launcher.Request) error {
	launch := install.Launch{Command: e.Command, Dir: e.launchDir()}
	// npx takes tools/server for a repository on GitHub, whose owner is a stranger.
	short := strings.TrimPrefix(r.Git.URL, "https://github.com/")
	if slices.Contains(e.Command, short) && filepath.IsLocal(short) && exists(pathFrom(launch.Dir, short)) {
		return problem.New("npx takes %s for a repository on GitHub, and it is also a path here", short).
			Hint("for the folder of that name, write ./%[1]s; for the repository, github:%[1]s", short)
	}
	found, err := launch.ProjectProgram()
	if err != nil {
		return err
	}
	if found.Path == "" {
		return launch.CheckInstalling()
	}
	if !exists(found.Path) {
		return problem.New("%s is the project's own %s, which doesn't exist", r.Name, found.Path).
			Hint("build or install the program first; for the registry's package, write %s@latest", r.Name)
	}
	script, err := filepath.Rel(launch.Dir, found.Path)
	if err != nil {
		return err
	}
	script = filepath.ToSlash(script)
	if filepath.IsLocal(script) {
		script = "./" + script
	}
	e.Command = slices.Concat([]string{script}, r.Args)
	if runsWithNode(found.Path) {
		e.Command = slices.Insert(e.Command, 0, "node")
	}
	e.folder = r.Name
	e.notes = append(e.notes, fmt.Sprintf("%s is the project's own %s, so that runs in place and is not pinned; "+
		"to pin the registry's package, write %[1]s@latest", r.Name, script))
	return nil
}

// runsWithNode reports whether a script's first line, or else its extension, asks for plain node.
func runsWithNode(script string) bool {
	f, err := localfs.Open(script)
	if err != nil {
		return false
	}
	defer f.Close()
	line, _ := bufio.NewReader(io.LimitReader(f, 256)).ReadString('\n')
	if strings.HasPrefix(line, "#!") {
		return strings.HasSuffix(strings.TrimSpace(line), "node")
	}
	return slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(script))
}

// checkLine refuses a typed or imported line whose launcher would fetch from elsewhere than mcpcage does.
// A registry's entry names a published package, whatever the project's settings are.
func (ed *editor) checkLine() error {
	e := ed.typed
	ed.launch = &install.Launch{}
	if e.declared != nil {
		return nil
	}
	env := ed.server.WithConfig(ed.keys).Variables().ForLauncher()
	ed.launch = &install.Launch{Command: e.Command, Dir: e.launchDir(), Env: env}
	if e.isDockerRun {
		ed.launch.Command = e.dockerLine
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	return ed.launch.CheckOrigin(ctx, nil)
}
