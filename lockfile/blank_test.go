package lockfile

import "testing"

func TestOnlyALostSchemaIsBlank(t *testing.T) {
	const dialect = `"$schema":"http://json-schema.org/draft-07/schema#"`
	for _, c := range []struct {
		name, schema string
		want         int
	}{
		{"t", dialect, 1},
		{"t", "", 0},
		{"t", dialect + `,"type":"object"`, 0},
		{"t", `"type":"object"`, 0},
		{"t", `"type":"object"},"inputschema":null,"InputSchema":{` + dialect, 0},
		{"other:/a", dialect, 0},
	} {
		definition := `{"name":"` + c.name + `","inputSchema":{` + c.schema + `}}`
		d := Definitions{Items: []Item{{Kind: Tool, Name: c.name, JSON: []byte(definition)}}}
		if got := d.OpenForBlankSchemas(); len(got) != c.want {
			t.Errorf("%s gave %q", definition, got)
		}
	}
}
