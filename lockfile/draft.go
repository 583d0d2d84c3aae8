package lockfile

import (
	"fmt"
	"strings"
)

// A Capture is what was seen of a server that was started with Command and Image.
type Capture struct {
	Command     []string
	Packages    []Package
	Publisher   Publisher
	Definitions *Definitions
	Image       string // see Server.PinnedImage
	ImageDigest string
	URL         string
}

// A Draft is a lockfile being changed. Its File shows the lockfile as it was opened, after repairing.
type Draft struct {
	*File
	// Damaged lists the servers whose captured section was conflicted or didn't
	// parse, and could be saved only in part. They need capturing again.
	Damaged []string

	edited   *File             // the settings section as it now stands
	captured map[string][]byte // each server's tables
}

// OpenDraft reads the lockfile at path for changing; see [Update] for writing it.
// A missing or empty file is a lockfile with no servers. A damaged captured section is
// repaired as far as it can be. A settings section that can't be read is an error.
func OpenDraft(path string) (*Draft, error) { return newDraft(readSource(path)) }

// ParseDraft is like OpenDraft for another version of the lockfile at path.
func ParseDraft(path, text string) (*Draft, error) {
	return newDraft(sourceFrom(path, func(string) (string, error) { return text, nil }))
}

func newDraft(src source, err error) (*Draft, error) {
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(src.text) == "" {
		src.text = fmt.Sprintf("version = %d\n", formatVersion)
	}
	d := &Draft{}
	if values, parseErr := src.decode(); parseErr == nil {
		d.File, err = newFile(src, values, allowStrays)
	} else {
		d.File, d.Damaged, err = repair(src)
	}
	if err != nil {
		return nil, err
	}
	settings, captured := splitSections(d.Text())
	d.captured = captured
	d.edited, err = src.with(settings).parse(allowStrays)
	return d, err
}

// Previous returns what is left of a server's last capture. Its code is
// set only if it matches its digest. Definitions is set if
// there are any, is unchecked, and serves only to show what changed.
func (d *Draft) Previous(name string) Capture {
	r := d.previous(name)
	var c Capture
	if r.codeDigest() == r.storedCodeDigest {
		c = Capture{
			Command: r.command, Packages: r.packages, Publisher: r.publisher,
			Image: r.image, ImageDigest: r.imageDigest, URL: r.url,
		}
	}
	if r.capabilities != nil || len(r.items) > 0 {
		s, _ := d.Server(name)
		c.Definitions = r.definitions(capturedPlaces(d.Root()).seenBy(s))
	}
	return c
}

// previous finds a server's record also under the name that it had before it was renamed.
func (d *Draft) previous(name string) *record {
	if server, ok := d.servers[name]; ok && d.locked()[name] == nil {
		for _, orphan := range d.Orphans() {
			if r, _ := d.record(orphan); r.isFor(server) {
				return r
			}
		}
	}
	r, _ := d.record(name)
	return r
}

// Store stores a server with the pins, publisher and definitions of c. In the
// settings section only the keys that differ change. After an error the draft is as it was.
func (d *Draft) Store(name string, s Server, c Capture) error {
	if (s.PinnedImage() == "") != (c.ImageDigest == "") {
		return fmt.Errorf("%q needs an image and its digest, or neither", name)
	}
	edited, err := d.editTable(tableAt{"servers", name}, s)
	if err != nil {
		return err
	}
	if flaw := s.checkLabels(name, c.Definitions); flaw != nil {
		if edited.Text() == d.edited.Text() {
			return d.src.locate(flaw)
		}
		return d.src.errorAt(0, flaw.problem, flaw.hint)
	}
	r, err := newRecord(s, c, capturedPlaces(d.Root()).seenBy(s), d.previous(name))
	if err != nil {
		return err
	}
	// Write nothing that wouldn't load.
	text := r.encode(name)
	if !salvage(name, text).intact {
		return fmt.Errorf("the definitions of %q can't be stored without loss", name)
	}
	d.edited, d.captured[name] = edited, []byte(text)
	return nil
}

// CheckServer reports why [Draft.Store] would refuse s, before the work of capturing it.
func (d *Draft) CheckServer(name string, s Server) error {
	_, err := d.editTable(tableAt{"servers", name}, s)
	return err
}

// Result returns the lockfile as [Update] will write it.
func (d *Draft) Result() (*File, error) { return d.src.with(d.text()).parse(refuseStrays) }

// text joins the sections. What was captured for a server that is gone is dropped.
func (d *Draft) text() string {
	var b strings.Builder
	b.WriteString(d.edited.Text() + "\n" + divider + "\n")
	for _, name := range d.edited.Names() {
		if part := d.captured[name]; part != nil {
			b.WriteString("\n" + string(part))
		}
	}
	return b.String()
}
