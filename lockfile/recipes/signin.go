package recipes

import (
	"encoding/json"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A SignIn says where a server finds an earlier sign-in in the user's home. It is never a part of a proposal's items.
type SignIn struct {
	// Read and Write start with "~/". A secret file must be listed beside its folder, whose grant would hide it.
	Read, Write []string
	// Accounts is a pattern for JSON files. Their members with the names in URLs say which hosts the server needs.
	Accounts string
	URLs     []string
	// Kubeconfig says that Read is that file, which is a sensitive location. The server needs its current cluster.
	Kubeconfig bool
}

// SignInFor returns what a server still lacks to use the sign-in that its recipe names, if the user has one.
// It reads only the subject's Keys, Values, Root, Expand, IsHidden, MayReach and WasWritable.
func SignInFor(s Subject) (g lockfile.Grants) {
	recipe, _ := For(s.Keys)
	in, p := recipe.SignIn, &proposer{Subject: s}
	isElsewhere := func(one setting) bool { return one.mentions("kubeconfig") }
	if s.Keys.Uncaged || in.Kubeconfig && (s.Keys.AllowSensitiveMount || slices.ContainsFunc(settingsOf(s), isElsewhere)) {
		return g
	}
	lacking := func(paths []string, write bool) []string {
		return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
			return !store.Exists(s.Expand(path)) || p.isGranted(s.Expand(path), write)
		})
	}
	g.Read, g.Write = lacking(in.Read, false), lacking(in.Write, true)
	if g.IsZero() {
		return g
	}
	for _, h := range p.accountHosts(in) {
		if s.Keys.AllowNet || !s.MayReach(h) {
			continue
		}
		g.Egress = lockfile.AddOnce(g.Egress, h.String())
		if isPrivateName(h.Name) {
			g.EgressPrivate = lockfile.AddOnce(g.EgressPrivate, h.Name)
		}
	}
	if in.Kubeconfig && g.Egress == nil {
		return lockfile.Grants{}
	}
	g.AllowSensitiveMount = in.Kubeconfig
	return g
}

// SignInPaths returns the paths of all recipes' sign-ins but those of one. They start with "~/".
func SignInPaths(except SignIn) (paths []string) {
	for _, r := range recipesWith("sign_in") {
		paths = slices.Concat(paths, r.SignIn.Read, r.SignIn.Write)
	}
	own := slices.Concat(except.Read, except.Write)
	return slices.DeleteFunc(paths, func(path string) bool { return slices.Contains(own, path) })
}

// Flags spells a sign-in's grants for `mcpcage lock` or `mcpcage grant`.
func Flags(g lockfile.Grants) (flags []string) {
	add := func(flag string, values []string) {
		for _, value := range values {
			if rest := strings.TrimPrefix(value, "~/"); problem.ShellWord(rest) != rest { // ~/ alone needs no quotes
				value = problem.ShellWord(value)
			}
			flags = append(flags, flag, value)
		}
	}
	add("--read", g.Read)
	add("--write", g.Write)
	if g.AllowSensitiveMount {
		flags = append(flags, "--allow-sensitive-mount")
	}
	add("--egress", g.Egress)
	add("--egress-private", g.EgressPrivate)
	return flags
}

// accountHosts returns exact hosts, since anyone can rent another name under a service's domain. It passes over a file
// that any server may have written.
func (p *proposer) accountHosts(in SignIn) (hosts []lockfile.Host) {
	isSuspect := func(file string) bool {
		return p.isGranted(filepath.Dir(file), true) || p.WasWritable != nil && p.WasWritable(file)
	}
	if in.Kubeconfig && !isSuspect(p.Expand(in.Read[0])) {
		return currentCluster(p.Expand(in.Read[0]))
	}
	if in.Accounts == "" {
		return nil
	}
	files, _ := localfs.Glob(p.Expand(in.Accounts))
	for _, file := range files {
		if info, err := localfs.Stat(file); err != nil || !info.Mode().IsRegular() || isSuspect(file) {
			continue
		}
		var account map[string]any
		data, _ := localfs.ReadFile(file)
		_ = json.Unmarshal(data, &account) // any other file names no host
		for _, name := range in.URLs {
			address, _ := account[name].(string)
			hosts = append(hosts, hostsInURLs(address)...)
		}
	}
	return slices.DeleteFunc(hosts, func(h lockfile.Host) bool { return strings.Contains(h.Name, "*") })
}

func currentCluster(path string) []lockfile.Host {
	var config struct {
		Current  string `yaml:"current-context"`
		Contexts []struct {
			Name    string
			Context struct{ Cluster string }
		}
		Clusters []struct {
			Name    string
			Cluster struct{ Server string }
		}
	}
	data, err := localfs.ReadFile(path)
	if err != nil || yaml.Unmarshal(data, &config) != nil {
		return nil
	}
	for _, context := range config.Contexts {
		for _, cluster := range config.Clusters {
			hosts := hostsInURLs(cluster.Cluster.Server)
			if context.Name == config.Current && cluster.Name == context.Context.Cluster && len(hosts) == 1 {
				return hosts
			}
		}
	}
	return nil
}
