package grant

import "os"

// canEnter reports whether a caged server can look inside dir. Docker Desktop opens it with the user's rights.
func canEnter(dir string) bool {
	f, err := os.Open(dir)
	return err == nil && f.Close() == nil
}
