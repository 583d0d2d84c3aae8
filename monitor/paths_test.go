package monitor

import (
	"testing"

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
