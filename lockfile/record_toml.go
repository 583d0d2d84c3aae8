package lockfile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/internal/jsontree"
	"github.com/mcpcage/mcpcage/lockfile/tomledit"
)

// encode writes the record's tables. The code comes first, so that it
// survives when the file is cut short.
func (r *record) encode(name string) string {
	var b strings.Builder
	put := func(key, value string) { b.WriteString(key + " = " + value + "\n") }
	putJSON := func(key string, n *jsontree.Node) {
		if n != nil {
			put(key, "'''\n"+n.Review()+"'''")
		}
	}

	header := "locked." + tomledit.Key(name)
	b.WriteString("[" + header + "]\n")
	put("protocol", tomledit.String(r.protocol))
	put("digest", tomledit.String(r.storedDigest))
	if r.url != "" {
		put("url", tomledit.String(r.url))
	} else {
		put("command", tomledit.Strings(r.command))
	}
	if r.image != "" {
		put("image", tomledit.String(r.image))
		put("image_digest", tomledit.String(r.imageDigest))
	}
	put("code_digest", tomledit.String(r.storedCodeDigest))
	b.WriteString(r.publisher.encode())
	if len(r.packages) > 0 {
		b.WriteString("packages = [\n")
		for i := range r.packages {
			b.WriteString("  " + inlineTOML(r.packages[i].tree()) + ",\n")
		}
		b.WriteString("]\n")
	}
	if r.resources != ResourcesLocked {
		put("resources_mode", tomledit.String(string(r.resources)))
	}
	if len(r.allow) > 0 {
		put("allow", tomledit.Strings(r.allow))
	}
	if r.rootDigest != "" {
		put("root_digest", tomledit.String(r.rootDigest))
	}
	putJSON("server_info", r.serverInfo)
	putJSON("capabilities", r.capabilities)
	if r.instructions != "" {
		put("instructions", tomledit.Prose(r.instructions))
	}

	for _, item := range r.items {
		fmt.Fprintf(&b, "\n[%s.%s.%s]\n", header, item.layout.table, tomledit.Key(item.name))
		put("digest", tomledit.String(item.storedDigest))
		written := []string{item.layout.identity}
		for _, f := range item.layout.fields {
			switch v := item.tree.Get(f.member); {
			case v == nil || f.form != formJSON && v.Kind != jsontree.String:
				continue
			case f.form == formJSON:
				putJSON(f.key, v)
			case f.form == formProse:
				put(f.key, tomledit.Prose(v.Text))
			default:
				put(f.key, tomledit.String(v.Text))
			}
			written = append(written, f.member)
		}
		other := &jsontree.Node{Kind: jsontree.Object}
		for i, key := range item.tree.Keys {
			if !slices.Contains(written, key) {
				other.Add(key, item.tree.Values[i])
			}
		}
		if len(other.Keys) > 0 {
			putJSON("other", other)
		}
	}
	return b.String()
}

// decodeRecord reads as much as it can, and leaves any flaw in t.
func decodeRecord(t *table) *record {
	r := &record{
		protocol:         t.text("protocol"),
		storedDigest:     t.text("digest"),
		command:          t.list("command"),
		url:              t.text("url"),
		allow:            t.list("allow"),
		image:            t.text("image"),
		imageDigest:      t.text("image_digest"),
		storedCodeDigest: t.text("code_digest"),
		publisher:        decodePublisher(t.table("publisher")),
		resources:        cmp.Or(ResourceMode(t.text("resources_mode")), ResourcesLocked),
		rootDigest:       t.text("root_digest"),
		serverInfo:       t.json("server_info"),
		capabilities:     t.json("capabilities"),
		instructions:     t.text("instructions"),
	}
	for _, p := range t.tables("packages") {
		r.packages = append(r.packages, decodePackage(p))
	}
	for i := range layouts {
		items := t.table(layouts[i].table)
		for _, name := range items.keys() {
			r.items = append(r.items, decodeItem(items.table(name), &layouts[i], name))
		}
	}
	t.close()
	return r
}

func decodeItem(t *table, l *layout, name string) recordItem {
	item := recordItem{l, name, &jsontree.Node{Kind: jsontree.Object}, t.text("digest")}
	item.tree.Add(l.identity, jsontree.Text(name))
	for _, f := range l.fields {
		if f.form == formJSON {
			item.tree.Add(f.member, t.json(f.key))
		} else if text := t.text(f.key); t.has(f.key) {
			item.tree.Add(f.member, jsontree.Text(text))
		}
	}
	if other := t.json("other"); other != nil {
		own := slices.Clone(item.tree.Keys)
		if other.Kind != jsontree.Object {
			t.mistyped("other", "a JSON object")
		}
		for i, key := range other.Keys {
			if slices.ContainsFunc(own, func(k string) bool { return strings.EqualFold(k, key) }) {
				t.fail("other", fmt.Sprintf("%s %q has the member %q twice", l.kind, name, key), "")
				continue
			}
			item.tree.Add(key, other.Values[i])
		}
	}
	t.close()
	return item
}

func (t *table) json(key string) *jsontree.Node {
	text := t.text(key)
	if !t.has(key) {
		return nil
	}
	n, err := jsontree.Parse([]byte(text))
	if err != nil {
		t.fail(key, fmt.Sprintf("%s is invalid JSON: %v", key, err), "")
	}
	return n
}
