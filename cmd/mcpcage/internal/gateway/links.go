package gateway

import (
	"bytes"
	"regexp"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
)

// linkPlace matches the pointers at which a result names a resource.
var linkPlace = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^/result/(contents/\d+|(content/\d+|messages/\d+/content)(/resource)?)/uri$`)
})

// A linker gives the URIs in a prefixed server's result that prefix too, where they would otherwise lead to another server.
type linker struct {
	*gateway
	from member
	to   sink
}

func (l linker) send(a monitor.ToClient) {
	if a.Last && a.Code == 0 && bytes.Contains(a.Line, []byte(`"uri"`)) {
		a.Line = l.relink(a.Line)
	}
	l.to.send(a)
}

func (l linker) relink(line []byte) []byte {
	const maxDepth, maxLinks = 6, 10_000
	var out []byte
	copied, links := 0, 0
	for dec := jsontext.NewDecoder(bytes.NewBuffer(line), jsontext.AllowInvalidUTF8(true)); links < maxLinks; {
		key, err := dec.ReadToken()
		if err != nil {
			break
		}
		within, count := dec.StackIndex(dec.StackDepth())
		if key.Kind() != '"' || within != '{' || count%2 == 0 || dec.StackDepth() > maxDepth || key.String() != "uri" || !linkPlace().MatchString(string(dec.StackPointer())) {
			continue
		}
		spelled, _ := dec.ReadValue() // a monitor has checked it
		uri, end := text(spelled), int(dec.InputOffset())
		if links++; l.leadsAway(uri) {
			out, copied = append(append(out, line[copied:end-len(spelled)]...), quote(l.from.Entry().Server.URIPrefix()+uri)...), end
		}
	}
	if out == nil {
		return line
	}
	return append(out, line[copied:]...)
}

// leadsAway leaves alone a URI that the server doesn't have, such as a web page's.
func (l linker) leadsAway(uri string) bool {
	owners := l.owners(lockfile.Resource, uri)
	return len(owners) > 0 && (len(owners) > 1 || owners[0] != l.from) && (isLive(l.from) || host.HasResource(l.from.Entry().Definitions, uri))
}
