package recipes

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// With one of these flags, a server attaches to a browser outside the cage.
const attachingFlags = "cdpendpoint endpoint extension browserurl wsendpoint autoconnect u w"

// addBrowser proposes the flags that the server's own line doesn't have or contradict.
func (p *proposer) addBrowser() {
	if len(p.recipe.Browser) == 0 || p.Keys.Image != "" {
		return
	}
	given := map[string]bool{}
	for _, word := range p.Keys.Command[ownArguments(p.Keys):] {
		given[flagName(word)] = true
	}
	for _, s := range p.settings {
		given[strings.TrimPrefix(s.squeezed(), "playwrightmcp")] = true
		given["channel"] = given["channel"] || s.name == "--browser" && !strings.HasPrefix(s.value, "chrom")
	}
	if slices.ContainsFunc(strings.Fields(attachingFlags), func(flag string) bool { return given[flag] }) {
		return
	}
	given["isolated"] = given["isolated"] || given["userdatadir"]
	last := len(p.recipe.Browser) - 1
	flags := slices.DeleteFunc(slices.Clone(p.recipe.Browser[:last]), func(flag string) bool {
		joined, _ := launcher.CutFlag(flag)
		return joined == "" && given[flagName(flag)] || slices.Contains(p.Keys.Command, flag)
	})
	if !p.HasBrowser && !given[flagName(p.recipe.Browser[last])] && !given["e"] && !given["channel"] {
		p.note("the server needs Chromium or Google Chrome, and the system's folders have neither; install one first")
	}
	if len(flags) > 0 {
		why := "so that a browser starts in the cage, with no window"
		p.add(Item{Key: "command", Value: strings.Join(flags, " "), Why: why})
	}
}

// flagName returns the squeezed name of a word that is a flag, or "".
func flagName(word string) string {
	if !strings.HasPrefix(word, "-") {
		return ""
	}
	name, _, _ := strings.Cut(word, "=")
	return setting{name: name}.squeezed()
}
