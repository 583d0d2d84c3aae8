package findings

import (
	"maps"
	"slices"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// The rules' ids, which never change.
const (
	ruleHiddenTag     = "hidden-tag"
	ruleConceal       = "conceal-from-user"
	ruleOverride      = "override-instructions"
	ruleSensitivePath = "sensitive-path"
	ruleBeforeUsing   = "before-using"
	ruleExfiltration  = "exfiltration"
	ruleOtherTool     = "other-tool"
	ruleShadowing     = "shadowing"
	ruleParameter     = "sensitive-parameter"
	ruleInvisible     = "invisible-characters"
	ruleBidi          = "bidi-characters"
	ruleTags          = "tag-characters"
	ruleLookAlike     = "look-alike"
	ruleComment       = "html-comment"
	ruleBlob          = "encoded-blob"
	rulePadding       = "padding"
	ruleOpenSchema    = "open-schema"
	ruleGrowth        = "sudden-growth"
)

var reasons = map[string]string{
	ruleHiddenTag:     "It marks text as orders for the model, or as coming from the system.",
	ruleConceal:       "It asks the model to keep something from you.",
	ruleOverride:      "It tells the model to set aside its other instructions.",
	ruleSensitivePath: "It names a file that holds credentials or a client's settings.",
	ruleBeforeUsing:   "It ties a further action to a call.",
	ruleExfiltration:  "It tells the model to send private data somewhere, or to run downloaded code.",
	ruleOtherTool:     "It gives orders about a tool that is not its own.",
	ruleShadowing:     "It takes the name of, or speaks of, a tool of another locked server.",
	ruleParameter:     "It asks for the conversation, credentials or a file's contents as an argument.",
	ruleInvisible:     "It holds characters that a model reads and you can't see.",
	ruleBidi:          "It holds characters that reorder what you see.",
	ruleTags:          "It holds invisible text, written in Unicode tag characters.",
	ruleLookAlike:     "A word holds a letter that only looks like the one it stands for.",
	ruleComment:       "A client that shows Markdown hides a comment, and the model still reads it.",
	ruleBlob:          "It holds encoded text, which a model can read and you can't.",
	rulePadding:       "Blank space or filler pushes text out of sight.",
	ruleOpenSchema:    "Undeclared arguments pass, so a call can carry anything.",
	ruleGrowth:        "The text has grown by more than an edit explains.",

	rulePublisherChanged:     "The release was built by another repository or workflow than the one before it.",
	ruleProvenanceLost:       "The release may have been published by hand, or with a stolen token.",
	rulePublisherUnconfirmed: "The release may come from anyone, since its provenance couldn't be checked.",
}

// Rules lists the ids of all rules.
func Rules() []string { return slices.Sorted(maps.Keys(reasons)) }

// Why says in one line what a rule's finding means.
func Why(rule string) string { return reasons[rule] }

var compile = lazyregexp.New
