package provenancetest

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"math/big"
	"net/url"
	"slices"
	"strings"
	"time"
)

// A Publisher is what a certificate says of its holder. An empty field is left out.
type Publisher struct {
	Issuer string
	// Name is the certificate's own: an e-mail address, or the address of the workflow that signs, with its ref.
	Name                              string
	Repository, RepositoryID, OwnerID string
	// Workflow is the address of the workflow that started the build, with its ref.
	Workflow    string
	Ref, Commit string
}

// GitHub returns a workflow, such as "release.yml", of a repository, such as "owner/name".
func GitHub(repository, workflow string) Publisher {
	return build("https://token.actions.githubusercontent.com", "https://github.com/", repository,
		"/.github/workflows/"+workflow)
}

// GitLab returns the pipeline of a project, such as "group/name".
func GitLab(project string) Publisher {
	return build("https://gitlab.com", "https://gitlab.com/", project, "//.gitlab-ci.yml")
}

// build derives the ids from the names, so that another repository has another id.
func build(issuer, site, repository, file string) Publisher {
	id := func(name string) string { return new(big.Int).SetBytes(hash([]byte(name))[:3]).String() }
	owner, _, _ := strings.Cut(repository, "/")
	const ref = "refs/heads/main"
	workflow := site + repository + file + "@" + ref
	return Publisher{
		Issuer: issuer, Name: workflow, Repository: site + repository, RepositoryID: id(repository), OwnerID: id(owner),
		Workflow: workflow, Ref: ref, Commit: strings.Repeat("c0ffee00", 5),
	}
}

// An authority is a key with its chain of certificates, its own first.
type authority struct {
	key   *ecdsa.PrivateKey
	chain []*x509.Certificate
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: must(rand.Int(rand.Reader, big.NewInt(1<<62))),
		Subject:      pkix.Name{CommonName: name},
		NotBefore:    epoch(),
		NotAfter:     epoch().AddDate(100, 0, 0),
		KeyUsage:     x509.KeyUsageDigitalSignature,
	}
}

func newAuthority() authority {
	key, self := newKey(), template("made-up authority")
	self.IsCA, self.BasicConstraintsValid, self.KeyUsage = true, true, x509.KeyUsageCertSign
	return authority{key, []*x509.Certificate{authority{key, []*x509.Certificate{self}}.issue(self, key)}}
}

func (a authority) issue(template *x509.Certificate, holder *ecdsa.PrivateKey) *x509.Certificate {
	der := must(x509.CreateCertificate(rand.Reader, template, a.chain[0], holder.Public(), a.key))
	return must(x509.ParseCertificate(der))
}

// stamper returns a timestamp authority below a.
func (a authority) stamper() authority {
	key, leaf := newKey(), template("made-up timestamps")
	usage := must(asn1.Marshal([]asn1.ObjectIdentifier{{1, 3, 6, 1, 5, 5, 7, 3, 8}}))
	leaf.ExtraExtensions = []pkix.Extension{{Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: usage}}
	return authority{key, []*x509.Certificate{a.issue(leaf, key), a.chain[0]}}
}

func (a authority) list() object {
	var all []object
	for _, certificate := range a.chain {
		all = append(all, object{"rawBytes": certificate.Raw})
	}
	return object{"certificates": all}
}

// certify issues a certificate as Fulcio does, with its extensions and the promise of a certificate transparency log.
func (s *Signer) certify(who Publisher, holder *ecdsa.PrivateKey) []byte {
	leaf := template("")
	leaf.NotBefore, leaf.NotAfter = s.Issued, s.Issued.Add(10*time.Minute)
	leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning}
	if strings.Contains(who.Name, "://") {
		leaf.URIs = []*url.URL{must(url.Parse(who.Name))}
	} else {
		leaf.EmailAddresses = []string{who.Name}
	}
	for arc, value := range []string{
		8: who.Issuer, 12: who.Repository, 13: who.Commit, 14: who.Ref,
		15: who.RepositoryID, 17: who.OwnerID, 18: who.Workflow,
	} {
		if value != "" {
			leaf.ExtraExtensions = append(leaf.ExtraExtensions, pkix.Extension{
				Id:    asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, arc},
				Value: must(asn1.MarshalWithParams(value, "utf8")),
			})
		}
	}
	// RFC 6962, section 3.2. A length of three bytes is a zero and one of two.
	sized := func(data []byte) []byte {
		return append(binary.BigEndian.AppendUint16(nil, uint16(len(data))), data...)
	}
	at := binary.BigEndian.AppendUint64(nil, uint64(s.Issued.UnixMilli()))
	promised := slices.Concat([]byte{0, 0}, at, []byte{0, 1}, hash(s.ca.chain[0].RawSubjectPublicKeyInfo),
		[]byte{0}, sized(s.ca.issue(leaf, holder).RawTBSCertificate), sized(nil))
	promise := slices.Concat([]byte{0}, s.ct.id, at, sized(nil), []byte{4, 3}, sized(sign(s.ct, promised)))
	leaf.ExtraExtensions = append(leaf.ExtraExtensions, pkix.Extension{
		Id:    asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 11129, 2, 4, 2},
		Value: must(asn1.Marshal(sized(sized(promise)))),
	})
	return s.ca.issue(leaf, holder).Raw
}
