package vetting

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/store"
)

var format = store.Format{
	Version: 1, Remedy: "delete it, and run `mcpcage audit packages` in each project to learn of malware again",
}

// Learnt is the malware that this machine has heard of, as the file malware.json has it.
type Learnt struct {
	Version int    `json:"version"`
	Malware []fact `json:"malware"`
}

// A fact is one source's word that one version of a package is malware. Only that source can take it back.
type fact struct {
	Ecosystem advisory.Ecosystem `json:"ecosystem"`
	Name      string             `json:"name"`
	Version   string             `json:"version"`
	Advisory  advisory.Advisory  `json:"advisory"`
	Source    string             `json:"source"`           // its Key
	Updated   time.Time          `json:"updated,omitzero"` // of a local copy
}

func (f fact) about() advisory.Package {
	return advisory.Package{Ecosystem: f.Ecosystem, Name: f.Name, Version: f.Version}
}

// Load reads what this machine has learnt. On most machines there is no such file.
func Load(stateDir string) (Learnt, error) {
	var l Learnt
	_, err := format.Read(store.Malware.In(stateDir), &l)
	return l, err
}

// About returns the learnt advisories of a package.
func (l Learnt) About(p advisory.Package) (found []advisory.Advisory) {
	for _, f := range l.Malware {
		isFound := func(a advisory.Advisory) bool { return a.ID == f.Advisory.ID }
		if f.about().IsSame(p) && !slices.ContainsFunc(found, isFound) {
			found = append(found, f.Advisory)
		}
	}
	return found
}

// learn brings the file up to date with a look-up. It writes, and locks, only if something has changed.
func (c *Checker) learn(ctx context.Context, chosen Selection, result *advisory.Result) error {
	const patience = 5 * time.Second
	if c.FromClient && c.Source.Location != "" {
		return nil
	}
	known, err := Load(c.StateDir)
	if err != nil || reflect.DeepEqual(c.updated(known.Malware, chosen, result), known.Malware) {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	path := store.Malware.In(c.StateDir)
	release, err := store.Lock(ctx, path+".lock")
	if err != nil {
		return err
	}
	defer release()
	if known, err = Load(c.StateDir); err != nil {
		return err
	}
	return store.WriteJSON(path, Learnt{format.Version, c.updated(known.Malware, chosen, result)})
}

func (c *Checker) updated(known []fact, chosen Selection, result *advisory.Result) []fact {
	source := c.Source.Key()
	isNamed := func(f fact) func(advisory.Advisory) bool {
		return func(a advisory.Advisory) bool {
			return a.ID == f.Advisory.ID || slices.Contains(a.Aliases, f.Advisory.ID)
		}
	}
	// An older copy, or one that is known to lack something, is only silent.
	isWithdrawn := func(f fact) bool {
		return f.Source == source && result.Checked(f.about()) && len(result.Notes) == 0 &&
			!result.Updated.Before(f.Updated) && !slices.ContainsFunc(result.Found[f.about()], isNamed(f))
	}
	facts := slices.DeleteFunc(slices.Clone(known), func(f fact) bool {
		return !c.FromClient && (isWithdrawn(f) || slices.Contains(chosen.Private, f.about()))
	})
	for _, p := range chosen.Public {
		for _, a := range result.Found[p] {
			isKnown := func(f fact) bool { return f.Source == source && f.about() == p && isNamed(f)(a) }
			if a.Malware && !slices.ContainsFunc(facts, isKnown) {
				facts = append(facts, fact{p.Ecosystem, p.Name, p.Version, a, source, result.Updated})
			}
		}
	}
	return facts
}
