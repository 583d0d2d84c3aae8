package approval

import (
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile"
)

// A Permit lets one server start with certain keys. Nothing starts without one, and the zero Permit allows nothing.
//
// There are two ways to get one: [Memory.Admit], for keys that this machine has approved, and [Agreed], for keys
// that a person has just typed or seen. A Permit lasts for one process, unless it is passed to [Memory.Remember].
type Permit struct {
	server   string
	snapshot Snapshot
	secrets  []string // see WithSecrets
}

// ErrNoPermit is the error for using a Permit that is not the server's. It means a bug in mcpcage.
var ErrNoPermit = errors.New("internal error: the server's approval was not checked")

// Agreed returns the permit for keys that a person has just typed or said yes to, or that give nothing of theirs.
func Agreed(server string, keys Snapshot) Permit { return Permit{server: server, snapshot: keys} }

// IsFor reports whether the permit was made for the server.
func (p Permit) IsFor(server string) bool { return p.server != "" && p.server == server }

// Covers reports whether the server's keys are still those that were permitted.
// They may not be, since a symlink in a grant can come to lead elsewhere.
func (p Permit) Covers(now Snapshot) bool {
	return p.server != "" && reflect.DeepEqual(p.snapshot.Keys, now.Keys)
}

// Equal reports whether both permit the same keys and pins.
func (p Permit) Equal(other Permit) bool { return reflect.DeepEqual(p, other) }

// SamePaths reports whether both are valid, and grant the same files and folders.
func (p Permit) SamePaths(other Permit) bool {
	a, b := p.snapshot.Keys, other.snapshot.Keys
	return p.IsFor(other.server) && slices.Equal(a["read"], b["read"]) && slices.Equal(a["write"], b["write"])
}

// WithPrefix returns the permit for the server once it has been given a prefix, which grants nothing.
func (p Permit) WithPrefix(prefix string) Permit {
	p.snapshot.Keys = maps.Clone(p.snapshot.Keys)
	if p.server != "" {
		p.snapshot.Keys["prefix"] = []string{prefix}
	}
	return p
}

// WithoutSource returns the permit for the server once its from key is gone.
func (p Permit) WithoutSource() Permit {
	p.snapshot.Keys = maps.Clone(p.snapshot.Keys)
	delete(p.snapshot.Keys, "from")
	return p
}

// WithVersionOf returns the permit for the server once its command or image names a newer release, as that of s does.
func (p Permit) WithVersionOf(s lockfile.Server) Permit {
	p.snapshot.Keys = maps.Clone(p.snapshot.Keys)
	for _, key := range []string{"command", "image"} {
		if p.snapshot.has(key) {
			p.snapshot.Keys[key] = s.Settings()[key]
		}
	}
	return p
}

// WithSecrets adds entries of secrets that a person has typed or seen. They needn't approve storing those later.
func (p Permit) WithSecrets(entries []string) Permit {
	p.secrets = slices.Concat(p.secrets, entries)
	return p
}

// Remember approves a permit's keys on this machine, with the pins that the memory's lockfile has.
func (m *Memory) Remember(p Permit, byPerson bool) error {
	if p.server == "" {
		return ErrNoPermit
	}
	return m.Approve(p.server, p.snapshot.WithPins(m.lock, p.server).WithStored(p.secrets), byPerson)
}
