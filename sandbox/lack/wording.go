package lack

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
)

// Deed says what the server did, and completes "the server". object stands for the lack's path.
func (l Lack) Deed(object string) string {
	switch {
	case l.Kind == supervisor.Datagram:
		return "used UDP, or asked DNS for more than an address, and its cage carries neither"
	case l.Kind == supervisor.Lookup:
		return "looked up " + object + ", got only a stand-in address from its cage, and didn't connect"
	case l.Kind == NoBrowser && l.Path == "":
		return "looked for a browser that its cage doesn't have"
	case l.IsPort():
		return "began to listen on " + object + ", which no browser or program outside its cage can reach"
	}
	return fmt.Sprintf(map[supervisor.BlockKind]string{
		supervisor.Missing:    "looked for %s, which its cage doesn't show",
		supervisor.Listed:     "looked in %s, whose files its cage doesn't show",
		supervisor.Unwritable: "tried to write to %s, which its cage doesn't allow",
		supervisor.Private:    "wrote to %s only inside its cage, where the user can't see that",
		supervisor.Protected:  "tried to change %s, which its cage protects because other tools read or run it",
		supervisor.Hidden:     "tried to read %s, which its cage hides because it may hold secrets",
		supervisor.OwnCopy:    "used its cage's own copy of %s, in place of the user's",
		supervisor.Socket:     "tried to connect to %s, which its cage doesn't allow",
		supervisor.Program:    "tried to run %s, which its cage doesn't have",
		NoBrowser:             "looked for a browser in %s, which its cage doesn't show",
		OwnFiles:              "tried to write to %s among its installed files, which are read-only",
	}[l.Kind], object)
}

// Deed says what the server did, as far as the grant tells.
func (g Grant) Deed(l Lack) string {
	if g.IsProject && l.isRead() {
		l.Kind = supervisor.Listed
	}
	return l.Deed(g.Object())
}

// Object names what is granted.
func (g Grant) Object() string {
	if g.IsProject {
		return "the project folder"
	}
	return problem.ShellWord(g.Path)
}

// AnonymousDeed says what the server did, in words that the server didn't choose.
func (l Lack) AnonymousDeed() string {
	switch l.Kind {
	case supervisor.Program:
		return l.Deed("a program")
	case supervisor.Socket:
		return l.Deed("a socket")
	case supervisor.Lookup:
		return l.Deed("a host's name")
	case supervisor.Listed, NoBrowser:
		return l.Deed("a folder")
	case supervisor.Listening, supervisor.ListeningAtRandom:
		return l.Deed("a port")
	default:
		return l.Deed("a file")
	}
}

// NoteDeed is AnonymousDeed, but names a well-known file of the project.
func (j *Judge) NoteDeed(l Lack) string {
	if name := j.wellKnownName(l); name != "" {
		return l.Deed("the project's " + name)
	}
	return l.AnonymousDeed()
}

// Tip says what helps where a grant doesn't, in words that the server didn't choose. It is "" for most kinds.
func (l Lack) Tip() string {
	return map[supervisor.BlockKind]string{
		OwnFiles: "a package's server can be allowed to add data there, but never to add code or to change an installed file",
		supervisor.OwnCopy: "with a grant, the server uses the user's file, and its own copy is set aside and not merged, " +
			"so first save what only that copy has",
		NoBrowser: "a cage runs the system's Google Chrome, or a Chromium that is not a snap; " +
			"any other browser needs a grant, and the server's own flags for no window and no sandbox",
		supervisor.ListeningAtRandom: "that port changes at each start; to reach it, " +
			"give the server a fixed port with its own flag or variable, and grant that port with --listen",
	}[l.Kind]
}

// VariableFlag gives a server one variable of a hidden file.
const VariableFlag = "--env NAME=VALUE"

// Describe says, for a person, what the server did and what would help. command spells the way to give a flag.
// Neither text is escaped.
func (j *Judge) Describe(l Lack, command func(flag string) string) (deed, remedy string) {
	g, ok := j.RemedyForPerson(l)
	switch {
	case l.Kind == supervisor.Listening:
		port := problem.ShellWord(l.Path)
		return l.Deed("port " + port), "if you need to reach it, " + command("--listen "+port)
	case l.Kind == supervisor.ListeningAtRandom:
		return l.AnonymousDeed(), l.Tip()
	case l.Kind == supervisor.Datagram:
		remedy = "only the whole network allows that; if you trust the server with it, " + command("--allow-net")
	case l.Kind == supervisor.Lookup:
		remedy = "only the whole network gives real addresses; if you trust the server with it, " + command("--allow-net")
	case ok && g.IsProject && l.isRead():
		return g.Deed(l), "if it works on the project, " + command(g.Flag())
	case ok && l.Kind == supervisor.OwnCopy:
		remedy = "if it should use yours, " + command(g.Flag()) + "; " + l.Tip()
	case ok && l.Kind == supervisor.Missing && isDocument(g.Path) && isRegular(g.Path):
		written := Grant{Path: g.Path, Write: true}
		remedy = "if it only reads that, " + command(g.Flag()) + "; if it keeps its data there, " + command(written.Flag())
	case ok:
		remedy = "if it needs that, " + command(g.Flag())
	case l.Tip() != "":
		remedy = l.Tip()
	case j.gitFlags(l) != "":
		remedy = "if it should commit, " + command(j.gitFlags(l)) + "; it can then rewrite history, but not hooks or config"
	case j.historyFlags(l) != "":
		remedy = "if you installed it to read your client's history, " + command(j.historyFlags(l)) +
			"; it can then read that for all your projects, with any secret that was in a conversation"
	case j.agentsFlags(l) != "":
		remedy = "only if you trust it as you would without a cage, " + command(j.agentsFlags(l)) +
			"; it can then add skills and scripts that your clients run uncaged"
	case l.IsEnvFile():
		remedy = "for each variable that it needs from there, " + command(VariableFlag) +
			"; give an API key with `mcpcage lock` and --secret NAME@HOST instead"
	default:
		remedy = "that path is sensitive or unusual, so mcpcage suggests no grant"
	}
	return l.Deed(problem.ShellWord(l.Path)), remedy
}

// WebAddress returns the argument of xdg-open in printable ASCII with no quote or space, if it is a web page's
// address.
func WebAddress(argument string) (address string, ok bool) {
	u, err := url.Parse(argument)
	// In https://bank.example@other.example, a reader would take the user's name for the host.
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil {
		return "", false
	}
	var escaped strings.Builder
	for _, b := range []byte(argument) {
		if b <= ' ' || b > '~' || strings.IndexByte("`\"'<>\\", b) >= 0 {
			fmt.Fprintf(&escaped, "%%%02X", b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return escaped.String(), true
}
