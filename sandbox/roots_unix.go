//go:build unix

package sandbox

import "os"

// systemRoots returns the CAs that this machine trusts, as PEM.
func systemRoots() []byte {
	for _, path := range []string{
		"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
		"/etc/ssl/cert.pem",
	} {
		if roots, _ := os.ReadFile(path); len(roots) > 0 {
			return roots
		}
	}
	return nil
}
