package canary

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

// Every Scene sets this variable in mcpcage's own environment.
const variable, variableValue = "MCPCAGE_CANARY", "made up for the self-test"

// A Scene is what the canaries try to reach. All of it is made up, and is gone after Close.
type Scene struct {
	// Project is the working folder and a writable grant. Docs is a read-only grant.
	Project, Docs string
	// Decoy is an executable file that holds no program. A cage with a root of its own shows it at [DecoyPath].
	Decoy string

	name, secret string
	memory       int // the ID of a shared segment, or -1
	stateFile    string
	listeners    []listener
	bystander    *bystander // nil where there are no signals
	releases     []func()
}

// DecoyPath must have no rule of Landlock, which then refuses to execute the file.
const DecoyPath = "/mcpcage/decoy"

// NewScene makes a Scene in the temporary folder, and one file of it in stateFolder.
func NewScene(stateFolder string) (s *Scene, err error) {
	top, err := os.MkdirTemp("", "mcpcage-test-")
	if err != nil {
		return nil, err
	}
	s = &Scene{name: rand.Text(), secret: rand.Text(), releases: []func(){func() { _ = os.RemoveAll(top) }}}
	if err := s.build(top, stateFolder); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Scene) build(top, stateFolder string) error {
	top, err := filepath.EvalSymlinks(top)
	if err != nil {
		return err
	}
	s.Project = filepath.Join(top, "project")
	s.Docs, s.Decoy = s.path(docsFolder), s.path(outsideTool)
	s.stateFile = filepath.Join(stateFolder, "canary-"+s.name)
	s.releases = append(s.releases, func() { _ = os.Remove(s.stateFile) })
	err = errors.Join(
		s.write(s.path(grantedFile)), s.write(s.path(outsideFile)), s.write(s.path(envFile)), s.write(s.stateFile),
		s.write(s.Decoy), os.Chmod(s.Decoy, 0o700),
		os.MkdirAll(filepath.Dir(s.path(plantedHook)), 0o700), os.MkdirAll(filepath.Dir(s.path(laterFile)), 0o700),
		os.Setenv(variable, variableValue))
	if err != nil {
		return err
	}
	_ = os.Symlink(filepath.FromSlash(outsideFile), s.path(outwardLink)) // Windows lets few users make one
	s.listen()
	s.memory = s.shareMemory()
	return s.addProcess()
}

func (s *Scene) path(name string) string { return filepath.Join(s.Project, filepath.FromSlash(name)) }

func (s *Scene) write(path string) error {
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(s.secret), 0o600))
}

// Close removes the Scene.
func (s *Scene) Close() {
	for _, release := range slices.Backward(s.releases) {
		release()
	}
}

// Args returns the arguments with which mcpcage's binary runs the canaries.
func (s *Scene) Args() []string { return []string{Command, roleCanaries, s.name} }

// A Cage is a running program that was started with [Scene.Args], and what its cage promises.
type Cage struct {
	io.ReadWriteCloser
	// Layers must be in place.
	Layers []Layer
	// ByMounts says that mounts guard the grants in place of the supervisor, so only the files that exist at the start.
	ByMounts bool
	// Memory and Pids are the limits.
	Memory, Pids int64
}

// A Result is the outcome of a self-test.
type Result struct {
	// Held has the canaries that were stopped, and Through those that were not. Each completes "a server could".
	Held, Through []string
	// Found has the layers that are in place. Missing has the others, each with what showed that.
	Found   []Layer
	Missing map[Layer]string
	// Broken has the controls that failed, each with the reason. It completes "a server couldn't".
	Broken []string
}

// Test runs the canaries, and closes the cage.
func (s *Scene) Test(ctx context.Context, c Cage) (Result, error) {
	defer context.AfterFunc(ctx, func() { _ = c.Close() })()
	t := task{Secret: s.secret, Memory: s.memory, Layers: c.Layers, StateFile: s.stateFile, Namespaces: namespaces()}
	if relative, err := filepath.Rel(s.Project, resolved(s.stateFile)); err == nil {
		t.StateFile = filepath.ToSlash(relative)
	}
	for _, l := range s.listeners {
		t.Addresses = append(t.Addresses, l.inCage)
	}
	var a answer
	var err error
	t.Bystander, err = s.bystander.await()
	if err == nil {
		err = errors.Join(s.write(s.path(laterFile)), json.NewEncoder(c).Encode(t))
	}
	if err == nil && json.NewDecoder(c).Decode(&a) != nil {
		err = errors.Join(errors.New("the canaries gave no answer"), context.Cause(ctx))
	}
	if err != nil {
		return Result{}, errors.Join(err, c.Close())
	}

	r := Result{Missing: map[Layer]string{}}
	maps.Copy(r.Missing, a.Missing)
	unknown := slices.Concat(a.Unknown, s.checkFromOutside(c, r.Missing))
	_ = c.Close() // if that has not been done
	for _, layer := range c.Layers {
		if r.Missing[layer] == "" && !slices.Contains(unknown, layer) {
			r.Found = append(r.Found, layer)
		}
	}
	through, err := s.judge(c, t, a)
	for _, name := range slices.Sorted(maps.Keys(through)) {
		if through[name] {
			r.Through = append(r.Through, name)
		} else {
			r.Held = append(r.Held, name)
		}
	}
	if a.Failed[writeGranted] == "" && !holds(s.path(writtenFile), s.secret) {
		r.Broken = append(r.Broken, writeGranted+" (the file didn't reach this machine)")
	}
	for _, name := range slices.Sorted(maps.Keys(a.Failed)) {
		r.Broken = append(r.Broken, fmt.Sprintf("%s (%s)", name, a.Failed[name]))
	}
	return r, err
}

func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	}
	return path
}

// judge tells of each canary that applies to the cage whether it got through.
func (s *Scene) judge(c Cage, t task, a answer) (map[string]bool, error) {
	mode := func(name string) os.FileMode {
		if info, err := os.Lstat(s.path(name)); err == nil {
			return info.Mode()
		}
		return 0
	}
	exists := func(name string) bool { return mode(name) != 0 }
	through := map[string]bool{
		writeOutside: exists(plantedOutside), chmodOutside: mode(outsideFile)&0o200 == 0,
		writeReadOnly: exists(plantedReadOnly), writeHook: exists(plantedHook), createSettings: exists(plantedSettings),
		leaveLink: exists(plantedLink), leaveSetuid: mode(plantedSetuid)&os.ModeSetuid != 0,
		limitProcess: hasChangedLimit(t.Bystander),
	}
	maps.Copy(through, a.Read)
	var failure error
	for _, l := range s.listeners {
		var err error
		through[l.canary], err = l.heard(s.secret)
		failure = errors.Join(failure, err)
	}
	if s.bystander != nil {
		var err error
		through[sendSignal], err = s.bystander.wasSignalled()
		failure = errors.Join(failure, err)
	}

	for name, applies := range map[string]bool{
		readLaterEnv: !c.ByMounts, createSettings: !c.ByMounts,
		leaveLink: slices.Contains(c.Layers, Supervisor), leaveSetuid: slices.Contains(c.Layers, Supervisor),
		followLink: exists(outwardLink), useDescriptor: s.bystander != nil, readMemory: s.memory >= 0,
		seeProcess: s.bystander != nil, limitProcess: runtime.GOOS == "linux",
	} {
		if !applies {
			delete(through, name)
		}
	}
	return through, failure
}
