package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
)

// A Warning says why a rule, or a part of it, can never match. A typo in a rule that denies would let calls through.
type Warning struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Rule    string `json:"rule"`
	Message string `json:"message"`
}

func (w Warning) String() string {
	return fmt.Sprintf("%s:%d: the rule %q %s", w.File, w.Line, w.Rule, w.Message)
}

// Warnings checks a policy's rules against each other, and against a lockfile's servers if lock isn't nil.
func Warnings(p lockfile.Policy, lock *lockfile.File) (warnings []Warning) {
	entries := map[string]*lockfile.Entry{}
	if lock != nil && len(p.Rules) > 0 {
		for _, name := range lock.Names() {
			entries[name], _ = lock.Entry(name)
		}
	}
	file := p.Path
	if file == "" && lock != nil {
		file = lock.Path()
	}
	for i, r := range p.Rules {
		check := ruleCheck{Rule: r}
		switch earlier := Unreachable(p.Rules, i); {
		case len(r.Match.ResourceURI) > 0 && len(r.Match.Tool)+len(r.Match.Args) > 0:
			check.warn("can never match: a call with a resource_uri has no tool and no args; make it two rules")
		case earlier != nil:
			check.warn("can never match: %q comes first and takes all of its calls", earlier.ID)
		case len(entries) > 0:
			check.lockPath = lock.Path()
			check.names(entries)
		}
		for _, message := range check.messages {
			warnings = append(warnings, Warning{file, r.Line, r.ID, message})
		}
	}
	return warnings
}

// A ruleCheck collects what is wrong with one rule.
type ruleCheck struct {
	lockfile.Rule
	lockPath string
	messages []string
}

func (c *ruleCheck) warn(format string, args ...any) {
	c.messages = append(c.messages, fmt.Sprintf(format, args...))
}

// matching returns the names that a pattern matches, and warns of each pattern that matches none.
func (c *ruleCheck) matching(patterns, names []string, what string) (matched []string) {
	if len(patterns) == 0 {
		return names
	}
	for _, pattern := range patterns {
		fits := glob.Compile(pattern, false)
		found := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !fits(name) })
		if len(found) == 0 {
			c.warn("can never match by %q: %s has no such %s", pattern, c.lockPath, what)
		}
		matched = append(matched, found...)
	}
	return matched
}

// names looks for the servers, tools and arguments that the rule names.
func (c *ruleCheck) names(entries map[string]*lockfile.Entry) {
	servers := c.matching(c.Match.Server, slices.Sorted(maps.Keys(entries)), "server")
	if len(servers) == 0 {
		return
	}
	var tools []string
	var items []lockfile.Item
	for _, name := range servers {
		entry := entries[name]
		if entry == nil {
			return // what it has is unknown
		}
		for _, item := range entry.Definitions.Items {
			if item.Kind == lockfile.Tool && entry.Server.Exposes(item.Name) {
				tools = append(tools, item.Name)
				items = append(items, item)
			} else if item.Kind == lockfile.Prompt && len(c.Match.Tool) == 0 {
				items = append(items, item)
			}
		}
	}
	tools = c.matching(c.Match.Tool, tools, "tool on the rule's servers")
	items = slices.DeleteFunc(items, func(item lockfile.Item) bool {
		return item.Kind == lockfile.Tool && !slices.Contains(tools, item.Name)
	})
	for _, key := range slices.Sorted(maps.Keys(c.Match.Args)) {
		c.argument(key, items)
	}
}

func (c *ruleCheck) argument(key string, items []lockfile.Item) {
	isBoolean := slices.ContainsFunc(items, func(item lockfile.Item) bool {
		s, _ := argument(item, key)
		return string(s["type"]) == `"boolean"`
	})
	patterns := c.Match.Args[key]
	for _, pattern := range patterns {
		if isBoolean && slices.Contains([]string{"yes", "no", "on", "off"}, strings.ToLower(pattern)) {
			c.warn("can never match by %q: the argument %q is true or false", pattern, key)
		}
		isBelow := func(other string) bool { return strings.HasPrefix(other, pattern+"/") }
		if c.Action != lockfile.Allow && namesFolder(pattern) && !slices.ContainsFunc(patterns, isBelow) {
			c.warn("matches the folder %s, and nothing in it; for that, write %q", pattern, pattern+"/**")
		}
	}
	if len(items) > 0 && !slices.ContainsFunc(items, func(item lockfile.Item) bool { return MayTake(item, key) }) {
		c.warn("can never match: none of its tools takes an argument %q", key)
	}
}

func namesFolder(pattern string) bool {
	info, err := localfs.Stat(pattern)
	return strings.HasPrefix(pattern, "/") && !strings.HasSuffix(pattern, "/") && err == nil && info.IsDir()
}
