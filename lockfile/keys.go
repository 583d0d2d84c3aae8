package lockfile

// Keys is the table of a server's keys, in the order in which they are written.
//
// To add a key, add its field to [Server] and its row here, and use the field where it takes effect. Then run
// `go test ./lockfile -update`, which rewrites the table in docs/lockfile.md.
var Keys = []Key{
	{
		Name: "url", Shape: Text, Role: RoleRemote, Field: func(s *Server) any { return &s.URL },
		Flag: Flag{Placeholder: "URL", Common: true, Help: "Reach a remote server at this address."},
	},
	{
		Name: "headers", Shape: Headers, Role: RoleRemote, Field: func(s *Server) any { return &s.Headers },
		Flag: Flag{Name: "header", Placeholder: "'NAME: VALUE'", Common: true,
			Help: "Send a header to a remote server. ${NAME} stands for a secret."},
	},
	{
		Name: "image", Shape: Text, Role: RoleCode, Field: func(s *Server) any { return &s.Image },
		Widens: WhenRepository, Traits: Unasked | Summarized,
		Flag: Flag{Placeholder: "REF", Common: true, Help: "Run this image. The command replaces its arguments."},
	},
	{
		Name: "entrypoint", Shape: Sequence, Role: RoleCode, Field: func(s *Server) any { return &s.Entrypoint },
		Traits: Unasked | NeedsImage | NotInJSON,
		Flag:   Flag{Placeholder: "PROGRAM", Help: "Replace the image's entry point."},
	},
	{
		Name: "command", Shape: Sequence, Role: RoleCode, Field: func(s *Server) any { return &s.Command },
		Widens: ByCommand, Traits: Unasked | NotInJSON,
	},
	{
		Name: "workdir", Shape: Text, Role: RoleCode, Field: func(s *Server) any { return &s.WorkDir },
		Traits: Unasked | NotInJSON,
		Flag:   Flag{Placeholder: "PATH", Help: "Start the server in this folder."},
	},
	{
		Name: "base_image", Shape: Text, Role: RoleCode, Field: func(s *Server) any { return &s.BaseImage },
		Widens: WhenRepository, Traits: Unasked | Summarized,
		Flag: Flag{Placeholder: "REF",
			Help: `Take the interpreter from this image, or from its official image with "default".`},
	},
	{
		Name: "install_scripts", Shape: Set, Role: RoleCode, Field: func(s *Server) any { return &s.InstallScripts },
		Widens: WhenAdded, Traits: Unasked | Summarized, Asks: Phrase{11, "runs the install scripts of %s"},
		Flag: Flag{Alias: "install-script", Placeholder: "PACKAGE", Commas: true,
			Help: "Run an npm package's install scripts, in a cage."},
	},
	{
		Name: "read", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Read },
		Widens: ByPath, Traits: Personal | Summarized, Asks: Phrase{9, "reads %s"},
		Flag: Flag{Placeholder: "PATH", Common: true, Help: "Let the server read a folder or file."},
	},
	{
		Name: "write", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Write },
		Widens: ByPath, Traits: Personal | Summarized, Asks: Phrase{8, "reads and writes %s"},
		Flag: Flag{Placeholder: "PATH", Common: true, Help: "Let the server read and write a folder or file."},
	},
	{
		Name: "mount_at", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.MountAt },
		Widens: ByMount, Traits: Unasked | NeedsImage,
		Flag: Flag{Placeholder: "PATH:/THERE", Help: "Show a granted path at another place in the image."},
	},
	{
		Name: "env", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Env },
		Widens: ByVariable, Traits: Personal, Asks: Phrase{5, "gets your variable %s"},
		Flag: Flag{Placeholder: "NAME[=VALUE]", Common: true,
			Help: "Pass a variable through, or set it to a value that is not a secret."},
	},
	{
		Name: "secrets", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Secrets },
		Widens: WhenAdded, Traits: Summarized, Asks: Phrase{4, "gets your secret %s"},
		Flag: Flag{Name: "secret", Alias: "secrets", Placeholder: "NAME[@HOST]", Common: true,
			Help: "Give the server a secret from the environment or the store. " +
				"With a host, the server gets a placeholder and only that host gets the value."},
	},
	{
		Name: "egress", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Egress },
		Widens: ByHost, Traits: Live | Personal | Summarized, Asks: Phrase{6, "connects to %s"},
		Flag: Flag{Placeholder: "HOST[:PORT]", Common: true, Commas: true,
			Help: "Let the server connect to a host. The default port is 443, and *.example.com covers subdomains."},
	},
	{
		Name: "egress_private", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.EgressPrivate },
		Widens: ByHost, Traits: Live | Personal | Summarized, Asks: Phrase{7, "reaches %s even at a private address"},
		Flag: Flag{Placeholder: "HOST", Commas: true, Help: "Let an allowed host name resolve to a private address."},
	},
	{
		Name: "listen", Shape: Set, Role: RoleGrant, Field: func(s *Server) any { return &s.Listen },
		Widens: WhenAdded, Traits: Personal | Summarized,
		Asks: Phrase{7, "takes connections from this machine's programs at port %s"},
		Flag: Flag{Placeholder: "PORT", Commas: true,
			Help: "Let programs on this machine reach a port of the cage, on loopback only."},
	},
	{
		Name: "allow_net", Shape: Switch, Role: RoleGrant, Field: func(s *Server) any { return &s.AllowNet },
		Widens: ByNetwork, Traits: Personal | Summarized, Asks: Phrase{3, "connects to ANY host"},
		Flag: Flag{Help: "Give the server the whole network, loopback included."},
	},
	{
		Name: "sandbox", Shape: Switch, Role: RoleGrant, Default: "true",
		Field:  func(s *Server) any { return invertedSwitch{&s.Uncaged} },
		Widens: WhenOff, Traits: Summarized | NotInJSON, Asks: Phrase{1, "runs UNCAGED, with all of your permissions"},
		Flag: Flag{Help: "Run the server in a cage, which is the default."},
	},
	{
		Name: "allow_sensitive_mount", Shape: Switch, Role: RoleGrant,
		Field:  func(s *Server) any { return &s.AllowSensitiveMount },
		Widens: WhenOn, Traits: Personal | Summarized,
		Asks: Phrase{2, "may be granted SENSITIVE folders, such as stores of credentials"},
		Flag: Flag{Help: "Allow grants of credentials, start-up files and the like."},
	},
	{
		Name: "state", Shape: Switch, Role: RoleGrant, Default: "true",
		Field:  func(s *Server) any { return optionalSwitch{&s.State, &s.NoState} },
		Widens: WhenOn, Traits: Unasked | Summarized,
		Flag: Flag{Help: "The server's private home is kept between runs; --no-state discards it. " +
			"With --state, lock and verify use that home too."},
	},
	{
		Name: "memory", Shape: Size, Role: RoleLimit, Field: func(s *Server) any { return &s.Memory },
		Default: "4GiB", Widens: WhenLarger, Traits: Unasked | Summarized | NotInJSON,
		Flag: Flag{Placeholder: "SIZE", Help: "Limit memory, such as to 512MiB."},
	},
	{
		Name: "cpus", Shape: Number, Role: RoleLimit, Field: func(s *Server) any { return &s.CPUs },
		Widens: WhenLarger, Traits: Unasked | Summarized | NotInJSON,
		Flag: Flag{Placeholder: "N", Help: "Limit CPU time to this many processors, such as 0.5."},
	},
	{
		Name: "pids", Shape: Integer, Role: RoleLimit, Field: func(s *Server) any { return &s.Pids },
		Default: "1024", Widens: WhenLarger, Traits: Unasked | Summarized | NotInJSON,
		Flag: Flag{Placeholder: "N", Help: "Limit the number of processes and threads."},
	},
	{
		Name: "resources", Shape: Mode, Role: RoleProxy, Field: func(s *Server) any { return (*string)(&s.Resources) },
		Choices: []string{string(ResourcesOff), string(ResourcesLocked), string(ResourcesLive)},
		Default: string(ResourcesLocked), Widens: WhenLater, Traits: Unasked | Sticky | NotInJSON,
		Flag: Flag{Placeholder: "MODE",
			Help: "Hide resources (off), serve their list as locked, or pass it through (live)."},
	},
	{
		Name: "open", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Open },
		Widens: WhenAdded, Traits: Unasked | Live | Sticky | NotInJSON,
		Flag: Flag{Placeholder: "TOOL:/POINTER", Help: "Let an argument take any value."},
	},
	{
		Name: "tools", Shape: Filter, Role: RoleProxy, Field: func(s *Server) any { return &s.Tools },
		Widens: ByTool, Traits: Unasked | Live,
		Flag: Flag{Alias: "tool", Placeholder: "PATTERN", Common: true, Commas: true,
			Help: "Expose only the tools that match."},
	},
	{
		Name: "lazy", Shape: Switch, Role: RoleProxy, Field: func(s *Server) any { return &s.Lazy },
		Widens: Never, Traits: Unasked | Live,
		Flag: Flag{Help: "Start the server only at the first call."},
	},
	{
		Name: "on_drift", Shape: Text, Role: RoleProxy, Field: func(s *Server) any { return (*string)(&s.OnDrift) },
		Choices: []string{string(DriftQuarantine), string(DriftIsolate), string(DriftWarn)},
		Ranking: []string{string(DriftQuarantine), string(DriftUnset), string(DriftIsolate), string(DriftWarn)},
		Widens:  WhenLater, Traits: Unasked | Live,
		Flag: Flag{Placeholder: "MODE", Help: "On drift, quarantine the server, isolate what changed, or only warn. " +
			"By default, new items are hidden, changed resources are refused, and other drift quarantines."},
	},
	{
		Name: "volatile", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Volatile },
		Widens: WhenAdded, Traits: Unasked | Live | Sticky,
		Flag: Flag{Placeholder: "TOOL:/POINTER", Help: "Serve this text as locked, and don't compare it."},
	},
	{
		Name: "suppress", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Suppress },
		Widens: WhenAdded, Traits: Unasked | Live | Sticky | Summarized | NotInJSON,
		Flag: Flag{Placeholder: "'KEY: REASON'", Help: "Ignore a finding until its text changes, or an advisory by its id."},
	},
	{
		Name: "arguments", Shape: Text, Role: RoleProxy, Field: func(s *Server) any { return (*string)(&s.Arguments) },
		Choices: []string{string(ArgumentsStrict), string(ArgumentsRepair)},
		Default: string(ArgumentsStrict), Widens: WhenLater, Traits: Unasked | Live | Sticky,
		Flag: Flag{Placeholder: "MODE",
			Help: "Refuse arguments of the wrong type (strict), or repair them where nothing is lost."},
	},
	{
		Name: "drop", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Drop },
		Widens: WhenAdded, Traits: Unasked | Live | Sticky,
		Flag: Flag{Placeholder: "KEY", Commas: true,
			Help: "Remove a top-level argument that your client adds, unless the tool's schema declares it."},
	},
	{
		Name: "sources", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Sources },
		Widens: ByLabel, Traits: Unasked | Live | Sticky | Summarized,
		Flag: Flag{Alias: "source", Placeholder: "PATTERN", Commas: true,
			Help: "Treat what these tools return as untrusted, so that it taints the session."},
	},
	{
		Name: "sinks", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Sinks },
		Widens: ByLabel, Traits: Unasked | Live | Sticky | Summarized,
		Flag: Flag{Alias: "sink", Placeholder: "PATTERN", Commas: true,
			Help: "In a tainted session, ask before a call of these tools."},
	},
	{
		Name: "allow", Shape: Set, Role: RoleProxy, Field: func(s *Server) any { return &s.Allow },
		Choices: []string{
			string(Roots), string(Elicitation), string(Sampling),
			string(Logging), string(Completions), string(Subscriptions),
		},
		Widens: WhenAdded, Traits: Unasked | Summarized, Asks: Phrase{10, "may use your client's %s"},
		Flag: Flag{Placeholder: "FEATURE", Commas: true,
			Help: "Let these pass the proxy: roots, elicitation, sampling, logging, completions, subscriptions."},
	},
	{
		Name: "prefix", Shape: Text, Role: RoleProxy, Field: func(s *Server) any { return &s.Prefix },
		Traits: Unasked | Live,
		Flag: Flag{Placeholder: "TEXT", Erasable: true,
			Help: "Put this before the names of tools and prompts when several servers are served together."},
	},
	{
		Name: "era", Shape: Text, Role: RoleProxy, Field: func(s *Server) any { return (*string)(&s.Era) },
		Choices: []string{string(EraModern), string(EraLegacy)}, Widens: Never, Traits: Unasked,
		Flag: Flag{Placeholder: "ERA",
			Help: "Use only protocol revision 2026-07-28 (modern), or only 2025-11-25 and earlier (legacy)."},
	},
	{
		Name: "from", Shape: Text, Role: RoleCode, Field: func(s *Server) any { return &s.From },
		Widens: WhenRegistry, Traits: Unasked | Summarized, Asks: Phrase{12, "fetches its code from %s"},
	},
}
