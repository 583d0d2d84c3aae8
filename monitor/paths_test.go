package monitor

import (
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

func TestOnlyArgumentsThatNamePathsAreRespelled(t *testing.T) {
	const kept = `"content":"C:\\a","file_text":"C:\\a","source":"C:\\a\nmore","dir":"C:\\a;D:\\b","root":7`
	given := `{"path":"C:\\a b","filePaths":["d:/x","y\\z"],"jobs":[{"uri":"file:///C:/a"}],` + kept + `}`
	want := `{"path":"/mnt/c/a b","filePaths":["/mnt/d/x","y\\z"],"jobs":[{"uri":"file:///mnt/c/a"}],` + kept + `}`
	if got := respellPaths("", mcp.Value(given), 4); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestSchemaSeesThePathThatTheServerGets(t *testing.T) {
	if !cagepath.Differs {
		t.Skip("only Windows has paths that are translated")
	}
	const schema = `{"type":"object","properties":{"file":{"pattern":"^[^/]*$"},"dir":{"pattern":"^/"}}}`
	defs := &lockfile.Definitions{Protocol: "2025-11-25", Capabilities: []byte(`{"tools":{}}`),
		Items: []lockfile.Item{{Kind: lockfile.Tool, Name: "t", JSON: []byte(`{"name":"t","inputSchema":` + schema + `}`)}}}
	r := rig{t, New(&lockfile.Entry{Name: "s", Definitions: defs}, Config{}, &testOps{})}
	r.want(client(`"id":1,"method":"tools/call","params":{"name":"t","arguments":{"file":"C:\\a"}}`),
		"deny", "mcpcage refused this call")
	r.want(client(`"id":2,"method":"tools/call","params":{"name":"t","arguments":{"dir":"C:\\a"}}`), "StartServer")
}
