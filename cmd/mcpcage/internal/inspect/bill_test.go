package inspect

import (
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	commit    = strings.Repeat("c", 40)
	digest    = "sha256:" + strings.Repeat("d", 64)
	integrity = "sha512-" + base64.StdEncoding.EncodeToString([]byte(strings.Repeat("\xab", 64)))
)

func npmPackage(path, version string, needs ...string) lockfile.Package {
	p := lockfile.Package{Path: "node_modules/" + path, Version: version, Integrity: integrity}
	p.Dependencies = map[string]string{}
	for _, name := range needs {
		p.Dependencies[name] = "*"
	}
	return p
}

// lockWithEveryKind has the word "private" in all that must stay out of a bill.
func lockWithEveryKind(t *testing.T) *lockfile.File {
	alias, native, byURL := npmPackage("old", "1.0.0"), npmPackage("native", "1.0.0"), npmPackage("sheet", "1.0.0")
	alias.Name, native.Optional, byURL.URL = "zod", true, "https://private.example/sheet.tgz"
	fromGit, compiler := npmPackage("tool", "0.1.0", "zod"), npmPackage("zod", "2.0.0")
	fromGit.Integrity, fromGit.Commit, compiler.Build = "", commit, true
	draft := must(lockfile.ParseDraft(filepath.Join(t.TempDir(), "private.lock"), ""))
	store := func(name string, s lockfile.Server, c lockfile.Capture) {
		c.Command, c.Image, c.URL = s.Command, s.PinnedImage(), s.URL
		c.Definitions = &lockfile.Definitions{Protocol: "2025-11-25"}
		if err := draft.Store(name, s, c); err != nil {
			t.Fatal(err)
		}
	}
	store("files", lockfile.Server{
		Command: []string{"npx", "@acme/files", "/home/private"}, Env: []string{"MODE=private"}, Read: []string{"private"},
	}, lockfile.Capture{
		Publisher: lockfile.Publisher{Repository: "https://git.example/acme/files", Version: "1.2.0"},
		Packages: []lockfile.Package{
			npmPackage("@acme/files", "1.2.0", "zod", "sdk", "old", "native", "sheet"), native, alias,
			npmPackage("sdk", "2.0.0", "zod"), npmPackage("sdk/node_modules/zod", "3.0.0", "sdk"), byURL,
			npmPackage("zod", "4.0.0"),
		},
	})
	store("git", lockfile.Server{Command: []string{"npx", "git+ssh://private@git.example/tool.git"}},
		lockfile.Capture{Packages: []lockfile.Package{fromGit, npmPackage("zod", "4.0.0"), compiler}})
	store("time", lockfile.Server{Command: []string{"uvx", "time-server"}, BaseImage: "python:3"}, lockfile.Capture{
		ImageDigest: "docker:" + digest,
		Packages: []lockfile.Package{
			{Name: "time-server", Version: "1!2.0", Python: ">=3.10", Hashes: []string{digest}},
			{Name: "zones", Version: "1.0+cpu", Marker: "os_name == 'nt'", Hashes: []string{digest, "sha256:1"}},
		},
	})
	store("image", lockfile.Server{Image: "images.example:5000/acme/db:v1"}, lockfile.Capture{ImageDigest: digest})
	store("local", lockfile.Server{Command: []string{"/home/private/server"}}, lockfile.Capture{})
	store("remote", lockfile.Server{URL: "https://mcp.example:8443/private/${KEY}?a=private"}, lockfile.Capture{})
	return must(draft.Result())
}

func billOf(t *testing.T, lock *lockfile.File) (string, error) {
	machine := host.Machine{StateDir: t.TempDir(), CacheDir: t.TempDir()}
	bill, err := Bill(must(machine.Servers(lock, nil, nil)))
	if err != nil {
		return "", err
	}
	return bill.CycloneDX(), nil
}

func TestBillValidatesAgainstTheSchema(t *testing.T) {
	module := must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/CycloneDX/cyclonedx-go").Output())
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	const base = "http://cyclonedx.org/schema/"
	for _, name := range []string{"bom-1.6", "spdx", "jsf-0.82"} {
		file := must(filepath.Glob(filepath.Join(strings.TrimSpace(string(module)), "schema", name+".schema*.json")))[0]
		schema := must(jsonschema.UnmarshalJSON(strings.NewReader(string(must(os.ReadFile(file))))))
		if err := compiler.AddResource(base+name+".schema.json", schema); err != nil {
			t.Fatal(err)
		}
	}
	schema := must(compiler.Compile(base + "bom-1.6.schema.json"))
	validate := func(text string) error {
		return schema.Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(text))))
	}
	full := must(billOf(t, lockWithEveryKind(t)))
	for _, text := range []string{full, must(billOf(t, must(lockfile.Parse("mcp.lock", []byte("version = 1\n")))))} {
		if err := validate(text); err != nil {
			t.Error(err)
		}
	}
	if validate(strings.Replace(full, `"SHA-512"`, `"sha512"`, 1)) == nil {
		t.Error("the schema takes anything")
	}
}

func orEmpty[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

func TestBill(t *testing.T) {
	text := must(billOf(t, lockWithEveryKind(t)))
	if strings.Contains(text, "private") || text != must(billOf(t, lockWithEveryKind(t))) {
		t.Errorf("the bill tells too much, or differs between runs:\n%s", text)
	}
	var bom cdx.BOM
	if err := cdx.NewBOMDecoder(strings.NewReader(text), cdx.BOMFileFormatJSON).Decode(&bom); err != nil {
		t.Fatal(err)
	}
	var lines []string
	for _, c := range *bom.Components {
		line := fmt.Sprint(c.BOMRef, " ", c.Version, " ", c.PackageURL, " ", c.Scope)
		for _, h := range orEmpty(c.Hashes) {
			line += fmt.Sprintf(" %s:%.4s", h.Algorithm, h.Value)
		}
		for _, r := range orEmpty(c.ExternalReferences) {
			line += " " + r.URL
		}
		for _, p := range *c.Properties {
			if p.Name != "mcpcage:server" {
				line += " " + strings.TrimPrefix(p.Name, "mcpcage:") + "=" + p.Value
			}
		}
		lines = append(lines, strings.Join(strings.Fields(line), " "))
	}
	for _, s := range *bom.Services {
		lines = append(lines, fmt.Sprint(s.BOMRef, " ", *s.Endpoints))
	}
	for _, d := range *bom.Dependencies {
		lines = append(lines, fmt.Sprint(d.Ref, " needs ", orEmpty(d.Dependencies)))
	}
	lines = append(lines, fmt.Sprint("unknown: ", *(*bom.Compositions)[0].Assemblies))
	shorten := strings.NewReplacer("server:", "", "node_modules/", "", commit, "COMMIT", digest[7:], "DIGEST")
	got := shorten.Replace(strings.Join(lines, "\n"))
	if !slices.Equal(strings.Fields(got), strings.Fields(wantedBill)) {
		t.Errorf("got\n%s", got)
	}
}

const wantedBill = `
files 1.2.0 kind=package pinned=true
files/@acme/files 1.2.0 pkg:npm/%40acme/files@1.2.0 required SHA-512:abab https://git.example/acme/files
files/native 1.0.0 pkg:npm/native@1.0.0 optional SHA-512:abab
files/old 1.0.0 pkg:npm/zod@1.0.0 required SHA-512:abab
files/sdk 2.0.0 pkg:npm/sdk@2.0.0 required SHA-512:abab
files/sdk/zod 3.0.0 pkg:npm/zod@3.0.0 required SHA-512:abab
files/sheet 1.0.0 pkg:generic/sheet@1.0.0 required SHA-512:abab source=url
files/zod 4.0.0 pkg:npm/zod@4.0.0 required SHA-512:abab
git 0.1.0 kind=package pinned=true
git/tool 0.1.0 pkg:npm/tool@0.1.0?vcs_url=git%2Bssh:%2F%2Fgit.example%2Ftool.git%40COMMIT
	required ssh://git.example/tool.git source=git
git/zod 4.0.0 pkg:npm/zod@4.0.0 required SHA-512:abab
git/build/zod 2.0.0 pkg:npm/zod@2.0.0 excluded SHA-512:abab
image kind=image pinned=true
image/image sha256:DIGEST pkg:oci/db@sha256:DIGEST?repository_url=images.example:5000%2Facme%2Fdb&tag=v1
	required SHA-256:dddd
local kind=command pinned=false
time 1!2.0 kind=package pinned=true
time/time-server@1!2.0 1!2.0 pkg:pypi/time-server@1%212.0 required SHA-256:dddd
time/zones@1.0+cpu 1.0+cpu pkg:pypi/zones@1.0%2Bcpu required SHA-256:dddd marker=os_name == 'nt'
time/image sha256:DIGEST required SHA-256:dddd source=local
remote [https://mcp.example:8443]
files/@acme/files needs [files/native files/old files/sdk files/sheet files/zod]
files/native needs []
files/old needs []
files/sdk needs [files/sdk/zod]
files/sdk/zod needs [files/sdk]
files/sheet needs []
files/zod needs []
files needs [files/@acme/files]
git/tool needs [git/zod]
git/zod needs []
git/build/zod needs []
git needs [git/build/zod git/tool]
image needs [image/image]
time needs [time/image time/time-server@1!2.0 time/zones@1.0+cpu]
mcp.lock needs [files git image local remote time]
unknown: [image/image local remote time/image]
`

func TestNoBillWithoutEveryServer(t *testing.T) {
	text := strings.Replace(lockWithEveryKind(t).Text(), `version = "3.0.0"`, `version = "3.0.1"`, 1)
	if _, err := billOf(t, must(lockfile.Parse("mcp.lock", []byte(text)))); !strings.Contains(fmt.Sprint(err), "files") {
		t.Errorf("got %v", err)
	}
}
