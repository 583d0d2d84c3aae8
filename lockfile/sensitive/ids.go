package sensitive

import "github.com/mcpcage/mcpcage/lockfile/lazyregexp"

// The usual forms of an owner's id: a number or up to 32 hexadecimal digits, Slack's, one with a telling prefix, and
// Google's client id. Any other may be a key under a wrong name: some services call their key a client id.
var hasFormOfID = lazyregexp.Matcher(`^([\da-fA-F]{1,32}|[TE][A-Z\d]{8,11}|` +
	`(acct|org|prj|proj|team)[-_][a-zA-Z\d]{8,32}|\d+-[a-z\d]+\.apps\.googleusercontent\.com)$`)

var hasFormOfKey = lazyregexp.Matcher(`^[\da-fA-F]{25,}$`)

// IsOwnerID reports whether a value only says which account, zone, project or the like is meant, as that of
// CLOUDFLARE_ACCOUNT_ID does. It is false for an id that opens something, such as a session's or a key's.
func IsOwnerID(name, value string) bool {
	words := NameWords(name)
	if len(words) < 2 || words[len(words)-1] != "id" {
		return false
	}
	owner := words[len(words)-2]
	isInDoubt := mayBeSecretName(name) || mentions(name, "access bearer jwt secrets keys tokens")
	// Infura's project id, for one, is its API key.
	if (owner == "project" || owner == "client") && hasFormOfKey(value) {
		return false
	}
	return (ownerNames.has(owner) || owner == "zone") && !isInDoubt && (isUUID(value) || hasFormOfID(value)) &&
		!IsSecret(name, value)
}
