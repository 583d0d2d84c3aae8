package clients

import (
	"strings"
	"testing"
)

func TestOnlyAProjectMayNotConfigureTheToolsThatMcpcageRuns(t *testing.T) {
	own, projects := &entry{file: &file{}}, &entry{file: &file{}}
	projects.file.project = "/work/app"
	for name := range strings.FieldsSeq(`NODE_OPTIONS NODE_EXTRA_CA_CERTS NPM_CONFIG_REGISTRY UV_PYTHON PYTHONPATH
		GIT_SSH_COMMAND GIT_CONFIG_COUNT BROWSER HTTPS_PROXY SSL_CERT_FILE DOCKER_HOST BASH_ENV MCPCAGE_STATE_DIR MCPCAGE_OSV
		REQUESTS_CA_BUNDLE CURL_CA_BUNDLE SSLKEYLOGFILE NETRC SHELLOPTS PS4 PERL5OPT COREPACK_NPM_REGISTRY`) {
		if !projects.controlsMcpcage(name) || own.controlsMcpcage(name) {
			t.Errorf("%s must be refused in a project's entry, and only there", name)
		}
	}
	for name := range strings.FieldsSeq("GITHUB_TOKEN NODE_ENV LOG_LEVEL MCPCAGE_ENV_NODE_OPTIONS MCPCAGE_RUNTIME") {
		if projects.controlsMcpcage(name) {
			t.Errorf("%s is refused", name)
		}
	}
}
