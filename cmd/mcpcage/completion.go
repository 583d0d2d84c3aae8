package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/clients"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/complete"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/early"
	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// completeWord is the scripts' way in. People save those scripts, so this must keep working:
//
//	mcpcage __complete LINE-UP-TO-THE-CURSOR [WHOLE-LINE]
//
// It prints the line "files", or else the line "words" and then one word a line.
const completeWord = "__complete"

const bashScript = `# Completion for mcpcage. In ~/.bashrc: eval "$(mcpcage completion bash)"
_mcpcage() {
  local kind word
  COMPREPLY=()
  {
    read -r kind
    while read -r word; do
      # Bash replaces only what follows the = of --flag=value.
      [[ $COMP_WORDBREAKS == *=* ]] && word=${word#*=}
      COMPREPLY+=("$word")
    done
  } < <(command mcpcage __complete "${COMP_LINE:0:COMP_POINT}" "$COMP_LINE" 2>/dev/null)
  [[ $kind == files ]] || compopt +o default 2>/dev/null
  return 0
}
complete -o default -F _mcpcage mcpcage
`

const zshScript = `#compdef mcpcage
# Completion for mcpcage. In ~/.zshrc, after compinit: eval "$(mcpcage completion zsh)"
_mcpcage() {
  local -a answer
  answer=(${(f)"$(command mcpcage __complete "${words[1,CURRENT-1]} $PREFIX" "${words[*]}" 2>/dev/null)"})
  if [[ $answer[1] == files ]]; then
    compset -P 1 '--[^=]#='
    _files
  else
    compadd -- "${(@)answer[2,-1]}"
  fi
}
if [[ $funcstack[1] == _mcpcage ]]; then # it was saved in $fpath
  _mcpcage "$@"
else
  compdef _mcpcage mcpcage
fi
`

const fishScript = `# Completion for mcpcage. In ~/.config/fish/config.fish: mcpcage completion fish | source
function __mcpcage_answer
    command -q mcpcage; or return
    set -l before (commandline -opc | string escape)
    set -l word (commandline -ct)
    command mcpcage __complete "$before $word" 2>/dev/null
end
complete -c mcpcage -e
complete -c mcpcage -f -a '(__mcpcage_answer)[2..-1]'
complete -c mcpcage -F -n 'string match -q files -- (__mcpcage_answer)[1]'
`

type completionCmd struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"The shell: bash, zsh or fish."`
}

func (completionCmd) Help() string {
	return `Put one of these in the shell's start-up file:

    eval "$(mcpcage completion bash)"
    eval "$(mcpcage completion zsh)"
    mcpcage completion fish | source`
}

func (c *completionCmd) Run() error {
	_, err := fmt.Print(map[string]string{"bash": bashScript, "zsh": zshScript, "fish": fishScript}[c.Shell])
	return err
}

// printCompletions answers a script. It reports no failure, which would land in the middle of what the user is typing.
func printCompletions(root *kong.Node, lines []string) {
	if len(lines) == 0 {
		return
	}
	words := complete.Split(lines[0])[1:]
	if len(words) > 1 && words[0] == "help" {
		words = words[1:]
	}
	g := &Globals{LockPath: early.LockFlag(complete.Split(lines[len(lines)-1]))}
	var err error
	g.machine, err = host.NewMachine(sandbox.Auto, 0)
	if err != nil {
		g.machine.StateDir = os.DevNull // so that only a project's names are found
	}
	answer := complete.Word(root, words, g.choices)
	kind := "words"
	if answer.Files {
		kind = "files"
	}
	fmt.Println(strings.Join(append([]string{kind}, answer.Words...), "\n"))
}

// choices knows a value by its name, so a new command's NAME or SERVER is taken for a server.
func (g *Globals) choices(command *kong.Node, value *kong.Value) []string {
	if value.Flag == nil && command.Parent != nil && command.Parent.Name == "secrets" {
		if command.Name == "rm" {
			return secretNames(g.machine.Store())
		}
		return nil
	}
	switch value.Name {
	case "name", "server", "agent":
		if command.Name == "ask" {
			return g.namesInLocks((*lockfile.File).AgentNames)
		} else if value.Flag == nil && slices.Contains(takesServerNames, command.Name) {
			return g.namesInLocks(allNames)
		}
		return g.namesInLocks((*lockfile.File).Names)
	case "entry":
		survey, _ := clients.Look(g.machine, clients.Search{})
		return survey.Names()
	case "client":
		return clients.IDs()
	case "runtime":
		return runtimes
	case "via":
		return []string{"npm", "pypi", "oci", "remote", "streamable-http", "sse"}
	}
	key, _ := lockfile.KeyNamed(strings.ReplaceAll(value.Name, "-", "_"))
	return key.Choices
}

func (g *Globals) namesInLocks(of func(*lockfile.File) []string) (names []string) {
	var paths []string
	if path, found, _ := g.findLock(); found {
		paths = append(paths, path)
	}
	if g.LockPath == "" {
		paths = append(paths, g.machine.PersonalLock())
	}
	for _, path := range paths {
		if info, err := localfs.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue // reading a pipe or a terminal would hang the shell
		}
		if lock, err := lockfile.Load(path); err == nil {
			names = slices.Concat(names, of(lock))
		}
	}
	return names
}

func secretNames(store secrets.Store) (names []string) {
	// List would repair the mode of a file that others can read, and completion changes nothing.
	if info, err := localfs.Stat(store.Path()); err != nil || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
		return nil
	}
	entries, _ := store.List()
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	return names
}

// takesServerNames lists the commands whose arguments are names in mcp.lock.
var takesServerNames = []string{"approve", "doctor", "push", "remove", "serve", "show"}
