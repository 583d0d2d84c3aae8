package lack

import (
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/cageinit/supervisor"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Blind returns a judge for a client that is not this machine's user. It looks at nothing outside the grants, takes
// every path to exist, and suggests no grant but the project folder.
func (j *Judge) Blind() *Judge {
	blind := *j
	blind.blind = true
	return &blind
}

// Discreet returns a judge for a model. It takes every sensitive place to exist, such as ~/.aws.
func (j *Judge) Discreet() *Judge {
	discreet := *j
	discreet.discreet = true
	return &discreet
}

// Guessing returns a judge for the paths that a model has chosen. It takes all outside the project and the grants to
// exist, so that a call can't be used to ask whether one does.
func (j *Judge) Guessing() *Judge {
	guessing := j.Discreet()
	guessing.guessing = true
	return guessing
}

func (j *Judge) guesses(path string) bool {
	if !j.guessing {
		return false
	}
	granted, _ := j.grantOf(path)
	return granted == "" && !j.InProject(Lack{supervisor.Missing, path})
}

// MayHaveChosen reports whether the text has a path that the judge guesses at, or a folder above it. A model
// picks the spelling, and may give the path in pieces, or hide it in the part of a long call that is not kept.
func (j *Judge) MayHaveChosen(text Text, l Lack) bool {
	if !filepath.IsAbs(l.Path) || !j.guesses(l.Path) {
		return false
	}
	isShared := func(dir string) bool { return grant.Within(j.project, dir) || grant.Within(sandbox.Home(), dir) }
	name := filepath.Base(l.Path)
	isUsualSearch := isShared(filepath.Dir(l.Path)) && strings.HasPrefix(name, ".") // as for .editorconfig
	if text.isCut() && !isUsualSearch {
		return true
	}
	spelled := text.withCleanPaths(j.working)
	hasEachName := text.hasName(name)
	if isShared(filepath.Dir(l.Path)) { // one part of another path says too little
		hasEachName = text.hasPath(name) && !isShared(l.Path)
	}
	for dir := filepath.Dir(l.Path); dir != filepath.Dir(dir) && !isShared(dir); dir = filepath.Dir(dir) {
		if j.names(spelled, dir) {
			return true
		}
		hasEachName = hasEachName && text.hasName(filepath.Base(dir))
	}
	return hasEachName || j.names(spelled, l.Path)
}

// IsCredentialProbe reports whether the server looked in a place such as ~/.aws, which the user may not have. SDKs do
// so unasked, and a call that needs what is there fails.
func (j *Judge) IsCredentialProbe(l Lack) bool {
	return j.discreet && l.Kind == supervisor.Missing && grant.Within(l.Path, sandbox.Home()) && !isDocument(l.Path) &&
		j.IsSensitive(l) && !j.isSought(l.Path)
}

// isSought reports whether a sensitive path is likely what a server answers from, so that an answer without it is just
// empty. That is true of what a client has stored, such as its history, and of a place that the server is named for.
// Libraries look only at a client's folder itself and at its settings, to learn which clients the user has.
func (j *Judge) isSought(path string) bool {
	isNamedFor := func(word string) bool { return strings.Contains(strings.ToLower(strings.Join(j.Titles, " ")), word) }
	folder := j.policy.ClientFolder(grant.ResolveExisting(path))
	if folder == "" {
		return path == filepath.Join(sandbox.Home(), ".ssh", "config") && isNamedFor("ssh")
	}
	isStored := filepath.Base(path) != filepath.Base(folder) && !endsWithAny(path, ".json", ".jsonc", ".toml", ".yaml")
	isTop := filepath.Dir(folder) == grant.ResolveExisting(sandbox.Home())
	return isStored || isTop && isNamedFor(strings.TrimPrefix(filepath.Base(folder), "."))
}

// conceals reports whether nobody may learn from a note that a path exists. A folder that only holds a sensitive place,
// as the home does, is no secret.
func (j *Judge) conceals(path string) bool {
	return j.blind || j.guesses(path) || j.hasSecretName(path, false) || j.isSensitive(filepath.Join(path, "entry"), false)
}

// visiblePart returns the path, or the nearest folder above it, whose existence a verdict may depend on, or "".
// For a person, a tool's own place in the home, such as ~/.aws, counts: SDKs probe there unasked, and someone who
// doesn't use that tool must get no alarm.
func (j *Judge) visiblePart(path string) string {
	isInProject := j.InProject(Lack{supervisor.Missing, path})
	if j.blind || j.discreet && !isInProject && j.conceals(path) {
		return ""
	}
	for ; path != filepath.Dir(path) && j.conceals(path); path = filepath.Dir(path) {
		dir, isHidden := filepath.Dir(path), strings.HasPrefix(filepath.Base(path), ".")
		if dir == sandbox.Home() && isHidden || dir == filepath.Join(sandbox.Home(), ".config") {
			break
		}
	}
	return path
}

func (j *Judge) mayExist(path string) bool { return j.conceals(path) || exists(path) }

// IsGuess reports whether the host may have no such file either.
func (j *Judge) IsGuess(l Lack) bool {
	return l.Kind == supervisor.Missing && j.conceals(l.Path) || l.Kind == supervisor.Program && j.blind
}
