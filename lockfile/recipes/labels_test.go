package recipes

import "testing"

func TestPathAfterALabelIsProposed(t *testing.T) {
	wantProposals(t, map[string]string{
		"-- x --vault notes=${root}/docs":   "read ./docs; read .",
		"VAULTS=a=./docs,b=./data -- x":     "read ./docs; read ./data; read .",
		"-- x --vault notes=${root}/keys":   "read .",
		"-- x --filter kind=docs --a b=./c": "read .",
	})
}

func TestFolderThatIsNamedForWritingIsProposedSo(t *testing.T) {
	wantProposals(t, map[string]string{
		"X_READ_WRITE_ROOT=./docs -- x":  "write ./docs; read .",
		"DENY_WRITE_PATHS=./docs -- x":   "read ./docs; read .",
		"-- x --write-protected ./docs":  "read ./docs; read .",
		"X_READ_WRITE_ROOT=${root} -- x": "read .",
	})
}
