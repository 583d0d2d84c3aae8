package cgroup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// Lacking names the limits that don't hold for a process whose group another program has made.
func Lacking(pid int, l Limits) []string {
	groups, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", pid))
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return lacking(parsePlaces(string(groups), string(mounts)), l)
}

func lacking(places map[string]place, l Limits) (names []string) {
	for _, limit := range limitsOf(l) {
		at, settings := places[limit.controller], limit.v1
		if at.dir == "" {
			at, settings = places[""], limit.v2
		}
		if !at.limits(settings) {
			names = append(names, limit.name)
		}
	}
	return names
}

// limits reports whether the group, or one above it, is at least as strict as the settings.
func (p place) limits(settings []setting) bool {
	for dir := p.dir; dir != ""; dir = filepath.Dir(dir) {
		isLooser := func(s setting) bool {
			var want, got float64
			text, _ := os.ReadFile(filepath.Join(dir, s.file))
			_, _ = fmt.Sscan(s.value, &want)
			_, _ = fmt.Sscan(string(text), &got) // no limit is "max" or -1
			const rounding = 1.01
			return !s.optional && (got <= 0 || got > want*rounding)
		}
		if !slices.ContainsFunc(settings, isLooser) {
			return true
		}
		if dir == p.mount {
			break
		}
	}
	return false
}
