package recipes

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/lockfile/sensitive"
)

const (
	// In a service's host, this stands for the name of the customer's own site.
	tenantMark  = "{}"
	tenantWords = "site subdomain domain instance account org organization workspace tenant store shop"

	// A name that ends in one of these has a login for a service, or says whose account is meant.
	accountWords = secretWords + " password credentials id sid login username email cookie"
	secretWords  = "key apikey token apitoken accesstoken pat secret"
	// Only these may stand beside a service's name that is also an ordinary word.
	loginWords = "mcp api access personal auth oauth client refresh developer user account app application team"
	// A name of these words alone, such as BASE_URL, has the address of whichever service the server is for.
	instanceWords = "api base url uri host hostname endpoint domain instance site server"
)

var hostLabel = lazyregexp.New(`^[a-z0-9]([a-z0-9-]*[a-z0-9])?$`)

// services returns the well-known services in a setting's name. A service may take several words, as in NEW_RELIC_KEY.
func (s setting) services() (names []string) {
	const maxWords = 4
	words := s.words()
	isUnrelated := func(word string) bool { return !isOneOf(loginWords+" "+accountWords+" "+instanceWords, word) }
	for start := range words {
		for end := start + 1; end <= min(len(words), start+maxWords); end++ {
			name := strings.Join(words[start:end], "")
			isChance := slices.Contains(load().Ordinary, name) &&
				slices.ContainsFunc(slices.Concat(words[:start], words[end:]), isUnrelated)
			if load().Services[name] != nil && !isChance {
				names = append(names, name)
			}
		}
	}
	return names
}

// sharedHosts returns the hosts that all customers of a service use.
func sharedHosts(service string) []string {
	isTenants := func(host string) bool { return strings.HasPrefix(host, tenantMark) }
	return slices.DeleteFunc(slices.Clone(load().Services[service]), isTenants)
}

// tenantHosts returns the customer's own hosts that a setting names by their first label.
func tenantHosts(s setting) (hosts []lockfile.Host) {
	label := strings.ToLower(s.value)
	// Under a name such as SERVICENOW_INSTANCE_USER, the value is something else.
	site := setting{name: strings.TrimSuffix(strings.Join(s.words(), "_"), "_name")}
	if !site.endsIn(tenantWords) || !hostLabel().MatchString(label) || sensitive.IsSecret(s.name, s.value) {
		return nil
	}
	for _, service := range s.services() {
		for _, host := range load().Services[service] {
			if suffix, hasMark := strings.CutPrefix(host, tenantMark); hasMark {
				hosts = append(hosts, parseHosts(label+suffix, usualPort("https"))...)
			}
		}
	}
	return hosts
}

// ServiceHosts returns the hosts of the well-known services that the names of a server's variables mention, whichever
// server it is. Each variable is NAME or NAME=value.
func ServiceHosts(variables []string) (hosts []string) {
	for _, entry := range variables {
		name, value, _ := strings.Cut(entry, "=")
		s := setting{name: name, value: value}
		for _, service := range s.services() {
			hosts = append(hosts, sharedHosts(service)...)
		}
		for _, h := range tenantHosts(s) {
			hosts = append(hosts, h.String())
		}
	}
	return hosts
}

// logins returns the entry's own settings that hold a login or name an account. A variable counts even if its value is
// not known yet. A brokered secret doesn't, since a person has already said where that goes.
func (p *proposer) logins() (logins []setting) {
	for _, entry := range slices.Concat(p.Keys.Env, p.Keys.Secrets) {
		name := lockfile.VariableName(entry)
		value, isKnown := p.Values[name]
		if (value != "" || !isKnown) && !strings.HasPrefix(entry, name+"@") {
			logins = append(logins, setting{name: name, place: name})
		}
	}
	for _, s := range p.settings {
		if s.isArgument && s.value != "" {
			logins = append(logins, s)
		}
	}
	return slices.DeleteFunc(logins, func(s setting) bool { return !s.endsIn(accountWords) })
}

// isElsewhere reports whether a setting points the server at another instance of a service. An address that can't be
// read counts as another.
func (p *proposer) isElsewhere(service string) bool {
	usual := sharedHosts(service)
	isUsual := func(h lockfile.Host) bool {
		return slices.ContainsFunc(usual, func(host string) bool { return strings.HasSuffix("."+host, "."+h.String()) })
	}
	isSame := func(other string) bool { return slices.ContainsFunc(sharedHosts(other), isIn(usual)) }
	return slices.ContainsFunc(p.settings, func(s setting) bool {
		if s.value == "" || !s.endsIn(instanceWords) || !s.mayBeDestination() || s.mentions("webhook") {
			return false
		}
		hosts := hostsIn(s, p.settings)
		isGeneral := !slices.ContainsFunc(s.words(), func(word string) bool { return !isOneOf(instanceWords, word) })
		if !slices.ContainsFunc(s.services(), isSame) && (!isGeneral || len(hosts) == 0) {
			return false
		}
		if len(hosts) == 0 {
			hosts = parseHosts(s.value, usualPort("https"))
		}
		return !slices.ContainsFunc(hosts, isUsual)
	})
}

func isIn(list []string) func(string) bool {
	return func(text string) bool { return slices.Contains(list, text) }
}

// addServiceHosts proposes the API of each well-known service that the entry has a login for. The login is not
// brokered, since only a recipe knows how the server sends it. If the entry names no service and no host, a login such
// as API_KEY is for the service whose keys start that way, or else that the published package is named after.
//
// A server that has the project gets none. Nor does one that would get the project and has only the key of a model
// that it isn't named after: such a key is often optional, and the project is then the server's main job.
func (p *proposer) addServiceHosts(hasProject bool) {
	if len(p.recipe.Hosts) > 0 || p.Keys.AllowNet {
		return
	}
	var hosts []Item
	keepsProject := p.wantsProject() && p.mayGetProject()
	logins := p.logins()
	namesOne := slices.ContainsFunc(logins, func(s setting) bool { return s.services() != nil })
	for _, s := range logins {
		services, why := s.services(), "named by "+s.place
		if !namesOne && len(p.hosts) == 0 && s.isPlainLogin() && !slices.Contains(p.FromFile, s.name) {
			services, why = servicesInTitle(p.Keys), "for "+s.place+", going by the server's name"
		}
		issuer := issuerOf(cmp.Or(s.value, p.Values[s.name]))
		if issuer != "" && !namesOne && len(p.hosts) == 0 && s.endsIn(secretWords) { // an id may start the same way
			services, why = []string{issuer}, "for "+s.place+", going by how that key starts"
		}
		for _, service := range slices.DeleteFunc(services, p.isElsewhere) {
			if slices.Contains(p.FromFile, s.name) && !p.isNamedAfter(service) {
				continue
			}
			isAside := slices.Contains(load().Models, service) && !p.isNamedAfter(service)
			keepsProject = keepsProject && (isAside || p.recipe.Project == "read")
			for _, host := range sharedHosts(service) {
				hosts = append(hosts, Item{Value: host, Why: why})
			}
		}
	}
	for _, item := range hosts {
		if h := (lockfile.Host{Name: item.Value, Port: 443}); hasProject || keepsProject {
			p.withholdHost(h)
		} else {
			p.addHost(h, item.Why)
		}
	}
}

// issuerOf returns the well-known service whose keys start as this one does, or "".
func issuerOf(key string) string {
	for prefix, service := range load().Prefixes {
		if strings.HasPrefix(key, prefix) && sensitive.MayBeKey(key) {
			return service
		}
	}
	return ""
}

// isPlainLogin reports whether a login's name, such as API_KEY, leaves open whose it is. Under a name such as
// MCP_AUTH_TOKEN, it is one that the server asks of its own clients.
func (s setting) isPlainLogin() bool {
	isOther := func(word string) bool { return word == "mcp" || !isOneOf(loginWords+" "+accountWords, word) }
	return s.endsIn(secretWords) && !slices.ContainsFunc(s.words(), isOther)
}

// servicesInTitle returns the well-known services in the name of a server's package or image, or else in its scope.
func servicesInTitle(keys lockfile.Server) []string {
	code, _ := codeOf(keys)
	_, title, _ := strings.Cut(code, ":")
	if names := (setting{name: path.Base(title)}).services(); names != nil {
		return names
	}
	return setting{name: strings.TrimPrefix(path.Base(path.Dir(title)), "@")}.services()
}

// isNamedAfter reports whether the server's package, program or image has a service in its name.
func (p *proposer) isNamedAfter(service string) bool {
	names := []string{p.Keys.Image}
	if r, isPackage, _ := launcher.Parse(p.Keys.Command); isPackage {
		names = append(names, r.Name)
	} else {
		names = append(names, p.Keys.Command[:ownArguments(p.Keys)]...)
	}
	return strings.Contains(strings.ToLower(strings.Join(names, " ")), service)
}
