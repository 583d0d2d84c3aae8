package launcher

import (
	"strings"
	"testing"
)

func TestWithVersionChangesNothingElse(t *testing.T) {
	for _, line := range []string{
		"npx|-y|pkg@%|--api|1.2.3",
		"npx|-y|@scope/pkg-1.2.3@%",
		"npx|pkg@v%", "npx|pkg@=%",
		"npx|--cache|1.2.3|-p|pkg@%|-p|other@1.2.3|bin",
		"npx|--package=pkg@%|pkg@1.2.3",
		"npm|exec|--yes|pkg@%|--|1.2.3",
		"pnpm|--package=pkg@%|dlx|bin", "pnpm|dlx|pkg@%", "yarn|dlx|pkg@%", "bunx|pkg@%",
		"cmd|/c|npx -y pkg@% 1.2.3",
		"uvx|pkg==%", "uvx|pkg@%", "uvx|pkg===%", "uvx|pkg[cli,web]@%",
		"uvx|--with|other==1.2.3|--from|pkg[cli] == %|bin",
		"uv|tool|run|--from=pkg==%|bin", "pipx|run|--spec|pkg==%|bin",
	} {
		got, ok := WithVersion(strings.Split(strings.Replace(line, "%", "1.2.3", 1), "|"), "10.0.0")
		if want := strings.Replace(line, "%", "10.0.0", 1); !ok || strings.Join(got, "|") != want {
			t.Errorf("got %q, want %s", got, want)
		}
	}
}

func TestWithVersionNeedsAnExactVersion(t *testing.T) {
	for _, line := range []string{
		"npx pkg", "npx pkg@next", "npx pkg@^1.2.3", "npx pkg@1.2", "uvx pkg>=1.2.3", "uvx pkg==1.2.*",
		"npx github:a/b#1.2.3", "node pkg@1.2.3",
	} {
		if got, ok := WithVersion(strings.Fields(line), "2.0.0"); ok {
			t.Errorf("%s became %q", line, got)
		}
	}
	for _, version := range []string{"2.0.0 || 3", "npm:other@2.0.0", "latest", ""} {
		if got, ok := WithVersion([]string{"npx", "pkg@1.2.3"}, version); ok {
			t.Errorf("%q was taken for a version: %q", version, got)
		}
	}
}

func TestTagsDifferFromRanges(t *testing.T) {
	for spec, isTag := range map[string]bool{
		"latest": true, "next": true, "beta-2": true, "vnext": true,
		"1": false, "v1": false, "x": false, "x.x": false, "^1.0.0": false, "*": false, "1.2.3": false,
	} {
		if got := (Request{Spec: spec}).Tag(); (got != "") != isTag {
			t.Errorf("%s has the tag %q", spec, got)
		}
	}
}

func TestNewestTagKeepsTheForm(t *testing.T) {
	tags := strings.Fields(`latest 1 2 1.2 1.9 1.10 1.10.1 2.0-rc1 1.4-slim v1.2.0 v3.0.0 v4.0.0-beta 2025.1
		20250101 20260301 9876543 sha-9876543 release-1.1`)
	for current, want := range map[string]string{
		"1.2": "1.10", "1": "2", "1.2-slim": "1.4-slim", "v1.2.0": "v3.0.0", "20250101": "20260301",
		"release-1.0": "release-1.1", "2024.12": "2025.1",
		"3.0": "3.0", "latest": "latest", "1234567": "1234567", "sha-1234567": "sha-1234567", "": "",
	} {
		if got := NewestTag(current, tags); got != want {
			t.Errorf("%s leads to %s, want %s", current, got, want)
		}
	}
	for image, want := range map[string]string{"a:5000/b": "", "a:5000/b:1.2@sha256:0": "1.2", "b@sha256:0": ""} {
		if got := ImageTag(image); got != want {
			t.Errorf("%s has the tag %q, want %q", image, got, want)
		}
	}
}
