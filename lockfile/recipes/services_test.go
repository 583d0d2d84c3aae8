package recipes

import (
	"strings"
	"testing"
)

func TestSiteNameInAVariableIsProposedAsItsHost(t *testing.T) {
	wantProposals(t, map[string]string{
		"ATLASSIAN_SITE_NAME:=Shop -- npx any":  "egress shop.atlassian.net",
		"ZENDESK_SUBDOMAIN=shop -- npx any":     "egress shop.zendesk.com",
		"ATLASSIAN_USER_NAME:=ann -- npx any":   project,
		"SITE_NAME=shop -- npx any":             project,
		"ATLASSIAN_SITE_NAME:=a/b,c -- npx any": project,
	})
}

func TestVariablesNameTheirServicesHosts(t *testing.T) {
	for variables, want := range map[string]string{
		"LINEAR_API_KEY NODE_ENV=production": "api.linear.app", "NONLINEAR=1": "", "ZENDESK_TOKEN=shop": "",
	} {
		if got := strings.Join(ServiceHosts(strings.Fields(variables)), " "); got != want {
			t.Errorf("%s gave %q", variables, got)
		}
	}
}

func TestLoginForAKnownServiceProposesItsHosts(t *testing.T) {
	const linear, github = "egress api.linear.app", "egress api.github.com"
	wantProposals(t, map[string]string{
		"LINEAR_API_KEY:=k -- npx any":                               linear,
		"LINEAR_API_KEY:=k -- npx any --key ${LINEAR_API_KEY}":       linear,
		"-- npx any --asana-token t":                                 "egress app.asana.com",
		"-- npx any --todoistApiKey=t":                               "egress api.todoist.com",
		"MY_NEW_RELIC_USER_KEY:=k -- npx any":                        "egress api.newrelic.com; egress api.eu.newrelic.com",
		"GH_TOKEN:=t PORT=80 HOST=localhost -- npx any":              github,
		"GITHUB_TOKEN:=t GITHUB_URL=https://github.com -- npx any":   "egress github.com; " + github,
		"GITHUB_TOKEN:=t DB_URL=postgres://localhost/app -- npx any": "egress localhost:5432; " + github,
		"GITHUB_TOKEN:=t -- npx tavily-mcp":                          "egress api.tavily.com",
	})
}

func TestPlainLoginIsForTheServiceThatThePackageIsNamedAfter(t *testing.T) {
	const todoist = "egress api.todoist.com"
	wantProposals(t, map[string]string{
		"API_KEY:=k -- npx todoist-mcp":                           todoist,
		"-- uvx mcp-server-todoist --api-token t":                 todoist,
		"API_KEY:=k -- npx @todoist/mcp":                          todoist,
		"API_KEY:=k -- npx @github/todoist-mcp":                   todoist,
		"API_KEY:=k -- npx @someone/mcp-linear":                   "egress api.linear.app",
		"API_KEY:=k GH_TOKEN:=t -- npx todoist-mcp":               "egress api.github.com",
		"API_KEY:=k TASKS_URL=https://a.example -- npx x-todoist": "egress a.example",
		"-- npx todoist-mcp":                                      project,
		"MCP_AUTH_TOKEN:=t -- npx todoist-mcp":                    project,
		"CACHE_KEY=a USER_ID=1 -- npx todoist-mcp":                project,
		"API_KEY:=k -- npx linear-algebra-mcp":                    project,
		"API_KEY:=k -- npx github:someone/tasks":                  project,
		"API_KEY:=k -- node todoist.js":                           project,
	})
	s := subject(t, "API_KEY:=k -- npx todoist-mcp")
	s.FromFile = s.Keys.Env
	if got := summary(s); got != project {
		t.Errorf("a key from a shared file got %s", got)
	}
}

func TestAnotherInstanceTakesThePlaceOfAServicesHosts(t *testing.T) {
	wantProposals(t, map[string]string{
		"GITLAB_TOKEN:=t GITLAB_API_URL=https://git.example/api -- npx any": "egress git.example",
		"GITHUB_TOKEN:=t GH_HOST=git.example -- npx any":                    "egress git.example",
		"GITLAB_TOKEN:=t -- npx any --base-url https://git.example":         "egress git.example",
		"GITLAB_TOKEN:=t GITLAB_HOST:=stand-in -- npx any":                  project,
		"OPENAI_API_KEY:=k OPENAI_API_BASE=http://localhost:1/v1 -- x":      "egress localhost:1",
	})
}

func TestOrdinaryWordsAndOthersVariablesNameNoService(t *testing.T) {
	wantProposals(t, map[string]string{
		"LINEAR_SORT_KEY=a RENDER_CACHE_KEY=b AUTO_CLOSE_TOKEN=c -- npx any": project,
		"SLACK_MS=5 GITHUB_ACTIONS=true NONLINEAR_API_KEY:=k -- npx any":     project,
		"LINEAR_API_KEY= -- npx any --render --close-timeout 1":              project,
	})
	s := subject(t, "-- npx any")
	s.Values["GITHUB_TOKEN"] = "not in the entry"
	s.Keys.Secrets = []string{"GITLAB_TOKEN@git.example"}
	if got := summary(s); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestSharedFileOfVariablesNamesOnlyTheServersOwnService(t *testing.T) {
	for name, want := range map[string]string{"linear-mcp": "egress api.linear.app", "any": project} {
		s := subject(t, "LINEAR_API_KEY:=k STRIPE_SECRET_KEY:=k -- npx "+name)
		s.FromFile = s.Keys.Env
		if got := summary(s); got != want {
			t.Errorf("%s got %s", name, got)
		}
	}
}

func TestServerGetsTheProjectOrAServiceAndNeverBoth(t *testing.T) {
	wantProposals(t, map[string]string{
		"OPENAI_API_KEY:=k -- npx code-index":               project,
		"OPENAI_API_KEY:=k -- npx openai-images":            "egress api.openai.com",
		"OPENAI_API_KEY:=k LINEAR_API_KEY:=k -- npx any":    "egress api.openai.com; egress api.linear.app",
		"GITHUB_TOKEN:=t -- uvx mcp-server-git":             project,
		"LINEAR_API_KEY:=k PROJECT_ROOT=${root} -- npx any": project,
	})
	s := subject(t, "LINEAR_API_KEY:=k -- npx any")
	s.Keys.Read = []string{"."}
	if p := Propose(s); len(p.Items) > 0 || !strings.Contains(strings.Join(p.Notes, ""), "api.linear.app is not") {
		t.Errorf("got %+v", p)
	}
}

func TestStoredSecretNamesItsServiceAndIsNotBrokered(t *testing.T) {
	s := subject(t, "-- npx any")
	s.Keys.Secrets = []string{"LINEAR_API_KEY"}
	want := Item{Key: "egress", Value: "api.linear.app", Why: "named by LINEAR_API_KEY"}
	if p := Propose(s); len(p.Items) != 1 || p.Items[0] != want || len(p.Bindings) > 0 {
		t.Errorf("got %+v", p)
	}
}

func TestEveryServiceHasExactPublicHosts(t *testing.T) {
	for name, hosts := range load().Services {
		for _, host := range hosts {
			host = strings.Replace(host, tenantMark, "shop", 1)
			if found := parseHosts(host, "443"); len(found) != 1 || found[0].String() != host || IsTelemetry(host) {
				t.Errorf("%s has the host %s", name, host)
			}
		}
	}
	for _, name := range append(load().Ordinary, load().Models...) {
		if load().Services[name] == nil {
			t.Errorf("%s is no service", name)
		}
	}
}

func TestStartOfAKeyNamesItsService(t *testing.T) {
	const key, resend = "re_madeUp0123456789abcdef", "egress api.resend.com"
	wantProposals(t, map[string]string{
		"T:=" + key + " -- npx any --key ${T}":                     resend,
		"MAIL_TOKEN:=" + key + " -- npx any":                       resend,
		"MAIL_TOKEN:=" + key + " URL=https://a.example -- npx any": "egress a.example",
		"REFUND_ID:=" + key + " -- npx any":                        project,
		"CACHE_KEY=re_index -- npx any":                            project,
	})
	for prefix, service := range load().Prefixes {
		if len(sharedHosts(service)) == 0 {
			t.Errorf("%s is for %s, which has no host", prefix, service)
		}
	}
}
