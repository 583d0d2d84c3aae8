package host

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/sandbox/lack"
)

const cageHome = "/mcpcage/home/"

// explainAnswer is asked about every answer.
func (w *blockWatch) explainAnswer(call monitor.BlockedCall) monitor.Note {
	w.source.hasAnswered.Store(true)
	note := w.explainArguments(call)
	if call.Refused == "" {
		return note
	}
	wanted := map[lockfile.Feature]string{
		lockfile.Roots:       "asked which folders the client has open",
		lockfile.Elicitation: "tried to ask the user a question",
		lockfile.Sampling:    "tried to use the client's model",
	}[call.Refused]
	call.Later = false
	text := happened(w.Server, call, wanted+", which mcp.lock doesn't allow")
	if call.Refused == lockfile.Roots { // which only names the project
		// The command is no [monitor.Fix], which would give way to doctor. That offers no change of mcp.lock.
		text += " To allow that, ask the user to run " + w.Command("lock --name", "--allow", string(call.Refused)) +
			" and then call again."
		note.Rank = monitor.Exact
	} else { // any server can send such a request, so that must not make it our advice
		text += fmt.Sprintf(" The server chose to ask for %s, so mcpcage doesn't suggest allowing that.", call.Refused)
	}
	note.Text = strings.TrimSpace(text + " " + note.Text)
	return note
}

// noteAsked takes a write that the server only asked about. Many ask and then only read, so just a failure is told.
func (w *blockWatch) noteAsked(l lack.Lack) {
	explain := func(call monitor.BlockedCall) monitor.Note {
		if !call.Failed {
			return monitor.Note{}
		}
		if w.source.group.AskClient {
			w.log(l, true)
		}
		return w.explainLack(l, call)
	}
	w.source.proxy.ReportBlock(monitor.Blocked{Key: fmt.Sprint("asked ", l), Explain: explain, Expendable: true})
}

// noteSaved takes a path of the cage that the server has written. If that is in its home and the call's answer names
// it, a note says so, since no program outside the cage can open that path. The note doesn't name the host's folder:
// the server may have left a symlink to any file of the user's there, and a client's own tools would follow that.
func (w *blockWatch) noteSaved(path string) {
	below, inHome := strings.CutPrefix(path, cageHome)
	top, _, _ := strings.Cut(below, "/")
	if !inHome || top == ".cache" {
		return
	}
	explain := func(call monitor.BlockedCall) monitor.Note {
		if call.Failed || !bytes.Contains(call.Content, []byte(cageHome+top)) {
			return monitor.Note{}
		}
		text := fmt.Sprintf("This result names a file that %q saved in its own home. Only its cage has the path %s.",
			w.name, cageHome)
		if keepsHome(w.Server) {
			text += " If the user wants the file, " + w.Command("doctor") + " shows them where that home is kept. " +
				"Don't open it yourself."
		} else {
			text += " The file is lost when the server ends."
		}
		return monitor.Note{Text: text}
	}
	w.source.proxy.ReportBlock(monitor.Blocked{Key: "saved " + top, Explain: explain, Expendable: true})
}
