package sensitive

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// A client's config may be ignored by git, and a lockfile gets committed. A password can look like anything, so this
// file lists what is plainly harmless, and every other value stays in the config. A word that is missing from a list
// costs a variable, and leaks nothing.
const (
	// commonWords may stand anywhere, but under a secret's name. None is a usual user or password.
	commonWords wordList = `0 1 true false yes no on off none null auto all always never enable enabled disable disabled
		trace debug verbose info warn warning error critical quiet silent production development staging
		mcp server servers serve start run exec tool tools experimental stdio sse http https streamable ws rpc
		api v1 v2 v3 beta latest graphql rest messages stream json yaml text markdown read write only readonly
		headless chrome chromium firefox webkit msedge node python python3 uv jar config`
	// toolchains may also stand under -p, which is a preset's flag as often as a password's. That is why the names that
	// people do pick as passwords, such as python and ruby, are missing.
	toolchains wordList = `typescript javascript typescript-language-server tsgo tsserver deno nodejs pyright pylsp ruff
		rust-analyzer gopls golang clangd csharp fsharp dotnet haskell hls ocaml moonbit kotlin`
	// One of the settingNames, as the last word of a name, says that a few plain words or numbers are no secret.
	settingNames wordList = `mode level format transport type provider model browser device engine region zone location
		locale lang language tz timezone encoding env environment version host hostname domain port timeout interval
		limit size count depth retries results tokens ms seconds ttl width height toolsets tools features caps
		capabilities categories services namespace context profile project org organization team workspace repo
		repository branch ref schema`
	// Only under these may a plain value have a slash, which elsewhere may separate a user from a password.
	slashedNames wordList = `tz timezone model repo repository branch`
	// A UUID is an id, and no key, under a name that has one of these.
	ownerNames     wordList = `tenant client project subscription workspace org organization account team`
	pathNames      wordList = `path paths file dir dirs directory directories folder root home cwd`
	fileExtensions wordList = `.js .mjs .cjs .ts .py .sh .jar .json .jsonl .yaml .yml .toml .db .sqlite .sqlite3
		.log .md`
)

var (
	// A word, a small number, or a short mix such as 4o or s3.
	isSimpleToken = lazyregexp.Matcher(
		`^([a-z]{1,20}\d?|[A-Z][a-z]{1,15}|[A-Z]{1,10}|\d{1,8}|\d{1,4}[a-zA-Z]{1,2}|[a-z]\d{1,2})$`)
	isUsualFlag = lazyregexp.Matcher(`^--([a-zA-Z]{1,30}\d?([-_.][a-zA-Z]{1,20}\d?){0,6})?$|^-[a-zA-Z]$`)
	// A language such as en or pt-BR, or a number that is too small to be a secret.
	isTinyValue = lazyregexp.Matcher(`^([a-z]{2}([-_][A-Z]{2})?|\d{1,2})$`)
	// Some services make the subdomain the key.
	hasLongSubdomain = lazyregexp.Matcher(`[a-zA-Z\d]{12}.*\..*\.`)
	// A colon that no port follows.
	hasOddColon = lazyregexp.Matcher(`:(\D|$|\d{6})`)
	// The usual names of a header that carries a login.
	isHeaderName = lazyregexp.Matcher(`(?i)^(authorization|(x-)?((api|auth|access|private)[-_]?)+(key|token))$`)
	// What stands around the references in "Bearer ${A}", "Token token=${A}" or "a=${A}; b=${B}".
	isHeaderFrame = lazyregexp.Matcher(`^([A-Za-z-]{1,20} +)?([A-Za-z_-]{1,20}=|[ ;,:"])*$`)
)

func all(items []string, is func(string) bool) bool {
	return !slices.ContainsFunc(items, func(item string) bool { return !is(item) })
}

func isSimple(text, separators string) bool { return all(tokensOf(text, separators), isSimpleToken) }

// IsCommon reports whether text is made of common words alone, such as "api/v1".
func IsCommon(text string) bool {
	tokens := tokensOf(strings.ToLower(text), "-_.,:/")
	return all(tokens, commonWords.has) && (len(tokens) > 0 || len(text) < 3)
}

// IsSettingName reports whether a name, such as LOG_LEVEL or --regions, is that of an ordinary setting.
func IsSettingName(name string) bool { return namesOneOrMore(name, settingNames) }

// namesOneOrMore reports whether a name ends in one of the words, or in its plural.
func namesOneOrMore(name string, list wordList) bool {
	words := NameWords(name)
	return len(words) > 0 && list.any(words[len(words)-1], func(last, word string) bool {
		stem, endsInY := strings.CutSuffix(word, "y")
		return last == word || last == word+"s" || last == word+"es" || endsInY && last == stem+"ies"
	})
}

// IsPlain reports whether a value is plainly no secret, given the name that it stands under, if any.
// [Config.IsPlain] also knows paths and placeholders.
func IsPlain(name, value string) bool {
	switch {
	case value == "" || value == "true" || value == "false":
		return true
	case toolchains.has(value) && (strings.TrimPrefix(name, "-") == "p" || !mayBeSecretName(name)):
		return true
	case NamesHeader(name, value), IsOwnerID(name, value):
		return true
	case mayBeSecretName(name):
		return false
	case IsCommon(value) || isPlainURL(value) || len(name) > 2 && isTinyValue(value):
		return true
	case isUUID(value):
		return mentions(name, ownerNames)
	case namesOneOrMore(name, slashedNames):
		return isSimple(value, "-_.,/")
	case IsSettingName(name) || lastWordIn(name, "id") && mentions(name, ownerNames):
		isAddress := lastWordIn(name, "host hostname domain") && !hasOddColon(value)
		return isSimple(value, "-_.,") || isAddress && isSimple(value, "-_.,:")
	}
	return false
}

// NamesHeader reports whether a setting such as API_KEY_HEADER only says which header carries a login.
func NamesHeader(name, value string) bool {
	return mentions(name, "header") && lastWordIn(name, "header name") && isHeaderName(value)
}

// isPlainURL is false for an address with a login, a query or an unusual path, any of which may be the key to it.
func isPlainURL(text string) bool {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.User != nil || strings.ContainsAny(text, "?#") || !isSimpleToken(u.Scheme) {
		return false
	}
	_, err = netip.ParseAddr(u.Hostname())
	isPlainHost := err == nil || isSimple(u.Hostname(), "-.") && !hasLongSubdomain(u.Hostname())
	return isPlainHost && IsCommon(u.Path)
}

// IsPlainFlag is false for a word such as -phunter, where a value may be joined to a letter. The flag may end in "=".
func IsPlainFlag(flag string) bool { return isPlainFlagWord(strings.TrimSuffix(flag, "=")) }

func isPlainFlagWord(word string) bool {
	name := strings.TrimPrefix(word, "-")
	return isUsualFlag(word) || IsCommon(name) || settingNames.has(name) || pathNames.has(name)
}

// IsPlainHeader reports whether a header's text, apart from its references and its scheme, is plainly no secret.
func IsPlainHeader(h lockfile.Header) bool {
	rest := withoutReferences(h.Value)
	if rest == h.Value {
		return IsPlain(h.Name, h.Value)
	}
	return isHeaderFrame(rest)
}
