package guarded

import (
	"strings"
	"testing"
)

func TestNames(t *testing.T) {
	p := NewPolicy([]Grant{{Path: "/p", Write: true}}, nil)
	for want, names := range map[Rule]string{
		0: `main.go .env/bin/python src/app.env.ts locales/key.ts head.1 turkey.json
			old.json a-copy.ts .github/workflows/ci.yml package.json Cargo.lock head/index.ts
			.gitignore .gitattributes a~b notes~ .mcp.json.example .npmrc.sample app.key.svelte .! .!1!
			node_modules/x/.env node_modules/x/.git/config lib/site-packages/x/server.key docs/environment.md`,
		Secret: `.env a/b/.env.local .env-prod prod.env .env.example.local .npmrc .netrc id_rsa x/.ssh/config tls.key
			example.com.key terraform.tfstate terraform.tfstate.backup terraform.tfstate.1700000000.backup .docker/config.json
			.env~ ..env.swp .env.swp #.env# .#.env .npmrc.swo ..npmrc.swp .npmrc.bak .npmrc.~1~ .id_rsa.un~ .netrc.tmp.123.456
			.npmrc_backup .npmrc.old2 .netrc-bak .npmrc+copy+2 .npmrc+(1) id_rsa_old .npmrc+-+Copy
			src.keystore~ #arc.tfstate# gcp.json.key_backup
			.npmrc___jb_tmp___ .npmrc.0a1b2c3d4e5f.tmp .goutputstream-AB12CD .nfs000000000123abcd00000001
			.ENV .NpmRc .npmrc. .npmrc:stream .ßh/config tls.\u212aey .e\u200cnv ENV~1 NPMRC~1`,
		Sample: `.env.example .env.sample.tmp example.env`,
		Key:    `ca.pem id_rsa.pub deploy_key gcp-key.json credentials+copy.json`,
		Secret | Runs: `.envrc .mcp.json .mcp.json.bak .vscode/mcp.json .github/mcp.json opencode.json mcp.json
			.mcp+copy.json .mcp+(2).json .mcp_BACKUP_12.json .mcp.json.bak1 .mcp.json.backup-20270101
			.mcp.json.Xy9Zq1 ..mcp.json.AbCdEf .!123!.mcp.json .mcp.json.sb-0a1b2c3d-AbCdEf`,
		Settings | Runs: `.vscode/settings.json .claude/settings.local.json a.code-workspace
			.amp/settings.jsonc .kiro/agents/dev.json .claude/agents/team/a.md`,
		Runs: `.vscode/tasks.json .VSCODE/x a/.idea/b/c .devcontainer/Dockerfile mcp.lock bare/HEAD .husky/pre-commit
			.claude/node_modules/x .github/hooks/x.json .pre-commit-config.yaml .config/mise/config.toml
			mise.dev.toml .lefthook.toml
			.cargo/config.toml .agents/skills/a/run.sh .codex-plugin/plugin.json gemini-extension.json`,
		Runs | Repository: `.git .git/index .git/hooks/x sub/.git/HEAD
			.git/refs/heads/fix.env .git/refs/heads/config x.git/y`,
		Runs | Repository | GitConfig: `.git/config .git/config.lock .git/modules/a/config .git/worktrees/a/config.worktree`,
		Runs | Repository | GitLog:    `.git/logs/HEAD .git/modules/a/logs/refs/heads/main`,
		Runs | Repository | Secret:    `.git/git-crypt/keys/default .git/credentials`,
	} {
		for _, name := range strings.Fields(strings.NewReplacer(`\u212a`, "\u212a", `\u200c`, "\u200c").Replace(names)) {
			got := p.Judge("/p/"+strings.ReplaceAll(name, "+", " "), false).Rule
			if got&Secret != 0 {
				got &^= Key
			}
			if got != want {
				t.Errorf("%s has the rule %07b, want %07b", name, got, want)
			}
		}
	}
}

func TestTemporaryNames(t *testing.T) {
	for want, names := range map[Rule]string{
		0:              "sedimento templates tmpfiles.d temp_sensor cpu_temp temp.py attempt layout new.go out output.json",
		Draft | Secret: "tmp.Xk3j9QpLm2 tmpa_1bcdef .tmpAb12Cd tmp123456789 sedAb3xYz",
		Draft | Pinned: "out.tmp .tmp secrets.yaml.tmp data.tmp.1234 tmp.4321 tmpab3_x9qz.json",
		Draft:          "tmp TEMP tmp2 tmpfile tmp.json temp.txt secrets_tmp.yaml env.new secrets.yaml.dec",
	} {
		for _, name := range strings.Fields(names) {
			if got := DraftRule("/p/" + name); got != want {
				t.Errorf("%s has the rule %b, want %b", name, got, want)
			}
		}
	}
}

func TestGrantByNameOpensOnlyWhatItNames(t *testing.T) {
	p := NewPolicy([]Grant{
		{Path: "/p", Write: true}, {Path: "/p/.env"}, {Path: "/p/.git", Write: true}, {Path: "/p/.vscode"},
		{Path: "/p/docs"}, {Path: "/h/.ssh"}, {Path: "/h/.claude/worktrees/w", Write: true},
		{Path: "/q/.git/hooks", Write: true}, {Path: "/python", Programs: true}, {Path: "/t", Write: true, Temporary: true},
	}, map[string]Rule{"/p/linked": Secret})
	for name, want := range map[string]string{
		"/p/.env": "read", "/p/.env.local": "", "/p/a/.env": "", "/p/linked": "", "/p/LINKED": "", "/elsewhere": "",
		"/p/.git/index": "write", "/p/.git/HEAD": "write", "/p/.git/hooks/x": "read", "/p/.git/config": "",
		"/p/.git/modules/a/hooks/x": "read", "/q/.git/hooks/x": "write",
		"/p/.vscode/tasks.json": "read", "/p/.vscode/mcp.json": "", "/p/docs/a": "read", "/p/DOCS/a": "read",
		"/h/.ssh/id_rsa": "read", "/h/.claude/worktrees/w/a": "write", "/h/.claude/worktrees/w/.claude/x": "read",
		"/python/lib/test.key": "read", "/t/own.key": "write", "/t/.env": "", "/t/.vscode/x": "read",
	} {
		got := ""
		if v := p.Judge(name, false); v.Granted && v.Rule&Hides == 0 {
			got = map[bool]string{false: "read", true: "write"}[v.Write && !v.Locked()]
		}
		if got != want {
			t.Errorf("%s allows %q, want %q", name, got, want)
		}
	}
	for name, want := range map[string]bool{"/p/docs": true, "/h/.claude": true, "/p/linked": true, "/p/docs/a": false} {
		if p.Holds(name) != want {
			t.Errorf("Holds(%s) is not %t", name, want)
		}
	}
}

func BenchmarkJudge(b *testing.B) {
	p := NewPolicy([]Grant{{Path: "/home/user/project", Write: true}}, map[string]Rule{"/home/user/project/x": Runs})
	for b.Loop() {
		p.Judge("/home/user/project/packages/web/src/components/Button.test.tsx", false)
	}
}
