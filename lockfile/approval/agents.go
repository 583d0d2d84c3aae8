package approval

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/render/problem"
)

// AgentKeys are an agent's keys as they take effect, with a digest in place of its prompt.
type AgentKeys map[string][]string

type approvedAgent struct {
	Keys     AgentKeys `json:"keys"`
	ByPerson bool      `json:"by_person"` // and not just by first use
}

// KeysOf takes an agent with its defaults and its prompt filled in.
func KeysOf(a lockfile.Agent) AgentKeys {
	keys := a.Settings()
	delete(keys, "prompt_file")
	if a.Prompt != "" {
		keys["prompt"] = []string{fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(a.Prompt)))}
	}
	return keys
}

// ReadAgent returns one of the lockfile's agents with its defaults filled in, and its prompt_file's text as its Prompt.
func (m *Memory) ReadAgent(name string) (lockfile.Agent, error) {
	a, err := m.lock.Agent(name)
	a = a.WithDefaults()
	if err != nil || a.PromptFile == "" {
		return a, err
	}
	a.Prompt, err = m.readPrompt(a.PromptFile)
	if err != nil {
		return a, problem.New("the prompt_file of %q can't be used: %w", name, err).
			Hint("use a UTF-8 text file of up to 1 MiB in the project folder, and not a link")
	}
	return a, nil
}

// readPrompt follows no link, which could lead to a file that the lockfile can't name.
func (m *Memory) readPrompt(name string) (string, error) {
	const maxSize = 1 << 20
	root := m.lock.Root()
	path := filepath.Join(root, name)
	if !isProjectPath(m.cage, root, path) { // reports show a prompt, and a pull request can name any file
		return "", errors.New(name + " may hold credentials, or is not an ordinary file of the project")
	}
	if resolved, err := localfs.EvalSymlinks(path); err != nil {
		return "", err
	} else if info, err := localfs.Stat(path); err != nil || resolved != path || !info.Mode().IsRegular() {
		return "", errors.New(name + " is a link, or is not an ordinary file")
	}
	f, err := os.OpenInRoot(root, name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxSize+1))
	if err == nil && (len(data) > maxSize || !utf8.Valid(data)) {
		err = errors.New(name + " is too large, or is not UTF-8")
	}
	return PlainPrompt(string(data)), err
}

// PlainPrompt returns a prompt_file's text as it is whichever system checked it out.
func PlainPrompt(text string) string {
	return strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
}

// CompareAgents lists how after differs from before. Only fewer servers, a lower cap and a higher price don't widen.
func CompareAgents(before, after AgentKeys) (changes []lockfile.GrantChange) {
	all := AgentKeys{}
	maps.Copy(all, before)
	maps.Copy(all, after)
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if slices.Equal(before[key], after[key]) {
			continue
		}
		c := lockfile.GrantChange{Key: key, Old: spell(before[key]), New: spell(after[key]), Widens: true}
		old, _ := strconv.ParseFloat(c.Old, 64)
		now, _ := strconv.ParseFloat(c.New, 64)
		switch {
		case key == "servers":
			c.Widens = slices.ContainsFunc(after[key], func(name string) bool { return !slices.Contains(before[key], name) })
		case strings.HasPrefix(key, "max_"):
			c.Widens = cmp.Or(now, math.Inf(1)) > cmp.Or(old, math.Inf(1))
		case strings.HasSuffix(key, "_usd_per_mtok"):
			c.Widens = now < old && before["max_usd"] != nil
		}
		changes = append(changes, c)
	}
	return changes
}

// IsLocal reports whether the agent's model is on this machine.
func (k AgentKeys) IsLocal() bool {
	u, err := url.Parse(strings.Join(k["base_url"], ""))
	return err == nil && lockfile.Host{Name: u.Hostname()}.IsLoopback()
}

// CheckAgent returns what keeps an agent from running, or nil. It changes nothing.
//
// A mild agent sends no key but its provider's own. It needs no person's approval if first use has accepted it,
// which today happens only for a model on this machine, and in earlier releases happened for all.
func (m *Memory) CheckAgent(name string, now AgentKeys, mild bool) (*Hold, error) {
	records, known, err := m.peek()
	if err != nil || !known && mild && now.IsLocal() {
		return nil, err
	}
	h := &Hold{Cause: Unknown, Changes: CompareAgents(nil, now)}
	for _, r := range slices.Backward(records) {
		for _, a := range r.Agents[name] {
			changes := CompareAgents(a.Keys, now)
			if len(Widenings(changes)) > 0 {
				h.Cause, h.Changes = Wider, changes
			} else if a.ByPerson || mild {
				return nil, nil //nolint:nilnil // nothing holds it
			}
		}
	}
	return h, nil
}

// NoteUse makes the lockfile known, if it isn't yet, so that later changes are compared with this version.
func (m *Memory) NoteUse() error {
	if _, known, err := m.peek(); err != nil || known {
		return err
	}
	return m.update(func([]record, bool) {})
}

// ApproveAgent remembers that a person has approved these keys.
func (m *Memory) ApproveAgent(name string, now AgentKeys) error {
	return m.update(func(records []record, _ bool) { acceptAgent(records, name, approvedAgent{now, true}) })
}

func acceptAgent(records []record, name string, a approvedAgent) {
	for i, r := range records {
		if r.Agents == nil {
			records[i].Agents = map[string][]approvedAgent{}
		}
		list := slices.DeleteFunc(r.Agents[name], func(old approvedAgent) bool {
			return maps.EqualFunc(old.Keys, a.Keys, slices.Equal)
		})
		records[i].Agents[name] = append(list[max(0, len(list)+1-maxApproved):], a)
	}
}

// acceptFirstAgents notes the agents that a lockfile has at its first use, if their model is on this machine.
func (m *Memory) acceptFirstAgents(records []record) {
	for _, name := range m.lock.AgentNames() {
		a, err := m.ReadAgent(name)
		if err == nil && records[0].Agents[name] == nil && KeysOf(a).IsLocal() {
			acceptAgent(records, name, approvedAgent{Keys: KeysOf(a)})
		}
	}
}
