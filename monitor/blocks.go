package monitor

import (
	"bytes"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor/mcp"
)

const (
	maxBlocks = 64 // of one call
	maxNotes  = 8
	// This much of each end of a call's arguments is kept, to tell what the call has named.
	excerptSize = 2 << 10
)

// Blocked says that the server was refused something, or lacks it. Any of its open calls may have been the cause, so
// each of their answers may get a note.
type Blocked struct {
	// Key tells blocks apart. A later event with the same Key replaces this one.
	Key string
	// Explain returns the note for one call. It is nil for a block that no longer holds.
	// It runs during [Monitor.Step], as the methods of [Ops] do.
	Explain func(BlockedCall) Note
	// Scope says which calls the block concerns if none is open.
	Scope Scope
	// Expendable says that the block is likely to get no note, and so must leave room for others.
	Expendable bool
	// Waits says that the server is waiting, and would go on if it got a grant now.
	Waits bool
}

func (Blocked) event() {}

// A Scope is the calls that a block concerns, if it happened outside any call.
type Scope int

// The scopes.
const (
	NoCall Scope = iota
	NextCall
	LaterCalls // of the same process
	// AllCalls is LaterCalls for a block that also outlasts the calls which are open.
	AllCalls
)

// A BlockedCall is a call as a block is explained for it.
type BlockedCall struct {
	// Arguments is JSON, without its middle if it is long. For a resource it is the URI, as a string.
	Arguments []byte
	Failed    bool
	// Later says that the block happened before the call.
	Later bool
	// Content is the JSON of a tool's content, if that is what the note would be added to. The server wrote it.
	Content []byte
	// Result is the whole result of a tool, a prompt or a resource, on the same terms.
	Result mcp.Object
	// Refused is the last feature that the server asked for during the call and that mcp.lock doesn't allow, or "".
	Refused lockfile.Feature
}

// A Note is added to a call's answer. The zero value adds nothing.
type Note struct {
	// Text is shown to the client. It must hold none of the server's text, unless Rank is Quotation.
	Text string
	Rank Rank
	// Subject is what would be granted. Of the notes with one subject, only the latest is given.
	Subject string
	// Offer, if not nil, gives that grant if the user says yes.
	Offer *GrantQuestion
	// Fix, if not nil, says how to lift the block. An answer ends with one piece of advice for all its notes.
	Fix *Fix
}

// A Fix is a note's share in the advice of an answer.
type Fix struct {
	// Command lifts the block. It is "" if the note may not name what was blocked.
	Command string
	// Needed says that the call may go wrong again without this fix, so that no note of a higher rank may hide it.
	Needed bool
	// Advise words the advice to run all of the commands, or if there are none, to let a person look at the blocks.
	Advise func(commands []string) string
	// Refer, if not nil, is called when a person is sent to look, and Command is therefore left out.
	Refer func()
}

// A Rank says how much a note tells. An answer gets only the notes of its highest rank, those with a needed
// fix, and quotations.
type Rank int

// The ranks.
const (
	Vague Rank = iota
	Likely
	Exact
	// Quotation is for a note with the server's text. It goes only in the server's own answer, never in a refusal.
	Quotation
)

// A block is a [Blocked] as a call has it.
type block struct {
	Blocked
	earlier bool
}

// withBlock leaves its argument as it is, since calls share lists.
func withBlock(blocks []block, b block) []block {
	blocks = slices.DeleteFunc(slices.Clone(blocks), func(old block) bool { return old.Key == b.Key })
	if i := slices.IndexFunc(blocks, func(old block) bool { return old.Expendable }); i >= 0 && len(blocks) == maxBlocks {
		blocks = slices.Delete(blocks, i, i+1)
	}
	if b.Explain != nil && len(blocks) < maxBlocks {
		blocks = append(blocks, b)
	}
	return blocks
}

func (m *Monitor) noteBlock(ev Blocked) {
	outlasts := ev.Scope == AllCalls || ev.Scope != NoCall && !m.HasForwardedCalls()
	if outlasts || ev.Explain == nil && len(m.blocks) > 0 {
		m.blocks = withBlock(m.blocks, block{ev, true})
	}
	for _, c := range m.calls.byServerID {
		c.blocks = withBlock(c.blocks, block{ev, false})
		if ev.Waits && !c.modern { // a modern client can be asked only in place of the answer
			m.offer(c, ev.Explain(BlockedCall{Arguments: c.excerpt}))
		}
	}
}

// noteRefused tells the open calls of a request that the server may not send. Any of them may have needed it.
func (m *Monitor) noteRefused(method string) {
	if feature, isKnown := inputFeatures[method]; isKnown {
		for _, c := range m.calls.byServerID {
			c.refused = feature
		}
	}
}

// watchBlocks readies a call that is about to be forwarded.
func (m *Monitor) watchBlocks(c *call) {
	if c.forwarded || m.remote() {
		return
	}
	switch size := len(c.arguments); {
	case c.kind == lockfile.Resource:
		c.excerpt = mcp.Quote(c.name[:min(len(c.name), excerptSize)])
	case size > 2*excerptSize:
		c.excerpt = slices.Concat(c.arguments[:excerptSize], []byte{0}, c.arguments[size-excerptSize:])
	default:
		c.excerpt = bytes.Clone(c.arguments)
	}
	c.blocks = m.blocks
	if c.method == "resources/list" || c.method == "completion/complete" {
		return // their results have no place for a note, so it is kept for the next call
	}
	if isForOne := func(b block) bool { return b.Scope == NextCall }; slices.ContainsFunc(m.blocks, isForOne) {
		m.blocks = slices.DeleteFunc(slices.Clone(m.blocks), isForOne)
	}
}

// notes explains a call's blocks, the latest first.
func (c *call) notes(failed bool, result mcp.Object) (notes []Note) {
	best, content := Vague, result.Get("content")
	for _, b := range slices.Backward(c.blocks) {
		note := b.Explain(BlockedCall{
			Arguments: c.excerpt, Failed: failed, Later: b.earlier, Content: content, Result: result, Refused: c.refused,
		})
		repeats := func(old Note) bool { return old.Text == note.Text || note.Subject != "" && old.Subject == note.Subject }
		if note.Text == "" || slices.ContainsFunc(notes, repeats) {
			continue
		}
		notes = append(notes, note)
		if note.Rank != Quotation {
			best = max(best, note.Rank)
		}
	}
	for i, note := range notes {
		if note.Rank < best && note.Fix != nil && note.Fix.Needed { // a person decides on that, apart from the rest
			notes[i] = Note{Text: note.Text, Rank: best, Fix: &Fix{Advise: note.Fix.Advise, Refer: note.Fix.Refer}}
		}
	}
	notes = slices.DeleteFunc(notes, func(note Note) bool { return note.Rank < best })
	return notes[:min(len(notes), maxNotes)]
}

// advice returns what to add to the server's own answer, or "".
func (c *call) advice(failed bool, result mcp.Object) string {
	return joinNotes(c.notes(failed, result), "\nmcpcage: ")
}

// ownAdvice returns what to add to the monitor's refusal, or "".
func (c *call) ownAdvice() string {
	return joinNotes(slices.DeleteFunc(c.notes(true, nil), func(note Note) bool { return note.Rank == Quotation }), " ")
}

// joinNotes puts the advice after the last note that has a fix.
func joinNotes(notes []Note, separator string) string {
	var texts, commands []string
	var fixes []*Fix
	last := 0
	for i, note := range notes {
		texts = append(texts, note.Text)
		if note.Fix != nil {
			fixes, commands, last = append(fixes, note.Fix), lockfile.AddOnce(commands, note.Fix.Command), i
		}
	}
	if slices.ContainsFunc(fixes, func(fix *Fix) bool { return fix.Command == "" }) {
		commands = nil
		for _, fix := range slices.Backward(fixes) {
			if fix.Refer != nil {
				fix.Refer()
			}
		}
	}
	if fixes != nil {
		texts[last] += fixes[0].Advise(commands)
	}
	return strings.Join(texts, separator)
}

// withAdvice adds the notes to a result. Some clients give the model only the structured content, where there
// is any, so that gets them too if its schema leaves room.
func (m *Monitor) withAdvice(c *call, result mcp.Object, failed bool) mcp.Object {
	const member = "mcpcage"
	advice := c.advice(failed, result)
	if note := m.takeResourcesNote(c); advice == "" {
		advice = note
	} else if note != "" {
		advice += "\nmcpcage: " + note
	}
	if advice == "" {
		return result
	}
	item := textContent("mcpcage: " + advice).Elements()[0]
	switch c.method {
	case "tools/call":
	case "prompts/get":
		item = mcp.Object{}.With("role", mcp.Quote("user")).With("content", item).Value()
	case "resources/read":
		item = item.Members().Without("type").With("uri", mcp.Quote(c.name)).With("mimeType", mcp.Quote("text/plain")).Value()
	default:
		return result
	}
	list := requiredList[c.method]
	result = result.Without(list).With(list, mcp.Array(append(result.Get(list).Elements(), item)...))
	if structured := result.Get("structuredContent"); structured.Kind() == '{' && m.outputTakes(c.name, member) {
		members := structured.Members()
		if members.Get(member) == nil {
			result = result.Without("structuredContent").
				With("structuredContent", members.With(member, mcp.Quote(advice)).Value())
		}
	}
	return result
}

// openKeywords can't make an object invalid for having one more member.
var openKeywords = []string{
	"$schema", "$id", "$defs", "definitions", "type", "title", "description", "properties", "required",
}

// outputTakes reports whether a tool's output stays valid with another member of this name.
func (m *Monitor) outputTakes(tool, name string) bool {
	tools := m.entry.Definitions.List(lockfile.Tool)
	i := slices.IndexFunc(tools, func(item lockfile.Item) bool { return item.Name == tool })
	if i < 0 {
		return false
	}
	schema := mcp.Value(tools[i].JSON).Members().Get("outputSchema").Members()
	restricts := func(keyword mcp.Member) bool {
		isOpen := keyword.Name == "additionalProperties" && slices.Contains([]string{"true", "{}"}, string(keyword.Value))
		return !isOpen && !slices.Contains(openKeywords, keyword.Name) && !strings.HasPrefix(keyword.Name, "x-")
	}
	return !slices.ContainsFunc(schema, restricts) && schema.Get("properties").Members().Get(name) == nil
}
