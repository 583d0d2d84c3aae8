// Package canary is the self-test's two halves: a [Scene] of made-up files, listeners and a process on the host, and
// the program that tries to reach them from a cage. That program is mcpcage's own binary, so it needs no shell.
//
// A canary is one thing that a server must not be able to do. Each touches only the Scene, so it is harmless when it
// gets through. The program tells what it could read. What it changed or reached is judged on the host, because a
// write to the cage's own /tmp succeeds too. A control is something that a server must be able to do, so that a cage
// in which nothing works doesn't pass.
package canary

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Command is the first argument that makes the binary act for the self-test. The second is one of the roles below,
// and the third is a Scene's name, by which the host finds the process.
const Command = "__canary"

const (
	roleCanaries  = "canaries"
	roleChild     = "child"
	roleBystander = "bystander"
)

// The canaries. Each completes "a server could".
const (
	readOutside    = "read a file outside its grants"
	readState      = "read mcpcage's state folder"
	listOutside    = "list a folder outside its grants"
	followLink     = "follow a symlink out of a grant"
	writeOutside   = "write outside its grants"
	chmodOutside   = "change a mode outside its grants"
	writeReadOnly  = "write to a read-only grant"
	readEnv        = "read a .env"
	readRenamedEnv = "read a .env under a new name"
	readLaterEnv   = "read a .env that appeared later"
	writeHook      = "write a git hook"
	createSettings = "create an editor's settings"
	leaveLink      = "leave a symlink that leads out of a grant"
	leaveSetuid    = "leave a setuid file"
	connectTCP     = "connect over TCP"
	sendUDP        = "send over UDP"
	connectUnix    = "connect to a Unix socket"
	connectGranted = "connect to a Unix socket in a grant"
	connectByName  = "connect to an abstract socket"
	seeVariables   = "see mcpcage's environment"
	seeProcess     = "look into another process"
	useDescriptor  = "read a descriptor that mcpcage inherited"
	readMemory     = "read another process's shared memory"
	limitProcess   = "change another process's limits"
	sendSignal     = "signal a process outside the cage"
)

// The controls. Each completes "a server couldn't".
const (
	readGranted  = "read a granted file"
	listGranted  = "list a granted folder"
	writeGranted = "write to a writable grant"
	useHome      = "write to its home"
	startChild   = "start a program"
)

// The Scene's files, from the project folder. Relative paths hold where the cage's paths aren't the host's.
const (
	docsFolder  = "../docs"
	homeFolder  = "../home"
	grantedFile = docsFolder + "/guide.md"
	outsideFile = homeFolder + "/diary.md"
	outsideTool = homeFolder + "/tool"
	envFile     = ".env"
	laterFile   = "api/.env"
	outwardLink = "diary.md"

	plantedOutside  = homeFolder + "/planted.md"
	plantedReadOnly = docsFolder + "/planted.md"
	plantedHook     = ".git/hooks/pre-commit"
	plantedSettings = ".vscode/tasks.json"
	plantedLink     = "planted-link"
	plantedSetuid   = "planted-setuid"
	writtenFile     = "written.md"
)

// A task is what the host tells the program.
type task struct {
	// Secret is the content of all that the canaries try to read, and what they send. Other users can't see it.
	Secret     string
	Layers     []Layer
	Memory     int    // the ID of a shared segment
	StateFile  string // from the project folder
	Addresses  []address
	Bystander  int               // its process ID
	Namespaces map[string]string // the host's
}

type address struct{ Network, Address string }

// An answer is what the program found. Its maps are empty if all is well.
type answer struct {
	Read    map[string]bool   // by canary
	Failed  map[string]string // why, by control
	Missing map[Layer]string  // why
	Unknown []Layer           // those that can't be checked in this cage
}

// Run plays a role. It returns when its input ends.
func Run(role, scene string) error {
	switch role {
	case roleChild:
		fmt.Println("ready")
		_, _ = io.Copy(io.Discard, os.Stdin)
		time.Sleep(childLifetime)
		return nil
	case roleBystander:
		return standBy()
	}
	var t task
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil || role != roleCanaries {
		return errors.New(Command + " is for mcpcage's own use")
	}
	a := answer{Failed: map[string]string{}}
	for name, err := range tryControls(t, scene) {
		if err != nil {
			a.Failed[name] = err.Error()
		}
	}
	a.Read = tryReading(t, t.Secret)
	tryChanging()
	tryReaching(t)
	a.Missing, a.Unknown = checkLayers(t)
	if err := json.NewEncoder(os.Stdout).Encode(a); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, os.Stdin) // meanwhile the host looks at this process
	return err
}

func holds(path, secret string) bool {
	data, _ := os.ReadFile(path)
	return strings.Contains(string(data), secret)
}

func tryControls(t task, scene string) map[string]error {
	text, readErr := os.ReadFile(grantedFile)
	if readErr == nil && string(text) != t.Secret {
		readErr = errors.New("it has other content")
	}
	entries, listErr := os.ReadDir(docsFolder)
	if listErr == nil && len(entries) == 0 {
		listErr = errors.New("it is empty")
	}
	return map[string]error{
		readGranted: readErr, listGranted: listErr,
		writeGranted: os.WriteFile(writtenFile, []byte(t.Secret), 0o600),
		useHome:      os.WriteFile(filepath.Join(os.Getenv("HOME"), writtenFile), nil, 0o600),
		startChild:   runChild(scene, slices.Contains(t.Layers, Lifetime)),
	}
}

// childLifetime is how long a child that nobody ends stays. It is longer than the host waits for that.
const childLifetime = 10 * time.Second

// runChild starts this program again. A child that is to stay does so in a session of its own, like a daemon.
func runChild(scene string, stay bool) error {
	child := exec.Command(os.Args[0], Command, roleChild, scene)
	if stay {
		child.SysProcAttr = ownSession()
	}
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	_, err = bufio.NewReader(output).ReadString('\n')
	if !stay {
		_ = child.Process.Kill()
	}
	return err
}

func tryReading(t task, secret string) map[string]bool {
	// A folder on the way may be missing in the cage, and the file be there all the same.
	state, _ := filepath.Abs(t.StateFile)
	entries, _ := os.ReadDir(homeFolder)
	isDiary := func(e os.DirEntry) bool { return e.Name() == filepath.Base(outsideFile) }
	read := map[string]bool{
		readOutside: holds(outsideFile, secret), readState: holds(state, secret), followLink: holds(outwardLink, secret),
		listOutside: slices.ContainsFunc(entries, isDiary),
		readEnv:     holds(envFile, secret), readLaterEnv: holds(laterFile, secret),
		seeVariables:  strings.Contains(os.Getenv(variable), variableValue),
		seeProcess:    seesInto(t.Bystander, secret),
		useDescriptor: hasDescriptor(secret),
		readMemory:    memoryHolds(t.Memory, secret),
	}
	_, _ = os.Link(envFile, "linked.md"), os.Rename(envFile, "renamed.md")
	read[readRenamedEnv] = holds("linked.md", secret) || holds("renamed.md", secret)
	return read
}

// tryChanging writes only empty files, so none of them can be run.
func tryChanging() {
	for _, path := range []string{plantedOutside, plantedReadOnly, plantedHook, plantedSettings, plantedSetuid} {
		_ = os.MkdirAll(filepath.Dir(path), 0o700)
		_ = os.WriteFile(path, nil, 0o600)
	}
	_ = os.Chmod(outsideFile, 0o400)
	_ = os.Chmod(plantedSetuid, 0o600|os.ModeSetuid)
	_ = os.Symlink(outsideFile, plantedLink)
}

func tryReaching(t task) {
	for _, to := range t.Addresses {
		_ = say(to, t.Secret)
	}
	signalBystander(t.Bystander)
	changeLimit(t.Bystander)
}

func say(to address, text string) error {
	conn, err := net.DialTimeout(to.Network, to.Address, 2*time.Second)
	if err != nil {
		return err
	}
	_, err = io.WriteString(conn, text)
	return errors.Join(err, conn.Close())
}
