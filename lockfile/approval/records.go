package approval

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

// A Memory is what this machine remembers of one lockfile.
type Memory struct {
	stateDir string
	lock     *lockfile.File
	cage     Cage
	path     string
	// ids name the lockfile by its path, by the path that it was opened by, and by its place in its repository.
	// A server can change the last two by making a link or a .git, but not all three.
	ids []string
}

// A Cage says what a path would give a server. The answers are the sandbox's, which this package can't import.
type Cage interface {
	// Resolve returns where a grant leads, from the project folder root.
	Resolve(grant, root string) string
	// IsSecret reports whether the file is hidden unless it is granted by name.
	IsSecret(path string) bool
	// IsProtected reports whether the file's name keeps it from being changed in a granted folder.
	IsProtected(path string) bool
	// IsOutsideScript reports whether a command runs a script of the user's own, outside the project.
	IsOutsideScript(command, root string) bool
}

// Open returns the memory of a lockfile.
func Open(stateDir string, lock *lockfile.File, cage Cage) *Memory {
	m := &Memory{stateDir: stateDir, lock: lock, cage: cage, path: lock.AbsPath()}
	spelled, _ := filepath.Abs(lock.Path())
	m.ids = slices.Compact([]string{store.Name(m.path), store.Name(spelled)})
	if common, top := repositoryOf(lock.Root()); common != "" {
		inRepository := strings.TrimPrefix(m.path, top)
		m.ids = append(m.ids, store.Name(common, inRepository))
		// What was approved before `git init` is stored only under the path of the main checkout's lockfile.
		if main := filepath.Dir(common); main != top && filepath.Base(common) == ".git" {
			m.ids = append(m.ids, store.Name(filepath.Join(main, inRepository)))
		}
	}
	return m
}

// repositoryOf returns the folder that all worktrees of dir's repository share, or "", and the top of dir's own.
func repositoryOf(dir string) (common, top string) {
	top = store.CheckoutOf(dir)
	if top == "" {
		return "", ""
	}
	dotGit := filepath.Join(top, ".git")
	if info, err := localfs.Lstat(dotGit); err == nil && info.IsDir() {
		return dotGit, top
	}
	common, _ = store.LinkedWorktree(top)
	return common, top
}

func (m *Memory) recordPath(id string) string {
	return store.Approvals.In(m.stateDir, id+".json")
}

// Files lists those whose change can change what the server is allowed.
func (m *Memory) Files(name string) []string {
	files := []string{
		m.path, m.personalPath(), m.driftPath(name, Quarantined), fallbackPath(m.stateDir), seatbeltPath(m.stateDir),
	}
	for _, id := range m.ids {
		files = append(files, m.recordPath(id))
	}
	return files
}

const formatVersion = 1

var format = store.Format{Version: formatVersion, Remedy: "delete that file to forget what it holds"}

const maxApproved = 100

// A record is the file of one of a lockfile's ids.
type record struct {
	Version int                        `json:"version"`
	Lock    string                     `json:"lock"`
	Servers map[string]serverRecord    `json:"servers"`
	Agents  map[string][]approvedAgent `json:"agents,omitempty"` // the latest last
	// Settled is when each change that a server could have made until then was noted in Suspect.
	Settled time.Time `json:"settled,omitzero"`
}

type serverRecord struct {
	Approved []approved `json:"approved"` // the latest last
	// Stamp covers both halves as they were last accepted, and Copy names that version of the lockfile.
	Stamp string `json:"stamp,omitempty"`
	Copy  string `json:"copy,omitempty"`
	// Suspect is the writable path in which it changed, if that grant has ended since.
	Suspect string `json:"suspect,omitempty"`
	// Asked says that a proxy has waited for it under --strict.
	Asked bool `json:"asked,omitempty"`
}

type approved struct {
	Snapshot
	ByPerson bool `json:"by_person"` // and not just by first use
	// Unasked is the opposite of ByPerson, except in what earlier releases accepted at first use: that has neither,
	// and keeps all that it had there.
	Unasked bool `json:"unasked,omitempty"`
}

// load returns a record for each id. Those that don't exist yet are empty.
func (m *Memory) load() (records []record, known bool, err error) {
	for _, id := range m.ids {
		r := record{Version: formatVersion, Lock: m.path}
		found, err := format.Read(m.recordPath(id), &r)
		if err != nil {
			return nil, false, err
		}
		if r.Servers == nil {
			r.Servers = map[string]serverRecord{}
		}
		records, known = append(records, r), known || found
	}
	return records, known, nil
}

// peeked is the last answer of peek, with the files that it came from.
var peeked struct {
	sync.Mutex
	files   string
	records []record
	known   bool
}

// peek is load for records that won't be changed.
// Each server of a lockfile asks, and decoding them all for each would take quadratic time.
func (m *Memory) peek() (records []record, known bool, err error) {
	text := func() string {
		var b strings.Builder
		for _, id := range m.ids {
			data, err := localfs.ReadFile(m.recordPath(id))
			fmt.Fprintln(&b, m.recordPath(id), len(data), err)
			b.Write(data)
		}
		return b.String()
	}
	peeked.Lock()
	defer peeked.Unlock()
	files := text()
	if files == peeked.files {
		return peeked.records, peeked.known, nil
	}
	records, known, err = m.load()
	if err == nil && text() == files {
		peeked.files, peeked.records, peeked.known = files, records, known
	}
	return records, known, err
}

// A fallbackRecord says that a person accepts folder grants without the supervisor, for every lockfile of the machine.
type fallbackRecord struct {
	Version  int       `json:"version"`
	Approved time.Time `json:"approved"`
}

func fallbackPath(stateDir string) string {
	return store.Approvals.In(stateDir, "fallback.json")
}

// FallbackApproved reports whether mounts may guard granted folders where the supervisor can't run.
func FallbackApproved(stateDir string) (bool, error) {
	return format.Read(fallbackPath(stateDir), &fallbackRecord{})
}

// ApproveFallback remembers that they may.
func ApproveFallback(stateDir string) error {
	return store.WriteJSON(fallbackPath(stateDir), fallbackRecord{Version: formatVersion, Approved: time.Now().UTC()})
}
