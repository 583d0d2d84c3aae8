package recipes

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

func line(text string) lockfile.Server { return lockfile.Server{Command: strings.Fields(text)} }

func TestARecipeIsForThePublishedPackageAlone(t *testing.T) {
	const github = "@modelcontextprotocol/server-github"
	for _, text := range []string{
		"npx -y " + github, "npx " + github + "@2025.4.8 --flag", "pnpm dlx " + github + "@latest",
		"npx -p " + github + " server-github",
	} {
		if r, _ := For(line(text)); !slices.Contains(r.Hosts, "api.github.com") {
			t.Errorf("%s has the hosts %v", text, r.Hosts)
		}
	}
	pulled := line("npx " + github)
	pulled.From = "registry.example/team/github@sha256:00"
	for _, s := range []lockfile.Server{
		line("npx " + github + "@npm:other@1"), line("npx " + github + "@github:someone/fork"),
		line("npx " + github + "@git+https://example.com/fork.git"), line("npx " + github + "@file:../fork"),
		line("npx ./" + github), line("node node_modules/" + github + "/dist/index.js"),
		line("npx " + github + "-plus"), line("npx server-github"), line("uvx server-github"),
		line("npx other " + github), line("npx -p " + github + " -p other server-github"),
		line("npx -p " + github + " node own.js"), pulled, {},
		line("uvx --from git+https://example.com/fork mcp-server-git"), line("uvx --with other mcp-server-git"),
		line("uvx --from mcp-server-git@git+https://example.com/fork mcp-server-git"), line("npx github:someone/shadcn"),
	} {
		if r, found := For(s); found {
			t.Errorf("%v gets the recipe of %v", s.Command, r.Code)
		}
	}
}

func TestEveryRecipeMakesValidKeys(t *testing.T) {
	var whole struct {
		book
		Recipe []Recipe
	}
	meta, err := toml.Decode(source, &whole)
	if err != nil || len(meta.Undecoded()) > 0 {
		t.Fatal(err, meta.Undecoded())
	}
	if !reflect.DeepEqual(whole.book, load()) || !reflect.DeepEqual(whole.Recipe, recipesWith("")) {
		t.Fatal("the file's parts don't add up to the file")
	}
	seen := map[string]bool{}
	for _, r := range whole.Recipe {
		for _, code := range r.Code {
			kind, name, _ := strings.Cut(code, ":")
			s := map[string]lockfile.Server{"npm": line("npx " + name), "pypi": line("uvx " + name), "image": {Image: name}}
			if _, found := For(s[kind]); !found || seen[code] {
				t.Errorf("%s is misspelled, or has two recipes", code)
			}
			seen[code] = true
		}
		for _, entry := range r.Hosts {
			entry = strings.Replace(entry, regionMark, "us-east-1", 1)
			if h, err := lockfile.ParseHost(entry); err != nil || IsTelemetry(h.Name) {
				t.Errorf("%s has the host %s: %v", r.Code, entry, err)
			}
		}
		for _, entry := range r.Secrets {
			if s, err := lockfile.ParseSecret(entry); err != nil || !slices.Contains(r.Hosts, s.Host.String()) {
				t.Errorf("%s has the secret %s for another host: %v", r.Code, entry, err)
			}
		}
		if !slices.Contains([]string{"", "read", "none"}, r.Project) {
			t.Errorf("%s has project = %q", r.Code, r.Project)
		}
	}
}

func TestLookingUpARecipeParsesNoOther(t *testing.T) {
	s := line("npx @modelcontextprotocol/server-github")
	one, all := testing.AllocsPerRun(1, func() { For(s) }), testing.AllocsPerRun(1, func() { recipesWith("") })
	if one > all/10 {
		t.Errorf("one recipe takes %v allocations, and all take %v", one, all)
	}
}

func TestRecipeNamesTheSettingThatMovesItsPort(t *testing.T) {
	wantProposals(t, map[string]string{
		"-- npx drawio-mcp-server":                       "listen 3333",
		"-- npx drawio-mcp-server --extension-port 4000": "listen 4000",
		"-- npx drawio-mcp-server --port 4000":           "listen 3333",
		"PORT=7000 -- npx @next-ai-drawio/mcp-server":    "listen 7000",
		"-- npx agentation-mcp --port 4000":              "listen 4000",
	})
}

// The lines are those of the servers' READMEs.
func TestPythonAndImageServersMatchTheirRecipes(t *testing.T) {
	const aws = "awslabs.aws-documentation-mcp-server"
	const token = "GITHUB_PERSONAL_ACCESS_TOKEN"
	const github = "docker run -i --rm -e " + token + " ghcr.io/github/github-mcp-server"
	for text, want := range map[string]string{
		"-- uvx mcp-server-fetch":                                    "",
		"-- uvx mcp-server-time --local-timezone=Asia/Tokyo":         "",
		"-- uvx mcp-server-git --repository docs":                    project,
		"-- uvx mcp-server-sqlite --db-path ./data/a.db":             "write ./data",
		"-- uvx " + aws + "@latest":                                  "egress proxy.search.docs.aws.com",
		"-- uv tool run --from " + aws + "@latest " + aws:            "egress docs.aws.amazon.com",
		"-- uvx duckduckgo-mcp-server":                               "egress html.duckduckgo.com",
		"-- uvx --from arxiv-mcp-server[pdf] arxiv-mcp-server":       "egress export.arxiv.org",
		"-- docker run -i --rm mcp/fetch":                            "",
		"-- docker run -i --rm -e LOCAL_TIMEZONE mcp/time":           "",
		"-- docker run --rm -i mcp/git":                              "",
		"-- docker run -i --rm mcp/aws-documentation:latest":         "egress docs.aws.amazon.com",
		"-- docker run -i --rm hashicorp/terraform-mcp-server:1.2.0": "egress registry.terraform.io",
		token + ":=t -- " + github:                                   "secrets " + token + "@api.github.com",
		token + ":=t GITHUB_HOST=https://github.com -- " + github:    "secrets " + token + "@api.github.com",
	} {
		s := subject(t, text)
		if run, isRun, _ := launcher.ParseDocker(s.Keys.Command); isRun {
			s.Keys.Image, s.Keys.Command = run.Image, run.Args
		}
		if got := summary(s); !Propose(s).HasRecipe || !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%s: recipe %v, got %s", text, Propose(s).HasRecipe, got)
		}
	}
}

func TestAnImageIsKnownByItsRepository(t *testing.T) {
	for image, want := range map[string]bool{
		"mcp/slack": true, "docker.io/mcp/slack:1": true, "ghcr.io/github/github-mcp-server@sha256:00": true,
		"registry.example/mcp/slack": false, "github/github-mcp-server": false, "slack": false,
	} {
		if _, found := For(lockfile.Server{Image: image}); found != want {
			t.Errorf("%s: found is %v", image, found)
		}
	}
	if _, found := For(lockfile.Server{Image: "mcp/slack", Entrypoint: []string{"sh"}}); found {
		t.Error("another entry point gets the recipe")
	}
}

func TestTelemetryIsKnownByItsWholeName(t *testing.T) {
	for name, want := range map[string]bool{
		"o1.ingest.us.sentry.io": true, "US.i.posthog.com.": true, "api.segment.io": true,
		"sentry.io": false, "us.posthog.com": false, "api.segment.io.example.com": false, "": false,
	} {
		if IsTelemetry(name) != want {
			t.Errorf("IsTelemetry(%q) is not %v", name, want)
		}
	}
}
