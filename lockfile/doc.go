// Package lockfile reads, checks and writes mcp.lock, and compares two sets of definitions.
//
// mcp.lock is one TOML file in two sections. People write the settings section, which says what to run and what it
// is granted:
//
//	version = 1
//
//	[servers.NAME]
//	command = ["npx", "-y", "some-server"]
//
// [Keys] describes every key of such a table. The section may also have the tables [agents.NAME], [policy], [audit]
// and [updates]. [LoadPolicy] reads the rules of a policy from YAML.
//
// mcpcage writes the captured section, which records the server's code and definitions as they were reviewed:
//
//	[locked.NAME]             protocol, command, packages, instructions, digests
//	[locked.NAME.tools.TOOL]  and likewise prompts, resources and templates
//
// A server's settings and its captured tables together are its [Entry].
//
// Each item has a digest of its JSON. Each server has a digest of its code and a digest of everything. Digests catch
// accidents and careless edits. They are not signatures, so a change to the file still needs review.
// docs/lockfile.md gives the exact input of each digest.
//
// [Load] reads the file for use, and refuses any damage. [Update] changes it through a [Draft], and repairs what it
// can. Every later release reads format version 1.
package lockfile
