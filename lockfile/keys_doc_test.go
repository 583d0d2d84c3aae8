package lockfile_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

var update = flag.Bool("update", false, "rewrite the table of keys in docs/lockfile.md")

// meanings replaces a flag's help in the table, where the page has more to say.
var meanings = map[string]string{
	"url": "The address of a [remote server](remote.md). Such a server can have no key of code, cage or variables.",
	"headers": "Headers for a remote server, as a table such as `{ Authorization = \"Bearer ${TOKEN}\" }`. " +
		"`${NAME}` stands for a secret.",
	"image":      "[An image](code.md#images) to run. `command` then replaces its arguments.",
	"entrypoint": "A list that replaces the image's entry point.",
	"command": "What to run. Relative paths start at the project folder. It is required without `image` or `url`. " +
		"mcpcage reads and pins a [launcher's line](code.md#launchers); anything else is a local command.",
	"base_image": "Take the interpreter [from this image](code.md#base-images-and-macos), or with `\"default\"` " +
		"from its official image.",
	"install_scripts": "npm packages whose [install scripts](code.md#install-scripts) run, in a cage.",
	"read":            "Folders or files that the server may read. A `read` inside a `write` stays read-only.",
	"write": "Folders or files that the server may read and write. A missing folder inside the project folder is " +
		"created, since git keeps no empty folder; if its name has a dot, end it with `/`.",
	"mount_at": "`\"GRANT:/path\"`: an entry of `read` or `write` appears at that path in the image, " +
		"and not at its own.",
	"env": "`\"NAME\"` passes a variable through. `\"NAME=value\"` sets one that is not a secret. Naming `TZ`, or " +
		"any language variable, replaces [the user's](proxy.md#time-zone-and-language).",
	"secrets": "`\"NAME@HOST\"` sends a [secret](secrets.md) to that host only, and gives the server a placeholder. " +
		"`\"NAME\"` gives the server the value.",
	"egress": "`\"HOST[:PORT]\"`: the [hosts](egress.md) that the server may reach.",
	"listen": "`\"PORT\"`: a [port of the cage](egress.md#connections-to-a-server) that programs on this machine may " +
		"reach, on loopback. `\"8080:80\"` leads from port 8080 to the cage's port 80.",
	"sandbox":               "`false` runs the server uncaged. Every report says so.",
	"allow_sensitive_mount": "Permit [grants that are refused by default](cage.md#refused-grants). Every report says so.",
	"state": "When the key is left out, the server's [private home](homes.md) is kept between runs, and definitions " +
		"are captured with an empty home. `false` discards the home after each run. `true` keeps it and captures " +
		"with it too.",
	"memory": "A [limit](cage.md#resource-limits) on memory, such as `\"512MiB\"`. As for Docker, `m`, `MB` and " +
		"`MiB` mean the same.",
	"resources": "`\"live\"` passes the list of resources and any read through, for a list that is data; templates " +
		"stay locked. `\"off\"` hides resources and templates.",
	"open": "`\"TOOL:/json/pointer\"`: that argument takes any value. A segment `*` stands for any key or index. " +
		"An entry whose tool is gone does nothing.",
	"tools": "Patterns with `*`, `?` and `[a-z]`. Only matching tools are listed and " +
		"can be called. The others are still locked and compared.",
	"on_drift": "What the proxy does on [drift](proxy.md#drift): `\"quarantine\"`, `\"isolate\"` or `\"warn\"`. " +
		"When the key is left out, new items are hidden, changed or missing resources are refused, " +
		"and other drift quarantines.",
	"drop": "Top-level arguments [that a client adds](proxy.md#keys-that-clients-add). They are removed, unless the " +
		"schema declares them.",
	"volatile": "Text that is served as locked and not compared: `\"instructions\"`, or `\"TOOL:/json/pointer\"` " +
		"into a tool's definition, with `*` as for `open`. `mcpcage lock` keeps the text until the pins are " +
		"resolved again.",
	"suppress":  "`\"KEY: reason\"`: a [finding](findings.md#suppressing-one) or an advisory that is harmless.",
	"arguments": "`\"repair\"` [repairs](proxy.md#repair) arguments of the wrong type where nothing is lost.",
	"sources": "[Taint labels](policy.md#taint) for items that return untrusted text: patterns as for `tools`, " +
		"`\"resources:*\"` or `\"prompts:*\"`.",
	"sinks": "Taint labels, written as for `sources`, for items that need a yes in a tainted session.",
	"allow": "[Any of](allow.md) `\"roots\"`, `\"elicitation\"`, `\"sampling\"`, `\"logging\"`, `\"completions\"` " +
		"and `\"subscriptions\"`.",
	"prefix": "Goes before the names of tools and prompts on [a shared endpoint](serve.md#names).",
	"era": "Use only [protocol revision](proxy.md#protocol-eras) 2026-07-28 (`\"modern\"`), or only 2025-11-25 and " +
		"earlier (`\"legacy\"`). When the key is left out, the newest that the server accepts is used.",
	"from": "The artifact that the server was [pulled](share.md#pull) from, and that its packages come from.",
}

var widenings = map[lockfile.Widening]string{
	lockfile.Always:         "any change",
	lockfile.Never:          "never",
	lockfile.WhenOn:         "turning it on",
	lockfile.WhenOff:        "turning it off",
	lockfile.WhenLater:      "a move to the right in ",
	lockfile.WhenLarger:     "a higher limit",
	lockfile.WhenAdded:      "a new entry",
	lockfile.WhenRepository: "another repository",
	lockfile.WhenRegistry:   "another repository",
	lockfile.ByCommand:      "any change but a caged package's version",
	lockfile.ByPath:         "more access to a path",
	lockfile.ByMount:        "moving a grant",
	lockfile.ByVariable:     "a new entry, or removing a value",
	lockfile.ByHost:         "a new host",
	lockfile.ByNetwork:      "turning it on",
	lockfile.ByTool:         "exposing more",
	lockfile.ByLabel:        "removing a label",
}

func keyRow(k lockfile.Key) string {
	flag := ""
	if k.FlagName() != "" {
		flag = "`--" + k.FlagName() + "`"
	}
	standard := "none"
	switch {
	case k.Value(&lockfile.Server{}) == nil || k.Ranking != nil:
		standard = "not set"
	case k.Shape == lockfile.Switch || k.Shape == lockfile.Integer && k.Default != "":
		standard = "`" + cmp.Or(k.Default, "false") + "`"
	case k.Default != "":
		standard = fmt.Sprintf("`%q`", k.Default)
	case k.Shape == lockfile.Filter:
		standard = "all"
	}
	widens := widenings[k.Widens]
	if k.Widens == lockfile.WhenLater {
		widens += strings.ReplaceAll(strings.Join(k.Ranked(), ", "), ", , ", ", not set, ")
	}
	restarts := "yes"
	if k.Is(lockfile.Live) {
		restarts = "no"
	}
	meaning := cmp.Or(meanings[k.Name], k.Flag.Help)
	return "| " + strings.Join([]string{"`" + k.Name + "`", flag, standard, meaning, widens, restarts}, " | ") + " |\n"
}

func TestTheManualListsEveryKey(t *testing.T) {
	const page, start, end = "../docs/lockfile.md", "<!-- keys -->\n", "<!-- /keys -->"
	table := "| Key of `[servers.NAME]` | Flag | Default | Meaning | Widens with | Restarts the server |\n" +
		"|---|---|---|---|---|---|\n"
	for _, k := range lockfile.Keys {
		table += keyRow(k)
	}
	before, rest, _ := strings.Cut(readFile(t, page), start)
	old, after, found := strings.Cut(rest, end)
	switch {
	case !found:
		t.Fatalf("%s lacks the markers %q and %q", page, start, end)
	case *update:
		must(t, os.WriteFile(page, []byte(before+start+table+end+after), 0o644))
	case old != table:
		t.Errorf("the table of keys in %s is out of date; run `go test ./lockfile -update`", page)
	}
}

// everyKey has a value other than the default for each key.
var everyKey = lockfile.Server{
	URL: "https://a.test/", Headers: []lockfile.Header{{"B", "2"}, {"A", "1"}}, Image: "i", Entrypoint: []string{"e"},
	Command: []string{"x", ""}, WorkDir: `/a"b`, BaseImage: "b", InstallScripts: []string{"s"}, Read: []string{"r"},
	Write: []string{"w"}, MountAt: []string{"r:/r"}, Env: []string{"E=1"}, Secrets: []string{"S"},
	Egress: []string{"h"}, EgressPrivate: []string{"p"}, AllowNet: true, Uncaged: true, AllowSensitiveMount: true,
	NoState: true, Memory: "1g", CPUs: 0.5, Pids: 20, Resources: "live", Open: []string{"o"}, Tools: []string{"t"},
	Lazy: true, OnDrift: "quarantine", Volatile: []string{"v"}, Suppress: []string{"u"}, Arguments: "strict",
	Sources: []string{"so"}, Sinks: []string{"si"}, Allow: []string{"roots"}, Prefix: "p", Era: "legacy", From: "f",
}

// Stored approvals hold a hash of this.
func TestSettingsKeepTheirSpelling(t *testing.T) {
	const want = `map["allow":["roots"] "allow_net":["true"] "allow_sensitive_mount":["true"] "arguments":["strict"] ` +
		`"base_image":["b"] "command":["x" ""] "cpus":["0.5"] "egress":["h"] "egress_private":["p"] ` +
		`"entrypoint":["e"] "env":["E=1"] "era":["legacy"] "from":["f"] "headers":["A: 1" "B: 2"] "image":["i"] ` +
		`"install_scripts":["s"] "lazy":["true"] "memory":["1g"] "mount_at":["r:/r"] "on_drift":["quarantine"] ` +
		`"open":["o"] "pids":["20"] "prefix":["p"] "read":["r"] "resources":["live"] "sandbox":["false"] ` +
		`"secrets":["S"] "sinks":["si"] "sources":["so"] "state":["false"] "suppress":["u"] "tools":["t"] ` +
		`"url":["https://a.test/"] "volatile":["v"] "workdir":["/a\\\"b"] "write":["w"]]`
	if got := fmt.Sprintf("%q", everyKey.Settings()); got != want {
		t.Errorf("got %s", got)
	}
}

func TestEveryFieldOfAServerHasARow(t *testing.T) {
	for field := range reflect.TypeFor[lockfile.Server]().Fields() {
		var s lockfile.Server
		switch value := reflect.ValueOf(&s).Elem().FieldByIndex(field.Index); value.Kind() {
		case reflect.Bool:
			value.SetBool(true)
		case reflect.String:
			value.SetString("x")
		case reflect.Slice:
			value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		default:
			value.Set(reflect.ValueOf(1).Convert(value.Type()))
		}
		copied := s.Only(func(lockfile.Key) bool { return true })
		if len(s.Settings()) != 1 || !reflect.DeepEqual(copied, s) {
			t.Errorf("the field %s belongs to the keys %q, and not to exactly one", field.Name, s.Settings())
		}
	}
}
