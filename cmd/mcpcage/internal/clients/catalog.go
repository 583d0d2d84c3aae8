// Package clients implements protect and unwrap, which edit the configs of MCP clients such as Cursor.
//
// A config is a file with an entry for each server. [Look] reads the configs into a [Survey], which says which servers
// are caged. [Survey.Plan] restates each uncaged entry as a server of mcp.lock, which is called adopting it. That file
// gets committed, so every value that may be a secret stays in the entry, in a variable that mcp.lock only names.
// [Plan.Apply] locks the servers, backs each config up, and rewrites its entries to run `mcpcage proxy`.
// [Survey.Unwrap] restores them from the backup.
package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/mcpcage/mcpcage/sandbox"
)

// A client is a program that starts servers from a config.
type client struct {
	id, name string
	keys     []string // under which its servers stand, with slashes between nested ones
	// user has the paths of its user configs, and managed those of an administrator's. Each starts with one of
	// [system.folders]. project has those of a project's configs. All may have wildcards.
	user, managed, project []string
	// addOns, if set, finds the configs of its plugins.
	addOns func(*addOnSearch)
	// workspace is what it replaces with the project's folder. If it has none, it starts servers in its working folder.
	workspace string
	looksUp   extent
	// Every client is taken to know ${kind:name}. These say whether it also expands ${NAME}, $NAME and {kind:name}.
	braced, bare, curly bool
	perProject          bool // its user config has servers for single projects too
	layered             bool // it merges entries of one name from several configs, key by key
	quotesArguments     bool // it is reported to send numbers, lists and objects inside strings
	listsServers        bool // its servers are a list, and each has its name in it
	// Whether it is known to leave out an entry with disabled = true, or with enabled = false.
	knowsDisabled, knowsEnabled bool
	form                        form
}

// A form has the keys of a local entry. An empty field stands for the usual key.
type form struct {
	command, env string
	joined       bool   // the command is a list that has the arguments too
	localType    string // the value of "type"
}

// An extent says how far above its working folder a client looks for a project's configs.
type extent int

const (
	nowhere    extent = iota
	toCheckout        // up to the top of the git checkout
	toRoot
)

// A system says where a user's files are. root is put before the paths of the machine's own settings.
type system struct {
	os, home, root string
	getenv         func(string) string
}

func thisSystem() system { return system{os: runtime.GOOS, home: sandbox.Home(), getenv: os.Getenv} }

// folders returns, by name, where clients keep their configs. "config" follows Linux's custom on macOS too, and "xdg"
// everywhere. A name that starts with $ is a variable, and holds a path only if that is set.
func (s system) folders() map[string]string {
	orInHome := func(variable, below string) string { return cmp.Or(s.getenv(variable), s.home+below) }
	config := orInHome("XDG_CONFIG_HOME", "/.config")
	folders := map[string]string{
		"home": s.home, "config": config, "apps": config, "xdg": config, "zed": config + "/zed", "goose": config + "/goose",
		"claude": orInHome("CLAUDE_CONFIG_DIR", ""), "claude-data": orInHome("CLAUDE_CONFIG_DIR", "/.claude"),
		"copilot": orInHome("COPILOT_HOME", "/.copilot"), "gemini": orInHome("GEMINI_CLI_HOME", ""),
		"codex": orInHome("CODEX_HOME", "/.codex"), "continue": orInHome("CONTINUE_GLOBAL_DIR", "/.continue"),
		"cline": cmp.Or(s.getenv("CLINE_DATA_DIR"), orInHome("CLINE_DIR", "/.cline")+"/data"),
	}
	folders["claude-plugins"] = cmp.Or(s.getenv("CLAUDE_CODE_PLUGIN_CACHE_DIR"), folders["claude-data"]+"/plugins")
	machine := s.root + "/etc"
	claude, gemini, codex := machine+"/claude-code", machine+"/gemini-cli", machine+"/codex"
	switch s.os {
	case "darwin":
		folders["config"], folders["zed"] = s.home+"/.config", s.home+"/.config/zed"
		folders["apps"] = s.home + "/Library/Application Support"
		machine = s.root + "/Library/Application Support"
		claude, gemini = machine+"/ClaudeCode", machine+"/GeminiCli"
	case "windows":
		roaming := orInHome("APPDATA", "/AppData/Roaming")
		folders["config"], folders["apps"], folders["zed"] = roaming, roaming, roaming+"/Zed"
		folders["goose"] = roaming + "/Block/goose/config"
		folders["packages"] = orInHome("LOCALAPPDATA", "/AppData/Local") + "/Packages"
		machine = cmp.Or(s.getenv("ProgramData"), "C:/ProgramData")
		claude = cmp.Or(s.getenv("ProgramFiles"), "C:/Program Files") + "/ClaudeCode"
		gemini, codex = machine+"/gemini-cli", machine+"/OpenAI/Codex"
	}
	folders["machine"], folders["machine-claude"], folders["machine-codex"] = machine, claude, codex
	settings := cmp.Or(s.getenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH"), gemini+"/settings.json")
	defaults := cmp.Or(s.getenv("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), filepath.Dir(settings)+"/system-defaults.json")
	folders["gemini-settings"], folders["gemini-defaults"] = settings, defaults
	for _, name := range []string{
		"OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "CLINE_MCP_SETTINGS_PATH", "GOOSE_PATH_ROOT", "VSCODE_AGENT_PLUGINS",
		"VSCODE_EXTENSIONS",
	} {
		folders["$"+name] = s.getenv(name)
	}
	return folders
}

var usualKey = []string{"mcpServers"}

var catalog = []*client{
	{
		id: "claude-desktop", name: "Claude Desktop", quotesArguments: true, keys: usualKey, addOns: desktopBundles,
		user: []string{
			"packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json", "apps/Claude/claude_desktop_config.json",
		},
	},
	{
		id: "claude-code", name: "Claude Code", keys: usualKey, addOns: claudePlugins,
		project: []string{".mcp.json", ".claude/agents/*.md", ".claude/agents/*/*.md"},
		braced:  true, perProject: true, looksUp: toRoot,
		user:    []string{"claude/.claude.json", "claude-data/agents/*.md", "claude-data/agents/*/*.md"},
		managed: []string{"machine-claude/managed-mcp.json"},
	},
	{
		id: "cursor", name: "Cursor", quotesArguments: true, keys: usualKey, addOns: cursorPlugins,
		project: []string{".cursor/mcp.json"}, workspace: "${workspaceFolder}",
		user: []string{"home/.cursor/mcp.json"},
	},
	{
		id: "vscode", name: "VS Code", keys: []string{"servers"}, addOns: vscodeAddOns,
		project: []string{".vscode/mcp.json"}, workspace: "${workspaceFolder}",
		user: []string{
			"apps/Code/User/mcp.json", "apps/Code/User/profiles/*/mcp.json",
			"apps/Code - Insiders/User/mcp.json", "apps/Code - Insiders/User/profiles/*/mcp.json",
			"home/.vscode-server*/data/User/mcp.json",
		},
	},
	{
		id: "windsurf", name: "Windsurf", keys: usualKey, knowsDisabled: true,
		user: []string{
			"home/.codeium/windsurf/mcp_config.json", "home/.codeium/windsurf-next/mcp_config.json",
			"home/.codeium/mcp_config.json",
		},
	},
	{
		id: "devin", name: "Devin", keys: usualKey, knowsDisabled: true,
		project: []string{
			".devin/mcp_config.json", ".devin/mcp_config.local.json", ".devin/config.json", ".devin/config.local.json",
		},
		user: []string{"config/devin/mcp_config.json", "home/.config/devin/mcp_config.json", "config/devin/config.json"},
	},
	{
		id: "copilot", name: "Copilot CLI", keys: []string{"mcpServers", "mcp-servers"}, addOns: copilotAddOns,
		project: []string{".github/mcp.json"}, braced: true, bare: true, looksUp: toCheckout,
		user: []string{"copilot/mcp-config.json", "copilot/agents/*.md"},
	},
	{
		id: "gemini", name: "Gemini CLI", keys: []string{"mcpServers", "mcp_servers"}, addOns: geminiExtensions,
		project: []string{".gemini/settings.json", ".gemini/agents/*.md"}, braced: true, bare: true,
		user:    []string{"gemini/.gemini/settings.json", "gemini/.gemini/agents/*.md"},
		managed: []string{"gemini-settings", "gemini-defaults"},
	},
	{
		id: "codex", name: "Codex", keys: []string{"mcp_servers"}, addOns: codexPlugins,
		project:      []string{".codex/config.toml", ".codex/agents/*.toml"},
		knowsEnabled: true, layered: true, looksUp: toCheckout,
		user:    []string{"codex/config.toml", "codex/*.config.toml", "codex/agents/*.toml"},
		managed: []string{"machine-codex/config.toml", "machine-codex/managed_config.toml"},
	},
	{
		id: "zed", name: "Zed", keys: []string{"context_servers"}, knowsEnabled: true,
		project: []string{".zed/settings.json"},
		user:    []string{"zed/settings.json"},
	},
	{
		id: "opencode", name: "opencode", keys: []string{"mcp", "mcp/servers"},
		form:    form{env: "environment", joined: true, localType: "local"},
		project: []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
		curly:   true, knowsEnabled: true, layered: true, looksUp: toCheckout,
		user: []string{
			"xdg/opencode/config.json", "xdg/opencode/opencode.json", "xdg/opencode/opencode.jsonc",
			"home/.opencode/opencode.json", "home/.opencode/opencode.jsonc",
			"$OPENCODE_CONFIG", "$OPENCODE_CONFIG_DIR/opencode.json", "$OPENCODE_CONFIG_DIR/opencode.jsonc",
		},
		managed: []string{"machine/opencode/opencode.json", "machine/opencode/opencode.jsonc"},
	},
	{
		id: "cline", name: "Cline", keys: usualKey, knowsDisabled: true,
		user: []string{
			"cline/settings/cline_mcp_settings.json", "$CLINE_MCP_SETTINGS_PATH",
			"apps/*/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
		},
	},
	{
		id: "kiro", name: "Kiro", keys: []string{"mcpServers", "powers/mcpServers"}, braced: true, knowsDisabled: true,
		project: []string{".kiro/settings/mcp.json", ".kiro/agents/*.json"},
		user:    []string{"home/.kiro/settings/mcp.json", "home/.kiro/agents/*.json"},
	},
	{
		id: "junie", name: "Junie", keys: usualKey,
		project: []string{".junie/mcp/mcp.json"},
		user:    []string{"home/.junie/mcp/mcp.json"},
	},
	{
		id: "amp", name: "Amp", keys: []string{"amp.mcpServers"}, addOns: ampSkills,
		project: []string{".amp/settings.json", ".amp/settings.jsonc"}, braced: true, looksUp: toCheckout,
		user:    []string{"xdg/amp/settings.json", "xdg/amp/settings.jsonc"},
		managed: []string{"machine/ampcode/managed-settings.json"},
	},
	{
		id: "goose", name: "Goose", keys: []string{"extensions"}, knowsEnabled: true,
		form: form{command: "cmd", env: "envs"},
		user: []string{"goose/config.yaml", "$GOOSE_PATH_ROOT/config/config.yaml"},
	},
	{
		id: "continue", name: "Continue", keys: []string{"mcpServers", "experimental/modelContextProtocolServers"},
		braced: true, listsServers: true,
		project: []string{
			".continue/config.yaml", ".continue/mcpServers/*.y*ml", ".continue/mcpServers/*.json",
			".continue/agents/*.y*ml", ".continue/assistants/*.y*ml",
		},
		user: []string{
			"continue/config.yaml", "continue/config.json", "continue/mcpServers/*.y*ml", "continue/mcpServers/*.json",
			"continue/agents/*.y*ml", "continue/assistants/*.y*ml",
		},
	},
}

// anyClient reads a file that belongs to no known client.
var anyClient = client{
	id: "other", name: "another client",
	keys:   []string{"mcpServers", "servers", "mcp/servers", "context_servers", "mcp_servers", "amp.mcpServers"},
	braced: true, knowsDisabled: true, knowsEnabled: true,
}

func clientByID(id string) *client {
	return catalog[slices.IndexFunc(catalog, func(c *client) bool { return c.id == id })]
}

// IDs lists what --client takes.
func IDs() (ids []string) {
	for _, c := range catalog {
		ids = append(ids, c.id)
	}
	return ids
}
