// Package cgroup limits a process, and all that it starts, through the
// cgroups that this user may write. It works with either version of them.
package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	prefix    = "mcpcage-"
	cpuPeriod = 100_000 // microseconds
)

// Limits are those of package sandbox, whose self-test imports this one.
type Limits = struct {
	Memory int64
	CPUs   float64
	Pids   int64
}

// A setting is a value for one of a group's files.
type setting struct {
	file, value string
	optional    bool
}

// A limit is one of a cage's limits, as each version spells it.
type limit struct {
	name, controller string
	v1, v2           []setting
}

func limitsOf(l Limits) (list []limit) {
	if bytes := fmt.Sprint(l.Memory); l.Memory > 0 {
		// Swap would stretch the limit. Its files are missing where it isn't accounted.
		list = append(list, limit{"memory", "memory",
			[]setting{{"memory.limit_in_bytes", bytes, false}, {"memory.memsw.limit_in_bytes", bytes, true}},
			[]setting{{"memory.max", bytes, false}, {"memory.swap.max", "0", true}}})
	}
	if quota := fmt.Sprint(int64(l.CPUs * cpuPeriod)); l.CPUs > 0 {
		list = append(list, limit{"cpus", "cpu",
			[]setting{{"cpu.cfs_period_us", fmt.Sprint(cpuPeriod), false}, {"cpu.cfs_quota_us", quota, false}},
			[]setting{{"cpu.max", fmt.Sprint(quota, " ", cpuPeriod), false}}})
	}
	if pids := []setting{{"pids.max", fmt.Sprint(l.Pids), false}}; l.Pids > 0 {
		list = append(list, limit{"pids", "pids", pids, pids})
	}
	return list
}

// A Group is one cgroup, with a folder in each hierarchy that it uses.
type Group struct {
	dirs []string
	// Unenforced names the limits that couldn't be set.
	Unenforced []string
}

// Apply makes a group with the limits, and moves the process into it.
func Apply(id string, pid int, l Limits) *Group {
	g := &Group{}
	groups, _ := os.ReadFile("/proc/self/cgroup")
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	own := parsePlaces(string(groups), string(mounts))
	for _, limit := range limitsOf(l) {
		parent, settings := own[limit.controller].dir, limit.v1
		if parent == "" {
			parent, settings = own[""].parentFor(limit.controller), limit.v2
		}
		if parent == "" || !g.join(filepath.Join(parent, prefix+id), pid, settings) {
			g.Unenforced = append(g.Unenforced, limit.name)
		}
	}
	return g
}

func (g *Group) join(dir string, pid int, settings []setting) bool {
	if !slices.Contains(g.dirs, dir) {
		sweep(filepath.Dir(dir))
		if os.Mkdir(dir, 0o755) != nil {
			return false
		}
		g.dirs = append(g.dirs, dir)
	}
	for _, s := range settings {
		if write(dir, s.file, s.value) != nil && !s.optional {
			return false
		}
	}
	return write(dir, "cgroup.procs", fmt.Sprint(pid)) == nil
}

// write never creates the file: one that is missing is a limit that wouldn't hold.
func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer f.Close()
	_, err = f.WriteString(value)
	return err
}

// Remove removes the group, whose processes must be ending.
func (g *Group) Remove() {
	for _, dir := range g.dirs {
		for try := 0; try < 50 && os.Remove(dir) != nil; try++ {
			time.Sleep(4 * time.Millisecond)
		}
	}
}

// sweep removes the groups of killed processes. The kernel refuses for one that is in use.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > time.Minute {
			_ = os.Remove(filepath.Join(parent, entry.Name()))
		}
	}
}

// A place is this process's group in one hierarchy.
type place struct{ mount, dir string }

// parsePlaces returns the places by controller. That of version 2 is under "".
func parsePlaces(groups, mounts string) map[string]place {
	paths := map[string]string{}
	for line := range strings.Lines(groups) {
		if fields := strings.SplitN(strings.TrimSuffix(line, "\n"), ":", 3); len(fields) == 3 {
			for controller := range strings.SplitSeq(fields[1], ",") {
				paths[controller] = fields[2]
			}
		}
	}
	places := map[string]place{}
	for line := range strings.Lines(mounts) {
		before, after, _ := strings.Cut(line, " - ")
		mount, system := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(system) < 3 || !strings.HasPrefix(system[0], "cgroup") {
			continue
		}
		controllers := []string{""}
		if system[0] == "cgroup" {
			controllers = strings.Split(system[2], ",")
		}
		for _, controller := range controllers {
			// In a container, only a part of the hierarchy is mounted.
			if rel, err := filepath.Rel(mount[3], paths[controller]); err == nil && filepath.IsLocal(rel) {
				places[controller] = place{mount[4], filepath.Join(mount[4], rel)}
			}
		}
	}
	return places
}

// parentFor returns where version 2 lets a new group have the controller, or "".
// A group with processes can't have limited children, so it is the one above our own.
func (p place) parentFor(controller string) string {
	if p.dir == "" {
		return ""
	}
	parent := p.dir
	if parent != p.mount {
		parent = filepath.Dir(parent)
	}
	if !p.enable(parent, controller) {
		return ""
	}
	return parent
}

func (p place) enable(dir, controller string) bool {
	const file = "cgroup.subtree_control"
	enabled, _ := os.ReadFile(filepath.Join(dir, file))
	return slices.Contains(strings.Fields(string(enabled)), controller) ||
		(dir == p.mount || p.enable(filepath.Dir(dir), controller)) && write(dir, file, "+"+controller) == nil
}
