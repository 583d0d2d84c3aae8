package host

import (
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
)

// TemplatesOverlap reports whether a URI may fit both, going by what stands before their first variables.
func TemplatesOverlap(a, b string) bool {
	a, _, _ = strings.Cut(a, "{")
	b, _, _ = strings.Cut(b, "{")
	return strings.HasPrefix(a, b) || strings.HasPrefix(b, a)
}

// HasResource reports whether the definitions list a URI, or have a template that it fits.
func HasResource(defs *lockfile.Definitions, uri string) bool {
	_, listed := defs.Find(lockfile.Resource, uri)
	return listed || slices.ContainsFunc(defs.List(lockfile.Template), func(t lockfile.Item) bool { return monitor.FitsTemplate(t.Name, uri) })
}

// Collision returns an item of a that a client couldn't tell from one of b's on one endpoint, or nil.
func Collision(a, b *lockfile.Entry) *lockfile.Item {
	byURI := a.Server.Prefix == "" && b.Server.Prefix == ""
	for i, item := range a.Definitions.Items {
		var collides bool
		switch item.Kind {
		case lockfile.Resource:
			collides = byURI && HasResource(b.Definitions, item.Name)
		case lockfile.Template:
			collides = byURI && slices.ContainsFunc(b.Definitions.Items, func(other lockfile.Item) bool {
				return other.Kind == lockfile.Template && TemplatesOverlap(item.Name, other.Name) || other.Kind == lockfile.Resource && monitor.FitsTemplate(item.Name, other.Name)
			})
		default:
			name, fits := strings.CutPrefix(a.Server.Prefix+item.Name, b.Server.Prefix)
			_, has := b.Definitions.Find(item.Kind, name)
			collides = fits && has && (item.Kind != lockfile.Tool || a.Server.Exposes(item.Name) && b.Server.Exposes(name))
		}
		if collides {
			return &a.Definitions.Items[i]
		}
	}
	return nil
}
