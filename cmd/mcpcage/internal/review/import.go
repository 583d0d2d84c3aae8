package review

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render"
	"github.com/mcpcage/mcpcage/render/problem"
)

// mcpsumLock is the JSON lock of mcpsum, in its version 1.
type mcpsumLock struct {
	LockfileVersion int
	Servers         map[string]mcpsumServer
}

type mcpsumServer struct {
	Command, EnvPassthrough                      []string
	ProtocolVersion, Instructions                string
	ServerInfo, Capabilities                     json.RawMessage
	Tools, Prompts, Resources, ResourceTemplates []json.RawMessage
	Policy                                       json.RawMessage
}

type mcpsumPolicy struct {
	Taint   struct{ Sources, Sinks []string }
	Sandbox *struct {
		Filesystem struct{ Read, Write []string }
		Network    struct{ Allow []string }
	}
}

func readImport(path string) ([]byte, error) {
	const maxSize = 64 << 20 // as for a lock
	f, err := localfs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if len(data) > maxSize {
		return nil, errors.New("the file is larger than 64 MiB")
	}
	return data, err
}

func readMcpsum(path string) (map[string]mcpsumServer, error) {
	data, err := readImport(path)
	var lock mcpsumLock
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), &lock)
	}
	if err == nil && (lock.LockfileVersion != 1 || len(lock.Servers) == 0) {
		err = errors.New("the file has no servers, or another lockfileVersion than 1")
	}
	if err != nil {
		return nil, problem.New("%s can't be imported: %w", path, err).
			Hint("--import takes the JSON mcp.lock of mcpsum; an earlier import may have kept it as %s.mcpsum", path)
	}
	return lock.Servers, nil
}

// importLock first moves aside an mcpsum lock that lies where mcpcage's is to go.
func importLock(ctx context.Context, m host.Machine, r LockRequest, progress host.Progress) (*render.Report, error) {
	var err error
	r.imported, err = readMcpsum(r.Import)
	if err != nil {
		return nil, err
	}
	from, fromErr := localfs.Stat(r.Import)
	to, toErr := localfs.Stat(r.Path)
	if fromErr != nil || toErr != nil || !os.SameFile(from, to) {
		return Lock(ctx, m, r, progress)
	}
	backup := r.Path + ".mcpsum"
	if store.Exists(backup) {
		return nil, problem.New("%s is in the way of keeping mcpsum's lock", backup).Hint("move it away, or import that file")
	}
	if err := os.Rename(r.Path, backup); err != nil {
		return nil, err
	}
	report, err := Lock(ctx, m, r, progress)
	if _, missing := localfs.Lstat(r.Path); missing != nil {
		return report, errors.Join(err, os.Rename(backup, r.Path))
	}
	if err == nil {
		report.Notes = append(report.Notes, "mcpsum's lock is now "+backup)
	}
	return report, err
}

func planImport(m host.Machine, draft *lockfile.Draft, r LockRequest, progress host.Progress) (jobs []*job, err error) {
	for _, name := range slices.Sorted(maps.Keys(r.imported)) {
		if r.Name != "" && name != r.Name {
			continue
		}
		j := newJob(m, draft.File, name, lockfile.Server{}, progress)
		if _, err := draft.Server(name); err == nil {
			j.err = problem.New("mcp.lock already has a server named %q", name).
				Hint("remove that server first, or import the others one by one with --name")
		} else {
			j.err = j.importServer(r.imported[name])
		}
		if j.err == nil {
			j.err = draft.CheckServer(name, j.server.Config())
		}
		jobs = append(jobs, j)
	}
	if len(jobs) == 0 {
		return nil, problem.New("%s has no server named %q", r.Import, r.Name).Hint("leave out --name to import them all")
	}
	return jobs, nil
}

func (j *job) importServer(from mcpsumServer) error {
	var policy mcpsumPolicy
	decoder := json.NewDecoder(bytes.NewReader(from.Policy))
	decoder.DisallowUnknownFields()
	if len(from.Policy) > 0 {
		if err := decoder.Decode(&policy); err != nil {
			return problem.New("the policy of %q can't be read: %w", j.server.Name(), err).
				Hint("take that part out of the file, and set the equivalent in mcp.lock afterwards")
		}
	}
	var e Edit
	e.Command, e.Env = from.Command, from.EnvPassthrough
	e.Sources, e.Sinks = policy.Taint.Sources, policy.Taint.Sinks
	if box := policy.Sandbox; box == nil {
		j.note("mcpsum gave the server your network and files, and a cage gives neither; " +
			"add --egress, --read or --write as it needs")
	} else {
		isScratch := func(path string) bool { return strings.HasPrefix(path, "${TMP}") } // the cage has its own /tmp
		e.Read = slices.DeleteFunc(box.Filesystem.Read, isScratch)
		e.Write = slices.DeleteFunc(box.Filesystem.Write, isScratch)
		for _, entry := range box.Network.Allow {
			if _, err := lockfile.ParseHost(entry); err != nil {
				j.note("NOT CARRIED OVER: the host " + entry + ", because " + err.Error())
			} else {
				e.Egress = append(e.Egress, entry)
			}
		}
	}
	var err error
	j.recorded, err = from.definitions()
	if err != nil {
		return err
	}
	if err := RefuseShares(j.server.Lock().Root(), e.Command, e.Env, e.Read, e.Write); err != nil {
		return err
	}
	if err := e.readLauncher(); err != nil {
		return err
	}
	return j.apply(e, lockfile.Server{})
}

func (from mcpsumServer) definitions() (*lockfile.Definitions, error) {
	object := func(raw json.RawMessage) []byte {
		if !bytes.HasPrefix(raw, []byte("{")) {
			return nil
		}
		return raw
	}
	defs := &lockfile.Definitions{
		Protocol: from.ProtocolVersion, Instructions: from.Instructions,
		ServerInfo: object(from.ServerInfo), Capabilities: object(from.Capabilities),
	}
	lists := map[lockfile.Kind][]json.RawMessage{
		lockfile.Tool:     from.Tools,
		lockfile.Prompt:   from.Prompts,
		lockfile.Resource: from.Resources,
		lockfile.Template: from.ResourceTemplates,
	}
	for kind, list := range lists {
		for _, raw := range list {
			item, err := lockfile.ParseItem(kind, raw)
			if err != nil {
				return nil, err
			}
			defs.Items = append(defs.Items, item)
		}
	}
	return defs, defs.SetItems(defs.Items)
}
