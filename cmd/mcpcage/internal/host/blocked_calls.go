package host

import (
	"bytes"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/recipes"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/install"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

// A blockWatch tells the log and the calls what one process lacks.
type blockWatch struct {
	*serving
	lacks *lackLog
	// judge decides all that a client is told.
	judge   func() *lack.Judge
	skipped func() []install.Skipped

	mu    sync.Mutex
	made  map[string]bool // in the cage's /tmp
	ports map[lack.Lack]*time.Timer
	told  sync.Map // the lacks that only one success is told of
	// searchesUp says that the server has listed /, as a bundler does that looks in every folder above a file.
	searchesUp  atomic.Bool
	logIdentity sync.Once
}

// judgeForClient lets a remote client learn nothing of what lies outside the grants.
func (s *serving) judgeForClient(judge *lack.Judge) *lack.Judge {
	if s.source.group.AskClient {
		return judge.Discreet()
	}
	return judge.Blind()
}

// watchBlocks returns what must be told of the blocks of a process that ends with ctx.
func (s *serving) watchBlocks(ctx context.Context) func(supervisor.Block) {
	w := &blockWatch{serving: s, lacks: newLackLog(s.Server), made: map[string]bool{}, ports: map[lack.Lack]*time.Timer{}}
	w.judge = sync.OnceValue(func() *lack.Judge { return s.judgeForClient(w.lacks.judge()) })
	w.skipped = sync.OnceValue(func() []install.Skipped { return s.Code().Skipped(ctx) })
	s.source.earlyHosts.Clear()
	s.source.hasAnswered.Store(false)
	if !s.config.Uncaged && ctx.Err() == nil {
		s.source.proxy.ReportBlock(monitor.Blocked{Key: "arguments", Explain: w.explainAnswer, Scope: monitor.LaterCalls})
		s.source.proxy.ReportBlock(monitor.Blocked{Key: "missed", Explain: w.explainMissedFile, Scope: monitor.LaterCalls})
		s.source.proxy.ReportBlock(monitor.Blocked{Key: "identity", Explain: w.explainIdentity, Scope: monitor.LaterCalls})
	}
	return func(b supervisor.Block) {
		switch {
		case ctx.Err() != nil:
		case b.Kind == supervisor.Browser:
			s.showAddress(b.Name)
		case b.Kind == supervisor.Lookup:
			w.noteLookup(b.Name)
		case b.Kind == supervisor.Unbuilt:
			w.noteUnbuilt(b.Name)
		default:
			w.note(b)
		}
	}
}

func (w *blockWatch) note(b supervisor.Block) {
	if b.Kind == supervisor.Private {
		w.noteMade(b.Name)
	}
	if b.Kind == supervisor.Listed && b.Name == "/" {
		w.searchesUp.Store(true)
	}
	judge := w.judge()
	l, ok := judge.Confirm(b)
	if b.Kind == supervisor.Private && !judge.IsMet(l) {
		w.noteSaved(b.Name)
	}
	if !ok && l.Path != "" && b.Kind != supervisor.Program && w.source.group.AskClient {
		w.reportAbsent(b)
	}
	if !ok || judge.IsMet(l) {
		return
	}
	if b.OnlyAsked {
		w.noteAsked(l)
		return
	}
	if l.IsPort() {
		w.notePort(l, b.Withdrawn)
		return
	}
	inCall := w.report(l)
	switch {
	case !w.source.group.AskClient:
		go func() { // the server could time a look at the host
			if l, ok := w.lacks.confirm(b); ok {
				w.log(l, inCall)
			}
		}()
	case !w.waitsForNote(l):
		w.log(l, inCall)
	}
}

// waitsForNote reports whether a lack is logged only if it gets a note.
func (w *blockWatch) waitsForNote(l lack.Lack) bool {
	return w.judge().IsRoutine(l) || l.Kind == supervisor.Listed && !w.judge().InProject(l)
}

// reportAbsent gives a call that chose a path the same note as if the host had that path.
func (w *blockWatch) reportAbsent(b supervisor.Block) {
	judge := w.judge().Guessing()
	l, ok := judge.Confirm(b)
	if !ok || judge.IsMet(l) {
		return
	}
	explain := func(call monitor.BlockedCall) monitor.Note {
		if !judge.MayHaveChosen(lack.FromJSON(call.Arguments), l) {
			return monitor.Note{}
		}
		return w.explainLack(l, call)
	}
	w.source.proxy.ReportBlock(monitor.Blocked{Key: fmt.Sprint(l), Explain: explain, Expendable: true})
}

// report gives the monitor a lack, and reports whether a call is open.
func (w *blockWatch) report(l lack.Lack) (inCall bool) {
	p, judge := w.source.proxy, w.judge()
	explain := func(call monitor.BlockedCall) monitor.Note { return w.explainLack(l, call) }
	ev := monitor.Blocked{Key: fmt.Sprint(l), Explain: explain, Expendable: judge.Weigh(l, true) == lack.Noise}
	// A server may look around once, and answer from that ever after.
	mayLast := !w.source.hasAnswered.Load() || judge.InProject(l) || l.Kind == supervisor.Program
	if l.Kind == supervisor.OwnCopy && judge.Weigh(l, false) == lack.Major {
		ev.Scope = monitor.AllCalls // the server may answer from memory, and stays on its copy until it gets a grant
		if judge.IsToldOnce(l) {
			ev.Explain = w.once(l, explain)
		}
		return p.ReportBlock(ev)
	}
	if !mayLast || judge.Weigh(l, false) != lack.Major {
		return p.ReportBlock(ev)
	}
	if judge.IsToldOnce(l) {
		if !judge.IsForOthers(l) { // or else only a failure is told
			p.ReportBlock(monitor.Blocked{Key: ev.Key + " once", Explain: explain, Scope: monitor.NextCall, Expendable: true})
		}
		ev.Explain = func(call monitor.BlockedCall) monitor.Note {
			if call.Later && !call.Failed {
				return monitor.Note{}
			}
			return explain(call)
		}
	}
	ev.Scope = monitor.LaterCalls
	return p.ReportBlock(ev)
}

// once gives a lack's note to every failure, but to only the first success.
func (w *blockWatch) once(
	l lack.Lack, explain func(monitor.BlockedCall) monitor.Note,
) func(monitor.BlockedCall) monitor.Note {
	return func(call monitor.BlockedCall) monitor.Note {
		if _, isTold := w.told.LoadOrStore(l, true); isTold && !call.Failed {
			return monitor.Note{}
		}
		return explain(call)
	}
}

// log tells a person, in the proxy's log and through doctor.
func (w *blockWatch) log(l lack.Lack, inCall bool) {
	log, judge := w.source.proxy.Log(), w.lacks.judge()
	if judge.Weigh(l, inCall) == lack.Noise {
		return
	}
	if kept, isNews := w.lacks.keep(l); isNews {
		deed, remedy := w.DescribeLack(judge, kept)
		if log.Admit(len(deed) + len(remedy)) {
			log.Printf("the server %s", deed)
			log.Hints(remedy)
		}
	}
}

func (w *blockWatch) noteMade(path string) {
	const maxMade = 1000
	w.mu.Lock()
	defer w.mu.Unlock()
	if strings.HasPrefix(path, "/tmp/") && len(w.made) < maxMade {
		w.made[path] = true
	}
}

// hasMade reports whether the server has made a path for itself, or a folder above that.
func (w *blockWatch) hasMade(path string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for path != filepath.Dir(path) && !w.made[path] {
		path = filepath.Dir(path)
	}
	return w.made[path]
}

// notePort tells every call while the port is open. A person hears of it with the first note, or once it is plain that
// the port is neither a test for a free one nor the cage's own.
func (w *blockWatch) notePort(l lack.Lack, isWithdrawn bool) {
	const settled = 5 * time.Second
	ev := monitor.Blocked{Key: fmt.Sprint(l), Scope: monitor.AllCalls}
	w.mu.Lock()
	if timer := w.ports[l]; timer != nil {
		timer.Stop()
		delete(w.ports, l)
	}
	if !isWithdrawn {
		w.ports[l] = time.AfterFunc(settled, func() { w.log(l, false) })
		ev.Explain = func(call monitor.BlockedCall) monitor.Note { return w.explainPort(l, call) }
		if l.Kind == supervisor.ListeningAtRandom { // no grant would end that note
			ev.Explain = w.once(l, ev.Explain)
		}
	}
	w.mu.Unlock()
	w.source.proxy.ReportBlock(ev)
}

// explainPort's note has the lowest rank, since it comes with every call and must hide no other.
func (w *blockWatch) explainPort(l lack.Lack, call monitor.BlockedCall) monitor.Note {
	w.log(l, true)
	recipe, _ := recipes.For(w.config)
	h, err := lockfile.ParseHost(lockfile.Localhost + ":" + l.Path)
	isNamed := err == nil && (recipe.Listen == l.Path || trustedText(w.Server, call).NamesHost(h))
	deed, fix := l.AnonymousDeed(), fixWith(w.Server, "")
	if l.Kind == supervisor.ListeningAtRandom {
		fix = nil
	} else if isNamed {
		deed, fix = l.Deed("port "+l.Path), fixWith(w.Server, w.Command("grant", "--listen "+l.Path))
	}
	const effect = ". That matters only if the user has to open a page of the server's, or to sign in through it"
	return monitor.Note{Text: happenedWith(w.Server, call, deed, effect) + tip(l), Fix: fix}
}

// showAddress gives a result the address only where the client's user is this machine's. It may be a sign-in page, and
// the open call may be someone else's.
func (s *serving) showAddress(argument string) {
	p := s.source.proxy
	if p.Log().Admit(len(argument)) {
		p.Log().Printf("%s", describeAddress(s.Server, argument))
	}
	note := monitor.Note{Rank: monitor.Quotation}
	note.Text = fmt.Sprintf("%q asked to open something in a browser, which mcpcage doesn't do. "+
		"The proxy's log has the address.", s.name)
	if address, isWeb := lack.WebAddress(s.Redact(argument)); isWeb && s.source.group.AskClient {
		note.Text = fmt.Sprintf("%q asked to open a page in a browser, which mcpcage doesn't do. Show the user this "+
			"address, which the server chose and mcpcage hasn't checked, and don't open it yourself: `%s`", s.name, address)
	}
	explain := func(monitor.BlockedCall) monitor.Note { return note }
	p.ReportBlock(monitor.Blocked{Key: "browser", Explain: explain, Scope: monitor.NextCall})
}

// trustedText returns all that a note may take a path or a host from.
func trustedText(s *Server, call monitor.BlockedCall) lack.Text {
	values := s.Variables().Redact(strings.Join(s.Variables().environment(), "\n")) // the client's entry has most
	return lack.FromJSON(call.Arguments).And(lack.FromEntry(s.Granted(), s.lock.Root())).And(lack.Text(values))
}

// happened starts a note. deed completes "the server".
func happened(s *Server, call monitor.BlockedCall, deed string) string {
	return happenedWith(s, call, deed, ", so this result may be wrong or incomplete")
}

// happenedWith is happened with another effect on a success.
func happenedWith(s *Server, call monitor.BlockedCall, deed, effect string) string {
	when := "During this call"
	if call.Later {
		when = "Before this call"
	}
	if call.Failed {
		effect = ". That may be why the call failed"
	}
	return fmt.Sprintf("%s, %q %s%s.", when, s.name, deed, effect)
}

// fixWith returns the fix that runs a command, as [Server.Command] spells it. With "", the fix is doctor's offers.
func fixWith(s *Server, command string) *monitor.Fix {
	return &monitor.Fix{Command: strings.Trim(command, "`"), Advise: func(commands []string) string {
		if len(commands) == 0 {
			return " Ask the user to run " + s.Command("doctor", "--fix") +
				" in a terminal, which has the details and offers what can be allowed. Don't try to get around that."
		}
		object := "it"
		if len(commands) > 1 {
			object = "all of that"
		}
		return " To allow " + object + ", ask the user to run `" + strings.Join(commands, " && ") +
			"` and then call again. Don't try to get around that."
	}}
}

// fixWithGrant makes sure that doctor, if the advice is to run that, offers the very grant that the note has.
func (w *blockWatch) fixWithGrant(l lack.Lack, g lack.Grant) *monitor.Fix {
	fix := fixWith(w.Server, w.Command("grant", g.Flag()))
	if g.Write && g.Path != l.Path && (l.Kind != supervisor.Missing || !w.judge().IsOwnSettings(g)) {
		l.Kind = supervisor.Unwritable
	}
	fix.Refer = func() {
		if store.Exists(g.Path) {
			w.lacks.keep(lack.Lack{Kind: l.Kind, Path: g.Path})
		}
	}
	return fix
}

const (
	noGrantSuggested = " That path is sensitive, so mcpcage suggests no grant."
	onlyVariables    = " That path is sensitive, so mcpcage suggests no grant of the file, only of single variables."
	standIn          = " Any text or diff of that file in this result is not about the real one, and a size may not be."
	allowedSince     = "The user has just allowed %q something that it lacked for this call. " +
		"Call again if this result is wrong or incomplete."
)

func tip(l lack.Lack) string {
	text := l.Tip()
	if text == "" {
		return ""
	}
	return " " + strings.ToUpper(text[:1]) + text[1:] + "."
}

// weigh returns the judge of a lack for one call, and its verdict. isNamed says that the call has the lack's path.
func (w *blockWatch) weigh(
	l lack.Lack, call monitor.BlockedCall,
) (judge *lack.Judge, weight lack.Weight, isNamed bool) {
	judge = w.judge()
	arguments := lack.FromJSON(call.Arguments)
	isOfFile := l.Kind != supervisor.Program && l.Kind != supervisor.OwnCopy && l.Kind != lack.NoBrowser
	if guessing := judge.Guessing(); isOfFile && guessing.MayHaveChosen(arguments, l) {
		judge = guessing
	}
	weight, isNamed = judge.Weigh(l, !call.Later), judge.Names(arguments, l)
	isRefusedWrite := l.Kind == supervisor.Unwritable || l.Kind == supervisor.Protected
	if weight == lack.Minor && isRefusedWrite && !call.Later && bytes.Contains(call.Content, []byte(l.Path)) {
		weight = lack.Major // many servers pass on an error as a success
	}
	if l.Kind == supervisor.Listed && !judge.InProject(l) && w.searchesUp.Load() {
		weight = lack.Noise
	} else if judge.IsCredentialProbe(l) {
		weight = min(weight, lack.Minor)
	}
	return judge, weight, isNamed
}

func (w *blockWatch) explainLack(l lack.Lack, call monitor.BlockedCall) monitor.Note {
	judge, weight, isNamed := w.weigh(l, call)
	if !isNamed && weight != lack.Major && (weight == lack.Noise || !call.Failed) {
		return monitor.Note{}
	}
	now := w.source.current()
	if now != w.serving && w.judgeForClient(now.Judge()).IsMet(l) {
		return monitor.Note{Text: fmt.Sprintf(allowedSince, w.name), Rank: monitor.Exact}
	}
	// The files name a sign-in's hosts, so only a person is shown those.
	if w.source.group.AskClient && w.isSignIn(l) {
		text := happened(w.Server, call, "looked for an earlier sign-in of the user's, which its cage doesn't show")
		return monitor.Note{Text: text, Rank: monitor.Exact, Fix: fixWith(w.Server, "")}
	}
	text := trustedText(w.Server, call)
	g, hasRemedy := judge.Remedy(l, text)
	if judge.MayBeScratch(l) && !hasRemedy && !judge.Names(text, l) && w.hasMade(l.Path) {
		return monitor.Note{}
	}
	if w.waitsForNote(l) && w.source.group.AskClient {
		w.log(l, !call.Later)
	}
	if hasRemedy {
		note := monitor.Note{
			Text: happened(w.Server, call, g.Deed(l)) + tip(l), Fix: w.fixWithGrant(l, g),
			Rank: monitor.Exact, Subject: g.Path,
		}
		if store.Exists(g.Path) { // only the user sees the form
			note.Offer = now.offerPath(g)
		}
		if judge.IsOwnSettings(g) && !w.Granted().AllowNet && len(w.Rules().Allow) == 0 {
			note.Fix.Command = "" // the folder may hold a sign-in, whose hosts only doctor offers
		}
		if g.IsProject && g.Write && !isNamed { // a write that nobody asked for may only follow from another block
			note.Rank, note.Fix.Needed = monitor.Vague, call.Failed && !call.Later && weight == lack.Major
		}
		return note
	}
	return w.explainWithoutGrant(judge, l, call, isNamed)
}

// isSignIn reports whether doctor --fix would offer what the server lacks as an earlier sign-in.
func (w *blockWatch) isSignIn(l lack.Lack) bool {
	return w.signIn(l).IsSignIn || w.RemedyForKubeconfig(l).IsSignIn
}

// explainWithoutGrant is for a lack whose grant a note may not name. isNamed says that the call has its path.
func (w *blockWatch) explainWithoutGrant(
	judge *lack.Judge, l lack.Lack, call monitor.BlockedCall, isNamed bool,
) monitor.Note {
	weight := judge.Weigh(l, !call.Later)
	note := monitor.Note{Text: happened(w.Server, call, judge.NoteDeed(l)) + tip(l)}
	if isNamed {
		note.Rank = monitor.Exact
	}
	if l.Kind == supervisor.Hidden && !call.Later && !call.Failed {
		note.Text += standIn
	}
	if judge.LacksVariables(l) && !isNamed {
		note.Text += " If it needs variables from there, ask the user to run " + w.Command("grant", lack.VariableFlag) +
			" for each. Don't try to get around that."
		return note
	}
	switch {
	case judge.IsSensitive(l) && l.IsEnvFile():
		note.Text += onlyVariables
	case judge.IsSensitive(l):
		note.Text += noGrantSuggested
	case l.Kind == supervisor.Private && isNamed && w.source.group.AskClient:
		weight = lack.Minor
		if g, ok := w.lacks.judge().Remedy(l, lack.FromJSON(call.Arguments)); ok {
			w.fixWithGrant(l, g).Refer()
		}
	}
	if weight != lack.Noise { // doctor doesn't list those
		note.Fix = fixWith(w.Server, "")
		_, isOffered := judge.RemedyForPerson(l)
		note.Fix.Needed = weight == lack.Major && !call.Later && isOffered
	}
	return note
}

// explainArguments covers the ways of looking for a file that the supervisor doesn't see.
func (w *blockWatch) explainArguments(call monitor.BlockedCall) monitor.Note {
	if !call.Failed && !bytes.Contains(call.Arguments, []byte(`"/`)) && !bytes.Contains(call.Arguments, []byte(`"~/`)) {
		return monitor.Note{}
	}
	judge, arguments := w.judge().Guessing(), lack.FromJSON(call.Arguments)
	l, found := judge.InArguments(arguments, call.Failed)
	if !found {
		return monitor.Note{}
	}
	effect := "so this result may be wrong or incomplete"
	if call.Failed {
		effect = "which may be why it failed"
	}
	text := fmt.Sprintf("This call names a path that the cage of %q doesn't show, %s.", w.name, effect)
	if g, ok := judge.Remedy(l, arguments); ok {
		return monitor.Note{Text: text, Rank: monitor.Likely, Subject: g.Path, Fix: w.fixWithGrant(l, g)}
	}
	if judge.IsSensitive(l) {
		text += noGrantSuggested
	}
	return monitor.Note{Text: text}
}
