package lockfile

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

// A Publisher is who built a release of a server's own package, as its provenance said. The zero value is no record.
// It is kept apart from the [Package], whose fields key the cache.
type Publisher struct {
	Repository   string `json:"repository,omitempty"`    // such as https://github.com/OWNER/NAME
	RepositoryID string `json:"repository_id,omitempty"` // which differs once someone else has taken that name
	Workflow     string `json:"workflow,omitempty"`      // its path in the repository, with no ref
	Account      string `json:"account,omitempty"`       // the hash of an account's name, where there is no repository
	Issuer       string `json:"issuer,omitempty"`        // the service that vouched for the build
	// Version and Files say what was verified. They stay behind the pin where a registry offers no provenance.
	Version string `json:"version"`
	Files   string `json:"files,omitempty"` // a digest of the pin's hashes
}

// For returns the record that p built the files of pin.
func (p Publisher) For(pin Package) Publisher {
	hashes := strings.Join(append(strings.Fields(pin.Integrity), pin.Hashes...), " ")
	p.Version, p.Files = pin.Version, fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(hashes)))
	return p
}

// Covers reports whether the record is about exactly the files of pin.
func (p Publisher) Covers(pin Package) bool { return p == p.For(pin) }

// OwnPackage is the kind of a finding that is about the server's own package, and not about a definition.
const OwnPackage Kind = "package"

// IsZero reports whether nothing is recorded.
func (p Publisher) IsZero() bool { return p == Publisher{} }

// Continues reports whether p is the publisher that an earlier record names. Old provenance has no repository's id.
func (p Publisher) Continues(earlier Publisher) bool {
	sameID := earlier.RepositoryID == "" || p.RepositoryID == earlier.RepositoryID
	return strings.EqualFold(p.Repository, earlier.Repository) && sameID &&
		p.Workflow == earlier.Workflow && p.Account == earlier.Account && p.Issuer == earlier.Issuer
}

// String names the repository and the workflow.
func (p Publisher) String() string {
	switch {
	case p.Repository == "":
		return fmt.Sprintf("the account %.19s at %s", p.Account, p.Issuer)
	case p.Workflow == "":
		return p.Repository
	}
	return p.Repository + " (" + p.Workflow + ")"
}

type publisherKey struct {
	name string
	text *string
}

func (p *Publisher) keys() []publisherKey {
	return []publisherKey{
		{"repository", &p.Repository}, {"repository_id", &p.RepositoryID}, {"workflow", &p.Workflow},
		{"account", &p.Account}, {"issuer", &p.Issuer}, {"version", &p.Version}, {"files", &p.Files},
	}
}

// tree returns what is hashed, or nil for no record.
func (p *Publisher) tree() *jsontree.Node {
	if p.IsZero() {
		return nil
	}
	n := &jsontree.Node{Kind: jsontree.Object}
	for _, k := range p.keys() {
		n.Add(k.name, optionalText(*k.text))
	}
	return n
}

// encode gives each key a line, so that another repository stands out from the version, which every update changes.
func (p *Publisher) encode() (lines string) {
	for _, k := range p.keys() {
		if *k.text != "" {
			lines += "publisher." + k.name + " = " + tomledit.String(*k.text) + "\n"
		}
	}
	return lines
}

// decodePublisher keeps each value to one short word, so that a lock's author can't put a sentence in a report.
func decodePublisher(t *table) Publisher {
	const maxLength = 512
	var p Publisher
	for _, k := range p.keys() {
		*k.text = t.text(k.name)
		if len(*k.text) > maxLength || strings.ContainsFunc(*k.text, func(r rune) bool { return r <= ' ' || r > '~' }) {
			t.fail(k.name, "the publisher's "+k.name+" is not a short word of printable ASCII", "")
			*k.text = ""
		}
	}
	if !p.IsZero() && (p.Version == "" || p.Repository+p.Account == "") {
		t.fail("", "the publisher lacks its repository or its version", "")
	}
	t.close()
	return p
}
