package sandbox

import (
	"encoding/pem"
	"unsafe"

	"golang.org/x/sys/windows"
)

// systemRoots returns the CAs that this machine trusts, as PEM.
func systemRoots() (roots []byte) {
	store, err := windows.CertOpenSystemStore(0, windows.StringToUTF16Ptr("ROOT"))
	if err != nil {
		return nil
	}
	defer func() { _ = windows.CertCloseStore(store, 0) }()
	for cert := (*windows.CertContext)(nil); ; {
		cert, _ = windows.CertEnumCertificatesInStore(store, cert)
		if cert == nil {
			return roots
		}
		block := &pem.Block{Type: "CERTIFICATE", Bytes: unsafe.Slice(cert.EncodedCert, cert.Length)}
		roots = append(roots, pem.EncodeToMemory(block)...)
	}
}
