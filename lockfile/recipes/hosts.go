package recipes

import (
	"cmp"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
)

// A connection string may hold a password with any character in it, unescaped. So a host is taken from a value only
// where no reading of that value could make it a part of the password.

const (
	// Under these words, an address is one that the server listens on, tells others, avoids, or leaves to its launcher.
	notDestination = `listen bind redirect callback public cors origin origins allowed blocked block deny denied exclude
		bypass proxy npm uv pip referer referrer`
	addressWords = "host hosts hostname server servers addr address ip endpoint url uri dsn broker brokers domain"
	// Under these, an address on this machine is likely the server's own.
	ownAddressWords = "http server transport sse mcp"
	// In any text under these, an address is meant, however secret the rest is.
	connectionWords = "url uri dsn connection endpoint"
)

// usualPorts returns, by port, the schemes and products that use it.
func usualPorts() map[string]string {
	return map[string]string{
		"80": "http ws", "443": "https wss grpcs", "5432": "postgres postgresql pg", "3306": "mysql mariadb",
		"6379": "redis rediss valkey", "27017": "mongodb mongo", "1433": "mssql sqlserver", "7687": "neo4j bolt",
		"5672": "amqp", "5671": "amqps", "4222": "nats", "1883": "mqtt", "8883": "mqtts", "1521": "oracle",
		"9092": "kafka", "9042": "cassandra", "11211": "memcached", "11434": "ollama", "389": "ldap", "636": "ldaps",
	}
}

// usualPort returns the port of a URL's scheme, or of the product that a name mentions, or "".
func usualPort(word string) string {
	for port, words := range usualPorts() {
		if isOneOf(words, word) {
			return port
		}
	}
	return ""
}

// impliedPorts returns the ports for a host such as IMAP_HOST that has none. Unlike in [usualPorts], a protocol may
// have two, and its port alone says nothing about a host.
func (s setting) impliedPorts() []string {
	ports := map[string]string{"imap": "993", "smtp": "465 587", "ssh": "22", "sftp": "22", "clickhouse": "8443 8123"}
	for _, word := range s.words() {
		if ports[word] != "" {
			return strings.Fields(ports[word])
		}
	}
	return nil
}

// isProductPort reports whether a port belongs to a database or the like, so that no MCP server would listen on it.
func isProductPort(port string) bool {
	return usualPorts()[port] != "" && port != "80" && port != "443"
}

// mayBeDestination is false for a setting whose name says that the server doesn't connect to an address in it.
func (s setting) mayBeDestination() bool {
	// These prefixes only say that a framework passes the variable to browsers too.
	s.name = strings.TrimPrefix(strings.TrimPrefix(s.name, "NEXT_PUBLIC_"), "EXPO_PUBLIC_")
	return !s.mentions(notDestination) && !strings.Contains(s.squeezed(), "useragent")
}

var (
	urlStart = lazyregexp.New(`(?i)([a-z][a-z0-9]*)(\+[a-z0-9]+)?://`)
	// As in user:password@tcp(host:3306)/db.
	goAddress = lazyregexp.New(`@tcp\(([^()]+)\)/[^@]*$`)
	// As in "host=db port=5432" and "Server=tcp:db,1433;".
	hostKeyword = lazyregexp.New(`(?i)(?:^|[; ])(host|server|data source) *= *(?:tcp:)?([\w.-]+)(?:[,:](\d+))?(?:$|[; ])`)
	portKeyword = lazyregexp.New(`(?i)(?:^|[; ])port *= *(\d+)(?:$|[; ])`)
	// A password may be in quotes or braces, and then hold what looks like other keywords.
	passwordKeyword = lazyregexp.New(`(?i)\b(?:password|pwd) *= *(?:'(?:[^'\\]|\\.|'')*'|"(?:[^"]|"")*"|\{[^}]*\}|[^; ]*)`)
	// As in localhost:7233, and user/password@localhost:1521/service.
	localAddress = lazyregexp.New(`(?:^|@)(?://)?((?:localhost|127\.0\.0\.1):\d+)(?:$|[/:][^@]*$)`)
	// A subdomain of this length may be a webhook's key.
	longLabel = lazyregexp.New(`([a-z\d]{12,}).*\..*\.`)
)

// hostsIn returns the hosts that a setting tells the server to connect to. all are the server's settings.
func hostsIn(s setting, all []setting) []lockfile.Host {
	if sensitive.IsSecretName(s.name) && !s.mentions(connectionWords) {
		return nil
	}
	s.value = passwordKeyword().ReplaceAllString(s.value, "")
	if strings.Contains(s.value, "://") {
		return withSiblingPort(hostsInURLs(s.value), s, all)
	}
	if found := goAddress().FindStringSubmatch(s.value); found != nil {
		return parseHosts(found[1], usualPort("mysql"))
	}
	if found := hostKeyword().FindStringSubmatch(s.value); found != nil {
		port := usualPort("postgres")
		if named := portKeyword().FindStringSubmatch(s.value); named != nil {
			port = named[1]
		} else if !strings.EqualFold(found[1], "host") {
			port = usualPort("sqlserver")
		}
		return parseHosts(found[2], cmp.Or(found[3], port))
	}
	if hosts := hostsInPair(s, all); hosts != nil {
		return hosts
	}
	if found := localAddress().FindStringSubmatch(s.value); found != nil && !s.mentions(ownAddressWords) {
		return parseHosts(found[1], "")
	}
	return hostOfLonePort(s, all)
}

func hostsInURLs(text string) (hosts []lockfile.Host) {
	starts := urlStart().FindAllStringSubmatchIndex(text, -1)
	// A URL inside another is a part of its password, path or query.
	if len(starts) > 1 {
		isInside := func(at []int) bool { return !strings.ContainsAny(text[at[0]-1:at[0]], ",; \t\n\"'") }
		starts = append(starts[:1], slices.DeleteFunc(starts[1:], isInside)...)
	}
	for i, at := range starts {
		scheme, rest := strings.ToLower(text[at[2]:at[3]]), text[at[1]:]
		if i+1 < len(starts) {
			rest = text[at[1]:starts[i+1][0]]
		}
		if scheme == "sqlserver" { // whose login follows the host
			rest, _, _ = strings.Cut(rest, ";")
		}
		end := strings.IndexAny(rest+"/", "/?# \t\n\"'")
		authority := rest[:end]
		found := parseHosts(authority[strings.LastIndexByte(authority, '@')+1:], usualPort(scheme))
		if strings.Contains(rest[end:], "@") || strings.Contains(authority, ";") && strings.Contains(authority, "@") {
			isWeb := strings.HasPrefix(scheme, "http") && !strings.ContainsAny(authority, ":@")
			found = slices.DeleteFunc(found, func(h lockfile.Host) bool { return !isWeb && !h.IsLoopback() })
		}
		if scheme != "file" && !strings.HasSuffix(text[:at[1]], "+srv://") { // SRV records name the real hosts
			hosts = append(hosts, found...)
		}
	}
	return hosts
}

// stem returns what the name of an address shares with those of its port and its login, as "pg" does for PGHOST.
func (s setting) stem() (stem string, isHost bool) {
	stem, isHost = strings.CutSuffix(strings.TrimSuffix(s.squeezed(), "name"), "host")
	if words := s.words(); !isHost && s.endsIn(addressWords) {
		stem = strings.TrimSuffix(strings.Join(words[:len(words)-1], ""), "base")
	}
	return stem, isHost
}

// sibling returns the value of the setting whose name is the stem and then one of the words, or "".
func sibling(all []setting, stem, words string) string {
	for _, other := range all {
		if rest, found := strings.CutPrefix(other.squeezed(), stem); found && isOneOf(words, rest) && other.value != "" {
			return other.value
		}
	}
	return ""
}

// siblingPort returns the port that a setting of its own gives an address, or "".
func siblingPort(s setting, all []setting) string {
	stem, _ := s.stem()
	if stem == "" { // PORT is not for --host
		all = slices.DeleteFunc(slices.Clone(all), func(other setting) bool { return other.isArgument != s.isArgument })
	}
	port := cmp.Or(sibling(all, s.squeezed(), "port"), sibling(all, stem, "port"))
	if _, err := strconv.ParseUint(port, 10, 16); err != nil { // a placeholder
		return ""
	}
	return port
}

// withSiblingPort adds to a URL's host the same host at the port of another setting, as with X_URL and X_PORT.
func withSiblingPort(hosts []lockfile.Host, s setting, all []setting) []lockfile.Host {
	stem, _ := s.stem()
	if len(hosts) != 1 || stem == "" || s.mentions(ownAddressWords) || hosts[0].Port != 80 && hosts[0].Port != 443 {
		return hosts
	}
	return append(hosts, parseHosts(hosts[0].Name, siblingPort(s, all))...)
}

// hostOfLonePort reads a setting such as REDIS_PORT. With no host beside it, the product is on this machine.
func hostOfLonePort(s setting, all []setting) []lockfile.Host {
	stem, isPort := strings.CutSuffix(s.squeezed(), "port")
	isAddress := func(other setting) bool {
		own, isHost := other.stem()
		return strings.HasPrefix(own, stem) && (isHost || other.endsIn(addressWords))
	}
	if !isPort || !isProductPort(usualPort(stem)) || slices.ContainsFunc(all, isAddress) {
		return nil
	}
	return parseHosts(lockfile.Localhost, s.value)
}

// hostsInPair reads a bare host, whose port may be in a setting of its own, as with PGHOST and PGPORT.
func hostsInPair(s setting, all []setting) []lockfile.Host {
	stem, isHost := s.stem()
	if !isHost && !s.endsIn(addressWords) {
		return nil
	}
	port := cmp.Or(siblingPort(s, all), usualPort(stem))
	for _, word := range s.words() {
		port = cmp.Or(port, usualPort(word))
	}
	if strings.Contains(s.value, "@") { // what stands before that is a login
		return nil
	}
	list, _, _ := strings.Cut(s.value, "/")
	hosts := parseHosts(list, port)
	if hosts == nil && port == "" && (isHost || s.endsIn("server")) {
		for _, implied := range s.impliedPorts() {
			hosts = append(hosts, parseHosts(list, implied)...)
		}
	}
	if hosts == nil && port == "" && (isHost || s.endsIn("endpoint url domain")) {
		hosts = slices.DeleteFunc(parseHosts(list, usualPort("https")), lockfile.Host.IsAddress)
	}
	// With nothing to say whose they are, HOST and PORT are the server's own.
	isAnothers := isProductPort(port) || sibling(all, stem, "user username password pass database db") != ""
	if isHost && !isAnothers && (stem == "" || stem == "mcp" || s.mentions("http server transport sse")) {
		return slices.DeleteFunc(hosts, lockfile.Host.IsLoopback)
	}
	return hosts
}

// parseHosts reads a list of HOST[:PORT]. It leaves out a name with no dot, which could be any word.
func parseHosts(list, port string) (hosts []lockfile.Host) {
	for _, text := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ';' }) {
		text = strings.TrimSpace(text)
		name, own, err := net.SplitHostPort(text)
		if err != nil {
			name, own = strings.Trim(text, "[]"), port
		}
		h, err := lockfile.ParseHost(net.JoinHostPort(name, own))
		if h.IsLocalhost() {
			h.Name = lockfile.Localhost
		}
		if err == nil && h.Port != 0 && (h.IsAddress() || strings.Contains(h.Name, ".")) && h.Name[0] != '*' {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

// mayBeKey reports whether knowing a host's name may be all that it takes to use the host, as with some webhooks.
func mayBeKey(h lockfile.Host, s setting) bool {
	label := longLabel().FindStringSubmatch(h.Name)
	isWeb := strings.Contains(s.value, "http") || h.Port == lockfile.DefaultPort
	if label == nil || s.inLock || !isWeb {
		return false
	}
	return strings.ContainsAny(label[1], "0123456789") || strings.Contains(h.Name, "hook") ||
		s.mentions("hook webhook notify")
}

// isPrivateName reports whether only a private network can have a name.
func isPrivateName(name string) bool {
	return strings.HasSuffix(name, ".home.arpa") ||
		strings.Contains(name, ".") && isOneOf("internal local lan localhost", name[strings.LastIndexByte(name, '.')+1:])
}

// addOwnHosts proposes the hosts in the server's settings. It reports whether they take the place of the recipe's.
func (p *proposer) addOwnHosts() (isElsewhere bool) {
	for _, s := range p.settings {
		replaces := slices.Contains(p.recipe.SelfHosted, s.name) && s.value != ""
		if p.Keys.AllowNet || !s.mayBeDestination() && !replaces {
			continue
		}
		if strings.Contains(s.value, "mongodb+srv://") {
			p.note("%s needs SRV records, which a cage can't look up; write it as mongodb:// with the hosts", s.place)
		}
		hosts := append(hostsIn(s, p.settings), tenantHosts(s)...)
		// A server that is told github.com connects to api.github.com.
		isUsual := len(hosts) == 1 && slices.ContainsFunc(p.recipe.Hosts, func(usual string) bool {
			return strings.HasSuffix("."+usual, "."+hosts[0].String())
		})
		isElsewhere = isElsewhere || replaces && !isUsual
		for _, h := range hosts {
			p.addOwnHost(h, s)
		}
	}
	return isElsewhere
}

// addRecipeHosts proposes the recipe's hosts and secrets. A server that has the project gets none off this machine.
func (p *proposer) addRecipeHosts(hasProject bool) {
	for _, h := range (lockfile.Server{Egress: p.recipe.Hosts}).HostRules().Allow {
		if !hasProject || h.IsLoopback() {
			p.addHost(h, fromRecipe)
		} else {
			p.withholdHost(h)
		}
	}
	if hasProject {
		return
	}
	p.Bindings = p.recipe.Secrets
	for _, entry := range p.recipe.Secrets {
		// With no value, a secret would be looked up in the store.
		if name := lockfile.VariableName(entry); slices.Contains(p.Keys.Env, name) && p.Values[name] != "" {
			p.add(Item{Key: "secrets", Value: entry, Why: fromRecipe})
		}
	}
}

func (p *proposer) withholdHost(h lockfile.Host) {
	if !p.Keys.HostRules().Allows(h) {
		p.note("%s is not proposed, since the server can read the project; a call that needs it gives the command", h)
	}
}

func (p *proposer) addOwnHost(h lockfile.Host, s setting) {
	switch {
	case IsTelemetry(h.Name) || !p.MayReach(h):
	case mayBeKey(h, s):
		p.hosts = append(p.hosts, h)
		p.note("the host in %s may itself be a secret, so it is not proposed; `mcpcage egress allow` keeps a host "+
			"out of mcp.lock", s.place)
	default:
		why, first := "named by "+s.place, len(p.Items)
		if p.addHost(h, why) && isPrivateName(h.Name) {
			p.add(Item{Key: "egress_private", Value: h.Name, Why: why})
		}
		for i := first; i < len(p.Items); i++ {
			p.Items[i].ExposesProject = !h.IsLoopback() && p.hasUnnamedProject()
		}
	}
}

func (p *proposer) addHost(h lockfile.Host, why string) (added bool) {
	p.hosts = append(p.hosts, h)
	isBound := func(s lockfile.Secret) bool { return s.Host == h }
	listed := lockfile.Server{Egress: p.Keys.Egress}.HostRules()
	if listed.Allows(h) || slices.ContainsFunc(p.Keys.ParsedSecrets(), isBound) {
		return false
	}
	p.add(Item{Key: "egress", Value: h.String(), Why: why})
	return true
}
