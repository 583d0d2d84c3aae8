package render

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/package-url/packageurl-go"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
)

// A Bill is the bill of materials of a lockfile. It is passed on to other people and services, so it names only code:
// no argument, variable, path, or address from npm's or uv's settings.
type Bill struct {
	ToolVersion string // mcpcage's own
	Servers     []BillServer
}

// A BillServer is one server with the code that it runs.
type BillServer struct {
	Name   string
	Config lockfile.Server
	// ImageDigest pins Config's image. IsLocalImage says that it is Docker's id of an image that no registry has.
	ImageDigest  string
	IsLocalImage bool
	Git          launcher.Git // where the package with a commit is from
	Publisher    lockfile.Publisher
	Packages     []BillPackage
}

// A BillPackage is a pinned package, in its place among the server's.
type BillPackage struct {
	lockfile.Package
	PublishedName string
	IsMain        bool
	NeededBy      []int // indexes among the server's packages
	// IsDirect puts it right below the server, because the command names it or its place in the tree is unknown.
	IsDirect bool
}

const lockRef = "mcp.lock"

// A bom collects the parts of the document.
type bom struct {
	components   []bomComponent
	services     []bomService
	dependencies []bomDependency
	opaque       []string // the parts whose contents the lockfile doesn't know
}

// CycloneDX returns the bill as CycloneDX JSON. It has no time in it, so the same lockfile gives the same bytes.
func (b *Bill) CycloneDX() string {
	var parts bom
	var servers []string
	for _, s := range b.Servers {
		servers = append(servers, s.ref())
		if s.Config.URL != "" {
			parts.addRemote(s)
		} else {
			parts.addLocal(s)
		}
	}
	parts.depend(lockRef, servers)
	tool := bomComponent{Type: "application", Name: "mcpcage", Version: b.ToolVersion}
	document := bomDocument{
		// 1.6 is the newest version that scanners commonly read.
		Schema: "http://cyclonedx.org/schema/bom-1.6.schema.json", SpecVersion: "1.6",
		Format: "CycloneDX", Version: 1,
		Components: parts.components, Services: parts.services, Dependencies: parts.dependencies,
	}
	document.Metadata.Tools.Components = []bomComponent{tool}
	document.Metadata.Component = bomComponent{BOMRef: lockRef, Type: "application", Name: lockRef}
	if len(parts.opaque) > 0 {
		document.Compositions = []bomComposition{{Aggregate: "unknown", Assemblies: parts.opaque}}
	}
	// Some readers insist on a serial number. This UUID is of version 8, which may be made from a hash.
	id := sha256.Sum256([]byte(marshal(document)))
	id[6], id[8] = id[6]&0x0f|0x80, id[8]&0x3f|0x80
	document.SerialNumber = fmt.Sprintf("urn:uuid:%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])
	return marshal(document)
}

// properties takes names and values in turn, and leaves out those with no value.
func properties(pairs ...string) []bomProperty {
	var all []bomProperty
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			all = append(all, bomProperty{Name: "mcpcage:" + pair[0], Value: pair[1]})
		}
	}
	return all
}

func (s BillServer) ref() string { return "server:" + s.Name }

func (b *bom) depend(ref string, on []string) {
	on = slices.Compact(slices.Sorted(slices.Values(on)))
	b.dependencies = append(b.dependencies, bomDependency{Ref: ref, Dependencies: on})
}

// addRemote gives only the origin of the server's URL. Some services put a key in the path.
func (b *bom) addRemote(s BillServer) {
	service := bomService{BOMRef: s.ref(), Name: s.Name, Properties: properties("kind", "remote", "pinned", "false")}
	if u, err := url.Parse(lockfile.ReplaceSecrets(s.Config.URL, func(string) string { return "x" })); err == nil {
		service.Endpoints = []string{u.Scheme + "://" + u.Host}
	}
	b.services = append(b.services, service)
	b.opaque = append(b.opaque, s.ref())
}

func (b *bom) addLocal(s BillServer) {
	server := bomComponent{BOMRef: s.ref(), Type: "application", Name: s.Name}
	kind, pinned := "package", "true"
	switch main := slices.IndexFunc(s.Packages, func(p BillPackage) bool { return p.IsMain }); {
	case s.Config.Image != "":
		kind = "image"
	case main >= 0:
		server.Version = s.Packages[main].Version
	case len(s.Packages) == 0:
		kind, pinned = "command", "false"
		server.Description = "A local command. Its code is not pinned, and is not listed here."
		b.opaque = append(b.opaque, s.ref())
	}
	server.Properties = properties("kind", kind, "pinned", pinned)
	b.components = append(b.components, server)
	needs := b.addPackages(s)
	if s.ImageDigest != "" {
		image := s.image()
		b.components = append(b.components, image)
		b.opaque = append(b.opaque, image.BOMRef)
		needs = append(needs, image.BOMRef)
	}
	if len(needs) > 0 {
		b.depend(s.ref(), needs)
	}
}

// addPackages returns those that the server itself needs. Each server has components of its own, since one version of
// a package may have other dependencies in another server's tree.
func (b *bom) addPackages(s BillServer) (direct []string) {
	needs, taken := make([][]string, len(s.Packages)), map[string]bool{}
	refs := make([]string, len(s.Packages))
	for i, p := range s.Packages {
		c := s.component(p)
		if taken[c.BOMRef] {
			c.BOMRef += fmt.Sprint("#", i)
		}
		refs[i], taken[c.BOMRef] = c.BOMRef, true
		b.components = append(b.components, c)
		if p.IsDirect {
			direct = append(direct, c.BOMRef)
		}
		for _, from := range p.NeededBy {
			needs[from] = append(needs[from], c.BOMRef)
		}
	}
	for i, p := range s.Packages {
		// Python's pins have no edges. In CycloneDX, a component with no entry has unknown dependencies.
		if p.Path != "" {
			b.depend(refs[i], needs[i])
		}
	}
	return direct
}

func (s BillServer) component(p BillPackage) bomComponent {
	place := cmp.Or(p.Path, p.Name+"@"+p.Version)
	c := bomComponent{Type: "library", Name: p.PublishedName, Version: p.Version}
	switch {
	case p.Build:
		c.Scope, place = "excluded", "build/"+place
	case p.Optional:
		c.Scope = "optional"
	default:
		c.Scope = "required"
	}
	c.BOMRef, c.Hashes = s.ref()+"/"+place, hashesOf(slices.Concat(strings.Fields(p.Integrity), p.Hashes))
	purl := packageurl.PackageURL{Type: packageurl.TypePyPi, Name: c.Name, Version: p.Version}
	if p.Path != "" {
		purl.Type = packageurl.TypeNPM
	}
	if scope, name, isScoped := strings.Cut(c.Name, "/"); isScoped {
		c.Group, c.Name, purl.Namespace, purl.Name = scope, name, scope, name
	}
	source, repository := "", ""
	switch {
	case p.Commit != "":
		source, repository = "git", withoutUser(s.Git.URL)
		c.Pedigree = bomPedigree{Commits: []bomCommit{{UID: p.Commit}}}
		purl.Qualifiers = packageurl.Qualifiers{{Key: "vcs_url", Value: "git+" + repository + "@" + p.Commit}}
		purl.Subpath = s.Git.Folder
	case p.URL != "":
		source, purl.Type = "url", packageurl.TypeGeneric // a registry may have other code under this name
	case p.Bundled:
		source = "bundled"
	case p.IsMain && s.Publisher.Version == p.Version:
		repository = withoutUser(s.Publisher.Repository)
	}
	if repository != "" {
		c.ExternalReferences = []bomReference{{Type: "vcs", URL: repository}}
	}
	c.PackageURL = purl.ToString()
	c.Properties = properties("server", s.Name, "source", source, "marker", p.Marker)
	return c
}

// withoutUser returns a repository's URL without the user's name, which may be a token.
func withoutUser(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" {
		return ""
	}
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path}).String()
}

func (s BillServer) image() bomComponent {
	reference, _, _ := strings.Cut(s.Config.PinnedImage(), "@")
	repository := launcher.Repository(reference)
	tag := strings.TrimPrefix(reference[len(repository):], ":")
	host := launcher.ImageHost(repository)
	name := strings.TrimPrefix(repository, host+"/")
	if host == "docker.io" && !s.IsLocalImage && !strings.Contains(name, "/") {
		name = "library/" + name
	}
	c := bomComponent{
		BOMRef: s.ref() + "/image", Type: "container", Name: name, Version: s.ImageDigest,
		Scope: "required", Hashes: hashesOf([]string{s.ImageDigest}),
	}
	source := "local"
	if !s.IsLocalImage {
		purl := packageurl.PackageURL{Type: packageurl.TypeOCI, Name: path.Base(name), Version: s.ImageDigest}
		purl.Qualifiers = packageurl.Qualifiers{{Key: "repository_url", Value: host + "/" + name}}
		if tag != "" {
			purl.Qualifiers = append(purl.Qualifiers, packageurl.Qualifier{Key: "tag", Value: tag})
		}
		source, c.PackageURL = "", purl.ToString()
	}
	c.Properties = properties("server", s.Name, "source", source)
	return c
}

// hashesOf reads npm's ALGORITHM-BASE64, and the ALGORITHM:HEX of Python and of images.
func hashesOf(texts []string) []bomHash {
	var hashes []bomHash
	for _, text := range texts {
		name, value, isHex := strings.Cut(text, ":")
		sum, err := hex.DecodeString(value)
		if !isHex {
			name, value, _ = strings.Cut(text, "-")
			sum, err = base64.StdEncoding.DecodeString(value)
		}
		algorithm := map[string]string{
			"sha1/20": "SHA-1", "sha256/32": "SHA-256",
			"sha384/48": "SHA-384", "sha512/64": "SHA-512",
		}[fmt.Sprint(name, "/", len(sum))]
		if err == nil && algorithm != "" {
			hashes = append(hashes, bomHash{Algorithm: algorithm, Value: hex.EncodeToString(sum)})
		}
	}
	return hashes
}
