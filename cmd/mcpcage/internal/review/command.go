package review

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox"
)

func exists(path string) bool {
	_, err := localfs.Stat(path)
	return err == nil
}

// setCommand stores a typed command, and grants read access to the paths that it names.
func (ed *editor) setCommand(typed []string) error {
	request, isPackage, err := launcher.Parse(typed)
	if err != nil {
		return withFolderHint(err, typed[1:])
	}
	if err := checkTyped(typed, ed.paths); err != nil {
		return err
	}
	if !isPackage {
		typed, err = ed.forLinuxCage(typed)
		if err != nil {
			return err
		}
	}
	inImage, first := ed.keys.BaseImage != "", 0
	if isPackage {
		typed = launcher.Plain(typed) // mcpcage never runs the launcher, so where it is doesn't matter
		first = len(typed) - len(request.Args)
	} else if !inImage {
		typed = slices.Concat([]string{ed.keepVirtualEnvironment(typed[0])}, typed[1:])
	} else if _, inside := store.Below(ed.paths.absolute(typed[0]), ed.paths.root); !inside {
		first = 1 // the program is the image's
	}
	old := ed.keys.Command
	wantScript := !isPackage || slices.ContainsFunc(request.Args, launcher.NeedsRunner)
	if err := ed.storeArguments(typed, first, wantScript); err != nil {
		return err
	}
	err = ed.grantCode()
	ed.noteCommand(old, isPackage)
	return err
}

// withFolderHint adds to a launcher's error, if the package that its arguments name is also a project's folder.
func withFolderHint(err error, args []string) error {
	i := slices.IndexFunc(args, func(word string) bool { return !strings.HasPrefix(word, "-") })
	if i >= 0 && filepath.IsLocal(args[i]) && exists(args[i]+"/package.json") {
		return problem.New("%w", err).Hint("for the folder of that name, write ./%s", args[i])
	}
	return err
}

// storeArguments respells and grants the paths among the words from first on. With wantScript, the first script gets
// its other files too.
func (ed *editor) storeArguments(typed []string, first int, wantScript bool) error {
	command := slices.Clone(typed)
	ed.keys.Command = command
	for i := first; i < len(command); i++ {
		flag, value := launcher.CutFlag(typed[i])
		isModule := wantScript && i > 0 && typed[i-1] == "-m"
		if isModule {
			value = localModule(value, ed.paths)
		}
		path := ed.paths.absolute(value)
		onPath := i == 0 && filepath.Base(value) == value
		if value == "" || onPath || !isGrantablePath(path) {
			command[i] = ed.paths.portable(typed[i])
			continue
		}
		if !isModule {
			command[i] = flag + ed.paths.argument(value)
		}
		if command[i] != typed[i] && !strings.ContainsAny(filepath.ToSlash(value), "./") {
			ed.notef("took %q for a path and stored it as %q; if that word is not a path, correct mcp.lock",
				typed[i], command[i])
		}

		// The program itself needs no grant; a script's other files do.
		needed, why := []string{path}, namedByCommand
		script, _ := localfs.EvalSymlinks(path)
		switch {
		case wantScript && !isInstalled(path) && launcher.ScriptLanguage(script) != nil:
			needed, why = append(ed.scriptFiles(script), path), "the server's script needs it"
			wantScript = false
			if strings.Contains(filepath.ToSlash(script), "/node_modules/") {
				// The outermost folder covers the package's own. The package may be a runner, such as tsx.
				slices.SortStableFunc(needed, func(a, b string) int { return len(a) - len(b) })
				wantScript = slices.ContainsFunc(typed[i+1:], launcher.NeedsRunner)
			}
		case i == 0 && ed.keys.BaseImage == "":
			continue
		case isToolsFolder(typed, i):
			why = "the server's script needs it"
		case ed.typed.Writable && i > 0:
			grant := asFolder(ed.paths.grant(path, ed.paths.isRelative(value)), path)
			ed.note("granted " + describeGrant(grant) + " for writing, because " + namedByCommand + " and you gave --writable")
			c := &ed.keys
			c.Read = without(c.Read, func(read string) bool { return ed.paths.stored(read) == path })
			c.Write = lockfile.AddOnce(c.Write, grant)
			continue
		}
		for _, path := range needed {
			if err := ed.grantRead(path, ed.paths.isRelative(value), why); err != nil {
				return err
			}
		}
	}
	return nil
}

// isToolsFolder reports whether word i tells a tool such as npm where the server's code is.
func isToolsFolder(words []string, i int) bool {
	isTool := slices.Contains([]string{"npm", "pnpm", "yarn", "bun", "go", "uv", "poetry"}, filepath.Base(words[0]))
	flags := []string{"prefix", "cwd", "C", "directory", "project"}
	return isTool && !slices.Contains(words[:i], "--") && i > 0 &&
		(slices.Contains(flags, launcher.FlagOf(words, i)) || words[i-1] == "-C")
}

// asFolder ends the write grant of a project's folder with a slash, if its name could be a file's. A checkout that
// lacks the folder then gets it made.
func asFolder(grant, path string) string {
	info, err := localfs.Stat(path)
	isInside := filepath.IsLocal(grant) && grant != "." && grant[0] != '~'
	if err == nil && info.IsDir() && isInside && strings.Contains(filepath.Base(path), ".") {
		return grant + "/"
	}
	return grant
}

// scriptFiles returns the other files that a script needs. What is granted unasked is never sensitive.
func (ed *editor) scriptFiles(script string) []string {
	cage := ed.cage()
	cage.AllowSensitive = false
	mayGrant := func(path string) bool { return sandbox.CheckGrant(cage, path, false) == nil }
	return launcher.ScriptLanguage(script).Files(script, ed.paths.home, mayGrant)
}

func isGrantablePath(path string) bool {
	return !cagepath.IsOnNetwork(path) && exists(path) &&
		!strings.HasPrefix(path, "/dev/") && !strings.HasPrefix(path, "/proc/")
}

// isInstalled reports whether a program belongs to a virtual environment, which the cage shows unasked.
func isInstalled(program string) bool {
	return filepath.Base(filepath.Dir(program)) == "bin" && exists(filepath.Join(program, "..", "..", "pyvenv.cfg"))
}

// checkTyped catches what people paste from a server's README or a client's config.
func checkTyped(command []string, paths speller) error {
	switch program := command[0]; {
	case launcher.RunsScript(command) && !exists(paths.absolute(command[1])):
		return problem.New("the script %q doesn't exist", command[1]).
			Hint("correct the script's path, or build the server first")
	case exists(paths.absolute(program)):
	case strings.Contains(program, " "):
		return problem.New("there is no program named %q", program).
			Hint("leave out the quotes, so that each word is an argument")
	case strings.Contains(program, "://"):
		return problem.New("mcpcage runs local servers, and %q is an address", program).
			Hint("use the server's npm package, if it has one")
	case strings.Contains(program, "="):
		name, _, _ := strings.Cut(program, "=")
		return problem.New("the command starts with a variable").
			Hint("put --env %[1]s=VALUE before --, or for a secret, export it and use --env %[1]s", name)
	}
	return nil
}

// keepVirtualEnvironment names a program of the active virtual environment by
// its path, since a client won't have activated it.
func (ed *editor) keepVirtualEnvironment(program string) string {
	path, err := localfs.LookPath(program)
	if err != nil || filepath.Base(program) != program || !isInstalled(path) {
		return program
	}
	ed.note("stored the path of " + program + ", because that program is in the active virtual environment")
	if rel, inside := store.Below(path, ed.paths.workDir); inside {
		return rel
	}
	return path
}

// ownFlags are those of mcpcage's flags that a server is unlikely to have too.
var ownFlags = []string{
	"--read", "--write", "--egress", "--allow-net", "--allow-sensitive-mount", "--resources", "--install-scripts",
	"--base-image", "--on-drift",
}

// noteCommand points out what a person is likely not to have meant.
func (ed *editor) noteCommand(old []string, isPackage bool) {
	c := ed.keys
	for _, arg := range c.Command[1:] {
		flag, _, _ := strings.Cut(arg, "=")
		if slices.Contains(ownFlags, flag) {
			ed.note(flag + " stands after --, so it goes to the server; mcpcage's own flags go before")
		}
		if isPackage && launcher.IsScriptName(arg) && exists(ed.paths.stored(arg)) {
			ed.note(arg + " is a local file, so it is not pinned")
		}
	}
	for _, grant := range c.Read {
		path := ed.paths.stored(grant)
		names := func(arg string) bool {
			_, value := launcher.CutFlag(arg)
			return value != "" && ed.paths.stored(value) == path
		}
		if slices.ContainsFunc(old, names) && !slices.ContainsFunc(c.Command, names) {
			ed.note("read still grants " + grant + ", which only the old command named; " +
				"remove that grant from mcp.lock if it isn't needed")
		}
		entries, err := localfs.ReadDir(path)
		if err == nil && len(entries) == 0 && filepath.IsLocal(grant) && grant[0] != '~' {
			ed.note(grant + " is empty, so git won't keep it, and another checkout will lack it")
		}
	}
}

// localModule returns the file or folder that `python -m module` would find in the working folder.
func localModule(module string, paths speller) string {
	top, _, _ := strings.Cut(module, ".")
	if exists(paths.absolute(top + ".py")) {
		return top + ".py"
	}
	return top
}

func (ed *editor) grantRead(path string, typedRelative bool, why string) error {
	c := &ed.keys
	covers := func(grant string) bool {
		resolved, _ := localfs.EvalSymlinks(path)
		grant = ed.paths.stored(grant)
		resolvedGrant, _ := localfs.EvalSymlinks(grant)
		_, inside := store.Below(path, grant)
		_, resolvedInside := store.Below(resolved, resolvedGrant)
		return inside && resolvedInside
	}
	if c.Uncaged || slices.ContainsFunc(slices.Concat(c.Read, c.Write), covers) {
		return nil
	}
	grant := ed.paths.grant(path, typedRelative)
	if err := sandbox.CheckGrant(ed.cage(), grant, false); err != nil {
		return err
	}
	c.Read = lockfile.AddOnce(c.Read, grant)
	ed.note(readNote(grant, why))
	return nil
}

const namedByCommand = "the command names it"

func readNote(grant, why string) string {
	return "granted " + describeGrant(grant) + " read-only, because " + why
}

func describeGrant(grant string) string {
	if grant == "." {
		return "the whole project folder (.)"
	}
	return grant
}

// setImageArguments stores an image's arguments. Most paths in them are the
// image's, so only one that plainly is the project's is granted.
func (ed *editor) setImageArguments(typed []string) error {
	command := slices.Clone(typed)
	ed.keys.Command = command
	for i, arg := range typed {
		flag, value := launcher.CutFlag(arg)
		path := ed.paths.absolute(value)
		_, inside := store.Below(path, ed.paths.root)
		value = filepath.ToSlash(value)
		startsWithDot := value == "." || strings.HasPrefix(value, "./") || strings.HasPrefix(value, "../")
		if !inside || !exists(path) || ed.paths.isRelative(value) && !startsWithDot {
			continue
		}
		command[i] = ed.paths.portable(flag + path) // the image has its own working folder
		if err := ed.grantRead(path, true, namedByCommand); err != nil {
			return err
		}
	}
	return nil
}
