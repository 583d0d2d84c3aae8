package provenance

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"github.com/sigstore/sigstore-go/pkg/fulcio/certificate"
)

// An Identity is a signer, as Sigstore's authority wrote it into the certificate. Each field is at most 512 bytes of
// printable ASCII: spaces, percent signs and all other bytes are written as in a URL.
type Identity struct {
	// Issuer is the OIDC provider that vouched for the signer, such as https://token.actions.githubusercontent.com.
	Issuer string
	// Repository is the source's address, such as https://github.com/owner/name.
	Repository string
	// RepositoryID outlasts a renaming, and changes when a freed name is taken. Old certificates lack it.
	RepositoryID string
	// Workflow is the path in the repository of the file that started the build, or its address if it lies elsewhere.
	Workflow string
	// Account names a signer that has no repository, such as a service account by its e-mail address.
	Account string
}

const maxIdentityField = 512

func identityOf(leaf *x509.Certificate) (Identity, error) {
	unreadable := errors.New("the signer's certificate names no identity that can be recorded")
	c, err := certificate.SummarizeCertificate(leaf)
	if err != nil || c.Issuer == "" {
		return Identity{}, unreadable
	}
	id := Identity{Issuer: c.Issuer, Repository: c.SourceRepositoryURI, RepositoryID: c.SourceRepositoryIdentifier}
	if id.Repository == "" && c.GithubWorkflowRepository != "" { // the only form until 2023
		id.Repository = "https://github.com/" + c.GithubWorkflowRepository
	}
	if id.Repository == "" {
		id.Account = c.SubjectAlternativeName
	} else {
		// The certificate's own name is that of the workflow that signed, which may be a reusable one that anyone can call.
		address := cmp.Or(c.BuildConfigURI, c.SubjectAlternativeName)
		file := withoutRef(address, cmp.Or(c.SourceRepositoryRef, c.GithubWorkflowRef))
		id.Workflow = strings.TrimLeft(strings.TrimPrefix(file, id.Repository+"/"), "/") // GitLab puts two slashes
	}
	for _, field := range []*string{&id.Issuer, &id.Repository, &id.RepositoryID, &id.Workflow, &id.Account} {
		*field = printable(*field)
		if len(*field) > maxIdentityField {
			return Identity{}, unreadable
		}
	}
	return id, nil
}

// withoutRef cuts the "@REF" off a workflow's address. Both a file's name and a ref may hold an "@", so where the ref
// is not the source's, it cuts as little as it can: one file must not pass for another.
func withoutRef(address, sourceRef string) string {
	if file, ok := strings.CutSuffix(address, "@"+sourceRef); ok {
		return file
	}
	for _, mark := range []string{"@refs/", "@"} {
		if i := strings.LastIndex(address, mark); i >= 0 {
			return address[:i]
		}
	}
	return address
}

func printable(text string) string {
	var out []byte
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '%' {
			out = fmt.Appendf(out, "%%%02X", c)
		} else {
			out = append(out, c)
		}
	}
	return string(out)
}
