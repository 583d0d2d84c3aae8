package clients

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/render/problem"
)

// addVariable returns the variable that takes a value which mustn't enter mcp.lock.
func (a *adoption) addVariable(name, value string) string {
	for n, wanted := 2, name; ; n++ {
		own, taken := launch{env: a.variables}.get(name)
		if !taken {
			a.variables = append(a.variables, variable{name, value})
		}
		if !taken || own == value {
			return name
		}
		name = fmt.Sprint(wanted, "_", n)
	}
}

// words returns the entry's command line. A launcher comes out of its shell, so that each word is judged by itself.
func (e *entry) words() []string {
	in, isWrapped := e.inner()
	switch {
	case !isWrapped:
		return e.writtenWords()
	case in.Env != nil:
		return slices.Concat([]string{"env"}, in.Env, in.Words)
	}
	return in.Words
}

// inner leaves a script with a cd, or with a variable that is unclear, to be read when it is locked.
func (e *entry) inner() (launcher.Inner, bool) {
	words := e.writtenWords()
	in, ok := launcher.Unwrap(words, "", "~")
	variables, _ := launcher.CutEnv(words)
	loads := in.EnvFile.Path != ""
	standsAlone := launcher.IsRestated(in.Words) || !in.SetsPath && in.Environment == ""
	comesOut := launcher.IsLauncher(in.Words) || loads && in.Env == nil && standsAlone
	return in, ok && comesOut && variables == nil && in.Dir == "" && (!loads || e.envFile == "") && e.canPassOn(in)
}

// writtenWords splits the entry's command line as its client or cmd.exe would.
func (e *entry) writtenWords() []string {
	words := append([]string{e.command}, e.args...)
	isLine := len(e.args) == 0 && strings.Contains(e.command, " ") && !strings.ContainsAny(e.command, `"'`)
	if isLine && !store.Exists(e.pathOf(e.command, e.workDir())) {
		words = strings.Fields(e.command) // as Cursor and mcporter take it
	}
	plain := launcher.Plain(words)
	if len(plain) > 0 && plain[len(plain)-1] != words[len(words)-1] && len(words) > 1 {
		return plain // of cmd /c "npx -y server"
	}
	return words
}

// filledIn returns the entry's words, values and paths, as its client would fill them in.
func (e *entry) filledIn() []string {
	texts := append([]string{e.command, e.cwd, e.envFile}, e.args...)
	for _, v := range e.env {
		texts = append(texts, v.value)
	}
	for i := range texts {
		texts[i], _ = e.guess(texts[i])
	}
	return texts
}

// refuseShares checks an entry that came with a project or an add-on.
func (e *entry) refuseShares() error {
	if !cagepath.Differs || e.file.isUsers || e.file.project == "" && e.file.supplier == nil {
		return nil
	}
	return review.RefuseShares(e.file.project, e.filledIn())
}

func (a *adoption) readCommand() error {
	if err := a.refuseShares(); err != nil {
		return err
	}
	words := a.words()
	if len(words) == 0 {
		return problem.New("the entry's command is empty").Hint("give the program as the command")
	}
	_, settled := a.fillKnown(words[0])
	if !settled || a.isSecret("", words[0]) {
		return problem.New("the entry's command holds a secret, or something that only the client can fill in").
			Hint("give the program alone as the command, and the rest in args")
	}
	if in, isWrapped := a.inner(); isWrapped {
		a.takeWrapper(in)
	}
	line := launcher.Split(words)
	var command []string
	for i := range words {
		word, err := a.readWord(line, i)
		if err != nil {
			return err
		}
		// The env before a launcher takes no bare name, and mcp.lock has that variable already.
		if i == 0 || i >= line.Program || strings.Contains(word, "=") {
			command = append(command, word)
		}
	}
	command[0] = a.programOnOwnPath(command)
	a.Edit.Command = command
	return nil
}

// programOnOwnPath returns the program that the entry's PATH leads to, as that of a virtual environment does.
func (a *adoption) programOnOwnPath(words []string) string {
	list, _ := a.get("PATH")
	_, isPackage, _ := launcher.Parse(words)
	if isPackage || launcher.IsDocker(words) || filepath.Base(words[0]) != words[0] {
		return words[0]
	}
	list, _ = a.guess(list)
	usual, _ := localfs.LookPath(words[0])
	for _, dir := range filepath.SplitList(list) {
		if found, err := localfs.LookPath(filepath.Join(a.pathOf(dir, a.Edit.Dir), words[0])); err == nil && found == usual {
			break
		} else if err == nil {
			return found
		}
	}
	return words[0]
}

// readWord returns a word of the command as mcp.lock is to have it.
func (a *adoption) readWord(line launcher.Line, i int) (string, error) {
	known, settled := a.fillKnown(line.Words[i])
	start, value := launcher.CutFlag(line.Words[i])
	assignment, isAssignment := line.Assignment(i)
	assigned := variable{assignment.Name, assignment.Value}
	switch {
	case namesVariable(a.wrapper, line.Words[i]):
		return line.Words[i], nil
	case a.Edit.Dir == "" && isRelative(value), a.folder == "" && strings.Contains(value, "${workspace"):
		const message = "%s is a path in whichever project is open, and mcp.lock grants fixed paths"
		return "", problem.New(message, launcher.WordName(i)).
			Hint("move the entry to the project's config, or give an absolute path")
	case isAssignment && (!settled || a.looksSecret(assigned) || a.mustStayInEntry(known, !a.isPrivate(assigned))),
		isAssignment && a.wrapper.EnvFile.Path != "": // that file would win over a value in mcp.lock
		a.variables = slices.DeleteFunc(a.variables, func(v variable) bool { return v.name == assigned.name })
		return assignment.Flag + a.addWordVariable(assigned.name, assigned.value, i), nil
	case isAssignment:
		return known, nil
	case i > 0 && a.isSecretArgument(line.Words, i):
		kind := "_TOKEN"
		if strings.Contains(value, "://") {
			kind = "_URL"
		}
		carrier := a.addVariable(variableName(a.name)+kind, value)
		a.note("%s may be a secret, so mcp.lock has ${%s} there; verify needs that variable",
			launcher.WordName(i), carrier)
		if start != "" && !sensitive.IsPlainFlag(start) {
			start = "${" + a.addWordVariable(fmt.Sprint(variableName(a.name), "_ARG_", i), start, i) + "}"
		}
		return start + referenceTo(carrier, line, i), nil
	}
	guessed, _ := a.guess(value)
	if !settled && filepath.IsAbs(guessed) && store.Exists(guessed) {
		a.warn("%s is a path that the client fills in, so mcp.lock can't grant it; grant it with `mcpcage grant`",
			launcher.WordName(i))
	}
	if i >= line.Arguments && a.mustStayInEntry(known, a.allowlist().IsPlainArgument(line, i)) {
		return a.keepInEntry(line, i), nil
	}
	return a.replace(known, func(p *placeholder) string { return "${" + a.addVariable(p.name, p.text) + "}" }), nil
}

// mustStayInEntry reports whether text must stay in the entry, given whether it is plainly no secret.
func (a *adoption) mustStayInEntry(text string, isPlain bool) bool {
	if a.assume != nil {
		return *a.assume
	}
	return !isPlain && !slices.Contains(a.locked, text)
}

// addWordVariable is addVariable for a value in the command's word i.
func (a *adoption) addWordVariable(name, value string, i int) string {
	name = a.addVariable(name, value)
	a.carried = append(a.carried, carriedWord{variable{name, value}, i})
	return name
}

// A carriedWord is a variable that holds a word of the command, or a part of one.
type carriedWord struct {
	variable
	index int
}

// keepInEntry moves an argument to a variable of the entry, and returns what stands for it in mcp.lock.
func (a *adoption) keepInEntry(line launcher.Line, i int) string {
	start, value := launcher.CutFlag(line.Words[i])
	if start != "" && !sensitive.IsPlainFlag(start) {
		start, value = "", line.Words[i]
	}
	carrier := a.addWordVariable(fmt.Sprint(variableName(a.name), "_ARG_", i), value, i)
	a.note("%s may be a secret, so it stays in the entry as %s; verify needs that variable",
		launcher.WordName(i), carrier)
	if store.Exists(a.pathOf(value, a.Edit.Dir)) {
		a.warn("%s may be a password or a path; if it is a path, grant it with `mcpcage grant`", launcher.WordName(i))
	}
	return start + referenceTo(carrier, line, i)
}

// referenceTo returns what takes the place of word i, which a variable carries.
func referenceTo(carrier string, line launcher.Line, i int) string {
	if line.IsShellScript(i) { // in which mcpcage fills nothing in
		return `eval "$` + carrier + `"`
	}
	return "${" + carrier + "}"
}

// shown returns the entry's command and arguments with each that may be a secret hidden.
func (e *entry) shown() (command string, args []string) {
	words := append([]string{e.command}, e.args...)
	a := e.newAdoption(adoptOptions{})
	if !e.isRemoteOrBridge() && !e.namesMcpcage() {
		_ = a.readCommand() // what it carried before an error is hidden all the same
	}
	isAsWritten := slices.Equal(words, e.words())
	for _, c := range a.carried {
		for i := range words {
			if (i == c.index || !isAsWritten) && e.literal(c.value) != "${}" {
				words[i] = replaceValue(words[i], c.value, hidden)
			}
		}
	}
	hide := e.hider()
	for i := range words {
		words[i] = hide(words[i])
	}
	return words[0], words[1:]
}

// replaceValue replaces a value in a word or an address. A short value counts only where it stands by itself.
func replaceValue(text, old, now string) string {
	const minDistinctive = 12
	if len(old) >= minDistinctive {
		return strings.ReplaceAll(text, old, now)
	}
	alone := regexp.MustCompile(`(^|[/=?&: ])` + regexp.QuoteMeta(old) + `($|[/?& ])`)
	return alone.ReplaceAllString(text, "${1}"+strings.ReplaceAll(now, "$", "$$")+"${2}")
}
