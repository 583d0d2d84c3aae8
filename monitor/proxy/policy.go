package proxy

import (
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/render/problem"
)

// LoadPolicies reads the policy files, which must exist, and the personal policy, which need not.
func LoadPolicies(paths []string, personal string) ([]lockfile.Policy, error) {
	_, err := localfs.Lstat(personal)
	isMissing := errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
	misnamed := strings.TrimSuffix(personal, "yaml") + "yml"
	switch {
	case !isMissing && !slices.Contains(paths, personal):
		paths = append(slices.Clip(paths), personal)
	case err != nil && personal != "" && store.Exists(misnamed) && !slices.Contains(paths, misnamed):
		return nil, problem.New("%s would be ignored", misnamed).Hint("rename it to policy.yaml")
	}
	var policies []lockfile.Policy
	for _, path := range paths {
		p, err := lockfile.LoadPolicy(path)
		if err != nil {
			return nil, err
		}
		policies = append(policies, p)
	}
	return policies, nil
}

// reloadPolicies keeps the rules of a file that has gone, as one does for a moment while an editor saves it.
func (p *Proxy) reloadPolicies() {
	p.policyWatch.mu.Lock()
	defer p.policyWatch.mu.Unlock()
	if !p.policyWatch.changed() {
		return
	}
	var next []lockfile.Policy
	for _, path := range p.policyWatch.paths {
		isThis := func(policy lockfile.Policy) bool { return policy.Path == path }
		if slices.ContainsFunc(next, isThis) {
			continue
		}
		old := slices.IndexFunc(p.policies, isThis)
		loaded, err := lockfile.LoadPolicy(path)
		switch {
		case err == nil:
			next = append(next, loaded)
		case old >= 0:
			next = append(next, p.policies[old])
			p.log.Printf("a policy file has changed but can't be used, so the last good version stays in use")
			p.log.Problem(err)
		case store.Exists(path):
			p.log.Problem(err)
		}
	}
	if !reflect.DeepEqual(next, p.policies) {
		p.policies = next
		p.step(nil, monitor.PoliciesChanged{Policies: next})
		p.log.shadowed(next...)
	}
}
