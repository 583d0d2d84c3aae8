package render

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile"
)

func TestRecordIsShownOnlyForItsVersion(t *testing.T) {
	record := lockfile.Publisher{Repository: "https://forge.example/acme/notes", Workflow: "ci.yml", Version: "1.0.0"}
	const named = "https://forge.example/acme/notes (ci.yml)"
	for _, c := range []struct {
		isCurrent                 bool
		version, from, text, json string
	}{
		{false, "1.0.0", "", "not checked for these files; others of 1.0.0 came from " + named, `"earlier_publisher": {`},
		{true, "1.0.0", "", "publisher: " + named, `"publisher": {`},
		{false, "2.0.0", "", "publisher: not checked for 2.0.0; 1.0.0 came from " + named, `"earlier_publisher": {`},
		{true, "1.0.0", "oci.example/a", "not checked; the pulled artifact says " + named, `"publisher_not_checked"`},
	} {
		r := Report{Servers: []Server{{
			Name: "notes", Status: Locked, Package: "notes", Version: c.version, Config: lockfile.Server{From: c.from},
			Definitions: &lockfile.Definitions{}, Provenance: Provenance{Record: record, IsCurrent: c.isCurrent},
		}}}
		if text, json := r.Text(Style{}), r.JSON(); !strings.Contains(text, c.text+"\n") || !strings.Contains(json, c.json) {
			t.Errorf("want %q and %q in\n%s%s", c.text, c.json, text, json)
		}
	}
}

func TestPublishersNotCheckedShareALine(t *testing.T) {
	server := func(name, reason string) Server {
		return Server{Name: name, Package: name, Provenance: Provenance{NotChecked: reason}}
	}
	r := Report{Servers: []Server{server("a", "none"), server("b", "none"), {Name: "local"}}}
	if text := r.Text(Style{}); strings.Count(text, "not checked") != 1 ||
		!strings.Contains(text, "publisher not checked: none\n") {
		t.Errorf("got\n%s", text)
	}
	r.Servers = append(r.Servers, server("c", ""))
	if text := r.Text(Style{}); !strings.Contains(text, "publisher of a, b not checked: none\n") {
		t.Errorf("got\n%s", text)
	}
}
