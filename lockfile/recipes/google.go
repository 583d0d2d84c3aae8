package recipes

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// Google's libraries get their tokens here, for a user and for a service account.
const googleTokens = "oauth2.googleapis.com"

var (
	// A client is made as in google.sheets("v4"), or as in g.sheets({version: "v4"}) once a bundler has renamed it.
	googleClient = lazyregexp.New(`google\.([a-zA-Z0-9]+)\(|\.([a-zA-Z0-9]+)\(\s*\{\s*version\s*:`)
	googleRoot   = lazyregexp.New(`rootUrl \|\|\s+'https://([a-z0-9-]+\.googleapis\.com)/`)
)

// googleHosts returns the host for tokens, and then those of the APIs that a package uses through Google's libraries.
// The library googleapis has hundreds, so only those count for which the package makes a client.
func googleHosts(modules, name string) (hosts []string) {
	all := func(string) bool { return true }
	var folders []string
	for _, library := range librariesOf(modules, name) {
		if strings.HasPrefix(library, "@googleapis/") {
			folders = append(folders, library)
		}
		if library != "googleapis" {
			continue
		}
		readCode(filepath.Join(modules, name), all, func(code []byte) {
			for _, found := range googleClient().FindAllSubmatch(code, -1) {
				folders = lockfile.AddOnce(folders, "googleapis/build/src/apis/"+string(found[1])+string(found[2]))
			}
		})
	}
	for _, folder := range folders {
		readCode(filepath.Join(modules, folder), all, func(code []byte) {
			if found := googleRoot().FindSubmatch(code); found != nil {
				hosts = lockfile.AddOnce(hosts, googleTokens, string(found[1]))
			}
		})
	}
	return slices.DeleteFunc(hosts, IsTelemetry)
}
