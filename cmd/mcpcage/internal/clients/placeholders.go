package clients

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/review"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/sandbox"
)

// A placeholder is a part of an entry that its client fills in.
type placeholder struct {
	text string // as it is written
	// Either it stands for a folder or other text that is known here, or name is a variable that can carry it.
	known, name string
	value       string // what it would be in this process, or ""
}

var placeholderPattern = lazyregexp.New(`\$\{\{[^{}]+\}\}|\{(?:env|file):[^{}]+\}|\$\{[^{}]+\}|\$(?:env:)?[A-Za-z_]\w*`)

var notInVariableName = lazyregexp.New(`[^A-Z0-9]`)

// variableName makes a variable's name out of any text.
func variableName(text string) string {
	name := strings.Trim(notInVariableName().ReplaceAllString(strings.ToUpper(text), "_"), "_")
	if name == "" || name[0] <= '9' {
		name = "V" + name
	}
	return name[:min(len(name), 64)]
}

// knowsSyntax reports whether the client has placeholders that are written as this one is.
func (c *client) knowsSyntax(text string) bool {
	switch {
	case strings.HasPrefix(text, "{"):
		return c.curly
	case strings.HasPrefix(text, "${{"):
		return c.id == "continue"
	}
	return strings.HasPrefix(text, "${") || c.bare || strings.HasPrefix(text, "$env:") && c == &anyClient
}

// readPlaceholder returns nil for text that the entry's client leaves alone.
func (e *entry) readPlaceholder(text string) *placeholder {
	c, inner := e.file.client, strings.Trim(text, "${}")
	p := &placeholder{text: text}
	name, fallback, _ := strings.Cut(inner, ":-")
	name, isEnv := strings.CutPrefix(name, "env:")
	switch {
	case !c.knowsSyntax(text):
		return nil
	case strings.HasPrefix(text, "${{"): // Continue's secrets and inputs
		p.name = variableName(inner[strings.LastIndex(inner, ".")+1:])
	case name == "workspaceFolder" || name == "workspaceRoot",
		c.braced && (name == "CLAUDE_PROJECT_DIR" || name == "PWD"):
		p.known, p.name = e.folder, "WORKSPACE_FOLDER"
	case name == "userHome" || (isEnv || c.braced) && (name == "HOME" || name == "USERPROFILE"):
		p.known = sandbox.Home()
	case name == "pathSeparator" || name == "/":
		p.known = string(filepath.Separator)
	case name == "workspaceFolderBasename" || !isEnv && strings.Contains(name, ":"):
		p.name = variableName(name)
	case isEnv || c.braced:
		p.name, p.value = variableName(name), cmp.Or(os.Getenv(name), fallback)
	default:
		return nil
	}
	return p
}

// replace calls fill for each placeholder in text.
func (e *entry) replace(text string, fill func(*placeholder) string) string {
	return placeholderPattern().ReplaceAllStringFunc(text, func(match string) string {
		if p := e.readPlaceholder(match); p != nil {
			return fill(p)
		}
		return match
	})
}

// fillKnown fills in the folders. settled is false if another placeholder is left.
func (e *entry) fillKnown(text string) (_ string, settled bool) {
	settled = true
	return e.replace(text, func(p *placeholder) string {
		if p.known != "" {
			return p.known
		}
		settled = false
		return p.text
	}), settled
}

// guess returns the text as the client would most likely fill it in. sure is false if a stand-in was needed.
func (e *entry) guess(text string) (_ string, sure bool) {
	sure = true
	return e.replace(text, func(p *placeholder) string {
		if value := p.known + p.value; value != "" {
			return value
		}
		sure = false
		return review.StandIn
	}), sure
}

// literal returns the text with each placeholder as its default, or else as ${}, which no check takes for a secret.
func (e *entry) literal(text string) string {
	return e.replace(text, func(p *placeholder) string {
		if _, fallback, _ := strings.Cut(p.text, ":-"); fallback != "" {
			return strings.TrimSuffix(fallback, "}")
		}
		return "${}"
	})
}

// pathOf reads a path of the entry, which starts at dir. It returns "" if only the client can tell.
func (e *entry) pathOf(text, dir string) string {
	path, sure := e.guess(text)
	if rest, inHome := strings.CutPrefix(path+"/", "~/"); inHome {
		path = sandbox.Home() + "/" + rest
	}
	switch {
	case !sure || !filepath.IsAbs(path) && dir == "":
		return ""
	case !filepath.IsAbs(path):
		return filepath.Join(dir, path)
	}
	return filepath.Clean(path)
}

// workDir returns where the client starts the server, or "" if that varies.
func (e *entry) workDir() string {
	dir := e.folder
	if dir == "" && e.file.client == &anyClient {
		dir = resolved(".")
	}
	if e.cwd != "" {
		return e.pathOf(e.cwd, dir)
	}
	return dir
}
