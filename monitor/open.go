package monitor

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/internal/schema"
)

// adviseOnUndeclared gives the commands that let all of a call's undeclared keys pass, or "" if it has none.
func (m *Monitor) adviseOnUndeclared(r request, tool lockfile.Item, violations []schema.Violation) string {
	if !slices.ContainsFunc(violations, func(v schema.Violation) bool { return v.Open != "" }) {
		return ""
	}
	lock := func(flag string, values []string) string {
		words := []string{"lock", "--name", m.name()}
		for _, value := range values {
			words = append(words, flag, value)
		}
		return m.command(words...)
	}
	if blank := m.entry.Definitions.OpenForBlankSchemas(); slices.Contains(blank, tool.Name+":/*") {
		isHidden := func(entry string) bool { return !m.entry.Server.Exposes(strings.TrimSuffix(entry, ":/*")) }
		blank = slices.DeleteFunc(blank, isHidden)
		return "\nThe server's schema for this tool is blank. The user can let all such tools take any argument with " +
			lock("--open", blank) + "."
	}
	var entries, keys []string
	for _, pointer := range m.catalog.schema(tool).ToOpen(r.arguments) {
		entries = append(entries, r.name+":"+pointer)
	}
	for _, v := range violations {
		if v.Open != "" && !strings.ContainsAny(v.Pointer[1:], "/~,") {
			keys = append(keys, v.Pointer[1:])
		}
	}
	advice := fmt.Sprintf("\nIf the server really takes that, the user can add it to `open` in mcp.lock with %s.",
		lock("--open", entries))
	if keys != nil {
		advice += fmt.Sprintf("\nIf the client adds that by itself, the user can have it removed with %s.",
			lock("--drop", keys))
	}
	return advice
}
