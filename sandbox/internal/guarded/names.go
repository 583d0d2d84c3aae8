// Package guarded decides which files of a granted folder a server may not read or change.
//
// The table in this file says so by name, at any depth. A [Policy] applies it to a cage's grants, and a [Scanner]
// adds the files that are guarded only because a guarded name leads to them, as the target of a symlinked .env is.
// [View] gives what a server reads in place of a secret. The supervisor asks at each lookup. On a machine that can't
// run the supervisor, the same answers become mounts when the cage starts.
package guarded

import (
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// A Rule is a set of reasons to guard a file, or all that is in a folder.
type Rule uint16

// The reasons.
const (
	// Secret files can't be read or changed.
	Secret Rule = 1 << iota
	// Runs marks what tells an editor, a client, git or a shell which commands to run. It can't be changed.
	Runs
	// Settings are secret if they mention a credential or an MCP server.
	Settings
	// Key files are secret if they hold a private key. Others of such a name are certificates or data.
	Key
	// GitConfig files are shown without their credentials.
	GitConfig
	// GitLog files are shown in the same way, and git may add to them.
	GitLog
	// Repository marks git's own folder, where branch names are no file names.
	Repository
	// Pinned marks a symlink on the way to a guarded file. It can't be replaced.
	Pinned
	// Draft files are written first and renamed afterwards. They are secret if they read like a secret file; see
	// [DraftRule].
	Draft
	// Sample files are never hidden, but people rename them and fill them in. So a server reads a copy.
	Sample

	// Hides holds the reasons for which a server may read something other than the file.
	Hides = Secret | Settings | Key | GitConfig | GitLog | Draft | Sample
	// Precautions holds the reasons that apply to ordinary files, because the user may be about to rename them.
	Precautions = Draft | Sample
	// Shared holds the reasons that let a server create a file which the user may later put a secret in.
	Shared = Key | Sample
)

// A row gives names a rule. A name has at most one "*", or else one folder before it.
type row struct {
	rule  Rule
	only  scope
	names []string
}

// A scope narrows a row.
type scope uint8

const (
	files     scope = 1 << iota // not folders: a virtual environment is often named .env
	permanent                   // not in a run's temporary folder, where the keys are the server's own
	originals                   // not copies
)

var table = []row{
	// Secrets.
	{Secret, files, []string{".env*", "*.env", ".dev.vars*", ".flaskenv", ".secrets"}},
	{Secret, files, []string{
		".npmrc", ".netrc", "_netrc", ".pypirc", ".git-credentials", ".pgpass", ".my.cnf", ".htpasswd", ".vault-token",
		".vault_pass", ".terraformrc", ".s3cfg", ".boto", ".dockercfg", ".docker/config.json", ".sentryclirc",
		".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".streamlit/secrets.toml",
	}},
	{Secret, files | permanent, []string{
		"*.tfstate", "*.tfvars", "*.tfvars.json", "*.key", "*.p12", "*.pfx", "*.p8", "*.ppk", "*.jks", "*.keystore",
		"*.kdbx", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519", "id_ecdsa_sk", "id_ed25519_sk", "kubeconfig",
	}},
	{Key, files | permanent, []string{
		"*.pem", "*.asc", "*_key", "*-key", "*_rsa", "*_dsa", "*_ecdsa", "*_ed25519", "id_rsa*", "id_ecdsa*",
		"id_ed25519*", "key.json", "*-key.json", "*_key.json", "*accountkey.json", "*credentials.json", "*account.json",
		"client_secret*", "token.json",
	}},
	{Secret, 0, CredentialFolders},
	{GitConfig | Runs, files, []string{".gitconfig", ".hg/hgrc"}},

	// Clients' configs, which hold other servers' tokens.
	{Secret | Runs, files, []string{
		".mcp.json", ".claude.json", "claude_desktop_config.json", "mcp_config.json", "mcp_config.local.json",
		"cline_mcp_settings.json", "mcp_settings.json", "opencode.json", "opencode.jsonc", ".crush.json", "crush.json",
		"mcp.json", "mcp-config.json", ".codex/auth.json", ".claude/.credentials.json", ".aider.conf.yml",
	}},
	{Secret | Runs, 0, []string{".continue/mcpservers", ".junie/mcp", ".kiro/settings"}},
	{Settings | Runs, files, []string{
		".vscode/settings.json", ".vscode/launch.json", ".claude/settings.json", ".claude/settings.local.json",
		".gemini/settings.json", ".qwen/settings.json", ".zed/settings.json", ".amp/settings.json", ".codex/config.toml",
		".devin/config.json", ".devin/config.local.json", ".continue/config.yaml", ".continue/config.json",
		"*.code-workspace", ".devcontainer.json", ".devcontainer/devcontainer.json", ".yarnrc.yml", ".yarnrc",
		".amp/settings.jsonc",
	}},
	// An agent's definition may have servers of its own.
	{Settings | Runs, 0, []string{
		".claude/agents", ".gemini/agents", ".codex/agents", ".kiro/agents", ".continue/agents", ".continue/assistants",
	}},

	// What editors, clients, git and shells run unasked.
	{Runs | Repository, 0, []string{"*.git"}},
	{Runs, files | originals, []string{"head"}}, // with it, git takes any folder for a repository, and obeys its config
	{Runs, 0, []string{
		".hg", ".svn", ".jj", ".bzr", ".sl", ".husky", ".githooks", ".lefthook", ".lefthook-local", ".direnv",
		".vscode", ".vscode-server", ".idea", ".run", ".fleet", ".vs", ".zed", ".helix", ".devcontainer",
		".cursor", ".claude", ".claude-plugin", ".gemini", ".qwen", ".codex", ".copilot", ".devin", ".windsurf",
		".codeium", ".kiro", ".junie", ".amp", ".amazonq", ".continue", ".cline", ".clinerules/hooks", ".roo",
		".kilocode", ".trae", ".factory", ".opencode", ".goose", ".github/hooks", ".github/agents", ".github/copilot",
		"mcp.lock", ".envrc", ".pre-commit-config.yaml", "lefthook.yml", "lefthook.yaml", "lefthook.toml",
		"lefthook.json", "lefthook-local.*", ".lefthook.*", ".lefthook-local.*", ".lintstagedrc*", ".huskyrc*",
		".simple-git-hooks*", ".overcommit.yml", ".nvim.lua", ".nvimrc", ".exrc", ".vimrc", ".lazy.lua",
		".dir-locals.el", ".dir-locals-2.el", "*.sublime-project", "mise.toml", ".mise.toml", "mise.*.toml", ".mise.*.toml",
		".mise", "mise/config.toml", "mise/conf.d", ".cargo/config", ".cargo/config.toml", ".ripgreprc",
		".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile",
		".agents", ".codex-plugin", "gemini-extension.json",
	}},
}

// CredentialFolders hold credentials, whoever's home they are in.
var CredentialFolders = []string{".ssh", ".gnupg", ".aws", ".azure", ".kube", ".password-store"}

var (
	// What is installed in these comes from a registry, has files of every name, and must work as it is.
	programFolders = []string{"node_modules", "site-packages"}
	// In a .git that is granted by name, these still name commands.
	gitCommands = []string{"hooks", "config", "config.worktree", "commondir", "gitdir", "modules", "worktrees"}
	sampleWords = []string{"example", "sample", "template", "dist", "tpl", "tmpl"}
	// Such a file has no second extension of six or more characters, unless it is a copy or a sample.
	settingsEndings = []string{".json", ".jsonc", ".toml", ".yaml", ".yml", "rc"}
	// What editors and tools add to the name of a swap file, a backup or a copy that is being saved.
	copySuffixes = []string{
		"~", "#", ".un", ".tmp", ".temp", ".rej", ".lock",
		".kate-swp", ".vsctmp", ".crswap", "___jb_tmp___", "___jb_old___",
	}
	copyMarks = []string{
		"bak", "backup", "old", "orig", "save", "saved", "copy", "prev", "new", "base", "local", "remote",
	}
	// The names under which GNOME's editors, NFS and FUSE keep any file's content for a while.
	anonymousCopy = lazyregexp.New(`^(\.goutputstream-\w{6}|\.nfs[0-9a-f]{8,}|\.fuse_hidden[0-9a-f]{8,})$`)
)

// A pattern is one name of the table.
type pattern struct {
	folder         string // that it must lie in, or ""
	prefix, suffix string // around the "*"; both are the name if it has none
	isExact        bool
	rule           Rule
	only           scope
}

// An index finds the few patterns that can match a name, which every lookup in a grant does for each of its names.
type index struct {
	byEnd    map[[2]byte][]pattern // by the last two bytes
	byStart  [256][]pattern        // those that end in "*", by the first byte
	inFolder map[string][]pattern
}

func endOf(name string) [2]byte { return [2]byte{name[len(name)-2], name[len(name)-1]} }

var names = sync.OnceValue(func() *index {
	x := &index{byEnd: map[[2]byte][]pattern{}, inFolder: map[string][]pattern{}}
	for _, r := range table {
		for _, name := range r.names {
			p := pattern{rule: r.rule, only: r.only}
			if folder, last, nested := strings.Cut(name, "/"); nested {
				p.folder, name = folder, last
			}
			var isWild bool
			p.prefix, p.suffix, isWild = strings.Cut(name, "*")
			if !isWild {
				p.suffix, p.isExact = name, true
			}
			if p.suffix == "" {
				x.byStart[name[0]] = append(x.byStart[name[0]], p)
			} else {
				x.byEnd[endOf(name)] = append(x.byEnd[endOf(name)], p)
			}
			if p.folder != "" {
				x.inFolder[p.folder] = append(x.inFolder[p.folder], p)
			}
		}
	}
	return x
})

// match returns the rule of a folded name in a folder of that name. It leaves out the rows of the skipped scopes.
func (x *index) match(folder, name string, skip scope) (rule Rule) {
	if len(name) < 2 {
		return 0
	}
	for _, patterns := range [...][]pattern{x.byEnd[endOf(name)], x.byStart[name[0]]} {
		for i := range patterns {
			p := &patterns[i]
			applies := p.only&skip == 0 && (!p.isExact || len(name) == len(p.prefix))
			if applies && strings.HasSuffix(name, p.suffix) && strings.HasPrefix(name, p.prefix) &&
				(p.folder == "" || p.folder == folder) {
				rule |= p.rule
			}
		}
	}
	return rule
}

// ruleOf returns the rule of a folded name. A copy of a file has that file's rule.
func ruleOf(folder, name string, skip scope) Rule {
	x := names()
	rule := x.match(folder, name, skip)
	if isShortName(name) {
		return rule | Secret
	}
	if skip&files != 0 {
		return rule
	}
	unmarked := name
	if withoutRandomPart(name) != name { // what looks random may be an extension, as in "src.keystore~"
		unmarked = withoutCopyMarks(name)
	}
	for _, original := range [...]string{originalOf(name), unmarked, withoutInnerMark(name)} {
		if original != name {
			rule |= x.match(folder, original, skip|originals)
			rule |= x.match(folder, strings.TrimPrefix(original, "."), skip|originals)
		}
	}
	if rule&Hides != 0 && isSample(name) {
		return rule&^Hides | Sample
	}
	if len(name) > 11 && name[0] == '.' && anonymousCopy().MatchString(name) {
		return rule | Secret
	}
	return rule
}

func isSample(name string) bool {
	words := strings.FieldsFunc(name, func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	// A key may be named for example.com, and .env.example.local is somebody's own.
	isEnv := strings.Contains(name, ".env") || strings.HasPrefix(name, ".dev.vars")
	if !isEnv || words[len(words)-1] == "local" || strings.Contains(name, "example.com") {
		return false
	}
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(sampleWords, word) })
}

// originalOf returns the name of the file that this one is a copy of, or else the name itself.
// A dot that the editor put in front stays.
func originalOf(name string) string { return withoutCopyMarks(withoutRandomPart(name)) }

// withoutCopyMarks cuts off what editors and people add to the name of a swap file or a backup.
func withoutCopyMarks(name string) string {
	if !strings.HasPrefix(name, ".") || strings.HasPrefix(name, ".#") {
		name = strings.TrimPrefix(strings.TrimPrefix(name, "."), "#")
	}
	for before := ""; before != name; {
		before = name
		for _, suffix := range copySuffixes {
			if len(name) > len(suffix) && name[len(name)-1] == suffix[len(suffix)-1] {
				name = strings.TrimSuffix(name, suffix)
			}
		}
		if i := strings.LastIndexByte(name, '.'); i > 0 && isCopyNumber(name[i+1:]) {
			name = name[:i]
		}
		name = withoutMark(name)
	}
	return name
}

// withoutRandomPart cuts off what mktemp and rsync add to a settings file's name, as in ".mcp.json.Xy9Zq1", and what
// macOS's sed and editors add to any name: ".!123!name" and "name.sb-0a1b2c3d-AbCdEf".
func withoutRandomPart(name string) string {
	if rest, isSed := strings.CutPrefix(name, ".!"); isSed {
		_, name, _ = strings.Cut(rest, "!")
	}
	dot := strings.LastIndexByte(name, '.')
	if dot <= 0 || len(name)-dot < len(".XXXXXX") {
		return name
	}
	stem, added := name[:dot], name[dot+1:]
	isSettings := slices.ContainsFunc(settingsEndings, func(end string) bool { return strings.HasSuffix(stem, end) })
	if strings.HasPrefix(added, "sb-") || isSettings && !slices.Contains(sampleWords, added) {
		return stem
	}
	return name
}

// withoutMark cuts off what people and file managers add to a copy's name: "_backup", ".old2", " copy 2" or " (1)".
func withoutMark(name string) string {
	end := len(name)
	for end > 0 && (name[end-1] >= ' ' && name[end-1] <= '9' || name[end-1] == '_') { // digits and punctuation
		end--
	}
	start := end
	for start > 0 && name[start-1] >= 'a' && name[start-1] <= 'z' {
		start--
	}
	if start > 1 && strings.IndexByte("._- ", name[start-1]) >= 0 && slices.Contains(copyMarks, name[start:end]) {
		return strings.TrimRight(name[:start], "._- ")
	}
	if end > 0 && strings.HasPrefix(name[end:], " (") {
		return name[:end]
	}
	return name
}

// withoutInnerMark cuts such a mark from before the extension, as in ".mcp copy.json".
func withoutInnerMark(name string) string {
	if dot := strings.LastIndexByte(name, '.'); dot > 0 {
		if stem := withoutMark(name[:dot]); len(stem) < dot {
			return stem + name[dot:]
		}
	}
	return name
}

// isCopyNumber recognises Vim's swap files, numbered backups, dates and random hexadecimal names.
func isCopyNumber(extension string) bool {
	isSwap := len(extension) == 3 && strings.HasPrefix(extension, "sw")
	isNumber, isHexadecimal := extension != "", len(extension) >= 8
	for _, b := range []byte(extension) {
		isDigit := '0' <= b && b <= '9' || b == '-'
		isNumber = isNumber && (isDigit || b == '~' || b == '_')
		isHexadecimal = isHexadecimal && (isDigit || 'a' <= b && b <= 'f')
	}
	return isSwap || isNumber || isHexadecimal
}

// isShortName recognises names such as ENV~1, by which Windows file systems reach any file.
func isShortName(name string) bool {
	start, rest, found := strings.Cut(name, "~")
	if !found {
		return false
	}
	number, extension, _ := strings.Cut(rest, ".")
	isNumber := number != "" && strings.Trim(number, "0123456789") == ""
	return isNumber && start != "" && len(start)+len(number) < 8 && len(extension) <= 3 && !strings.Contains(start, ".")
}

// fold gives one spelling to the paths that some file system takes for the same: macOS and Windows ignore case, and
// between them also some invisible characters, dots and spaces at the end of a name, and a stream's name.
func fold(path string) string {
	for i := range len(path) {
		if path[i] >= utf8.RuneSelf {
			path = strings.Map(func(r rune) rune {
				if unicode.Is(unicode.Cf, r) {
					return -1
				}
				return unicode.ToUpper(r)
			}, norm.NFKC.String(path))
			path = strings.ReplaceAll(strings.ToLower(path), "ß", "ss")
			break
		}
	}
	return strings.ToLower(path)
}

// trimName drops what Windows ignores at the end of a name.
func trimName(name string) string {
	if i := strings.IndexByte(name, ':'); i > 0 {
		name = name[:i]
	}
	for len(name) > 1 && (name[len(name)-1] == '.' || name[len(name)-1] == ' ') {
		name = name[:len(name)-1]
	}
	return name
}
