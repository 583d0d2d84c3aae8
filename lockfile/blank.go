package lockfile

import (
	"encoding/json"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

var plainToolName = lazyregexp.New(`^\w[\w.-]{0,127}$`)

// OpenForBlankSchemas returns an entry of open for each tool whose input schema was lost in a conversion, as
// zod-to-json-schema loses those of zod 4. Such a schema names its dialect and has not even a type, which that of a
// tool with no arguments has.
func (d *Definitions) OpenForBlankSchemas() (entries []string) {
	for _, tool := range d.List(Tool) {
		var definition map[string]json.RawMessage // a struct would also take a member in another letter case
		var schema map[string]any
		_ = json.Unmarshal(tool.JSON, &definition)
		_ = json.Unmarshal(definition["inputSchema"], &schema) // a schema that is no object is not blank
		if len(schema) == 1 && schema["$schema"] != nil && plainToolName().MatchString(tool.Name) {
			entries = append(entries, tool.Name+":/*")
		}
	}
	return entries
}
