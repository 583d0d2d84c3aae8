package host

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/sandbox"
	"github.com/mcpcage/mcpcage/sandbox/egress"
	"github.com/mcpcage/mcpcage/sandbox/secrets"
)

// Store returns this machine's secrets.
func (m Machine) Store() secrets.Store { return secrets.Store(m.StateDir) }

// fetched holds every value that was read from the store for a server, so that none is logged, even after it was replaced.
type fetched struct {
	mu     sync.Mutex
	values map[string][]string
}

func (f *fetched) add(name, value string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !slices.Contains(f.values[name], value) {
		f.values[name] = append(f.values[name], value)
	}
}

func (f *fetched) of(name string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.values[name])
}

// SecretNames lists the server's secrets, each once.
func (s *Server) SecretNames() (names []string) {
	for _, secret := range s.Config.ParsedSecrets() {
		if !slices.Contains(names, secret.Name) {
			names = append(names, secret.Name)
		}
	}
	return names
}

// Stored returns the server's secrets that would come from the store. A variable wins, unless it is empty.
func (s *Server) Stored() ([]secrets.Entry, error) {
	names := s.SecretNames()
	if names = slices.DeleteFunc(names, s.hasValue); len(names) == 0 {
		return nil, nil
	}
	entries, err := s.Store().List()
	return slices.DeleteFunc(entries, func(e secrets.Entry) bool { return !slices.Contains(names, e.Name) }), err
}

func (s *Server) hasValue(name string) bool {
	value, _ := s.lookUp(name)
	return value != ""
}

// fromStore returns the entries of the secrets key that would draw on the store. If that can't be read, any of them might.
func (s *Server) fromStore() []string {
	stored, err := s.Stored()
	return slices.DeleteFunc(slices.Clone(s.Config.Secrets), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "@")
		return err == nil && !slices.ContainsFunc(stored, func(e secrets.Entry) bool { return e.Name == name })
	})
}

// MissingSecrets lists those that are neither in the environment nor in the store.
func (s *Server) MissingSecrets() []string {
	stored, err := s.Stored()
	return slices.DeleteFunc(s.SecretNames(), func(name string) bool {
		return err != nil || s.hasValue(name) || slices.ContainsFunc(stored, func(e secrets.Entry) bool { return e.Name == name })
	})
}

// MissingSecretHint says how to supply one.
func MissingSecretHint(name string) string {
	return "the secret " + name + " has no value here; store one with `mcpcage secrets set " + name + "`, or export it"
}

// Fetch returns a secret's value, or "" if it has none.
func (s *Server) Fetch(ctx context.Context, name string) (string, error) {
	if value, _ := s.lookUp(name); value != "" {
		return value, nil
	}
	value, found, err := s.Store().Get(ctx, name)
	if found {
		s.fetched.add(name, value)
	}
	return value, err
}

// secretValues returns those of the server's secrets that this process has seen, each with its name.
func (s *Server) secretValues() (names, values []string) {
	for _, name := range s.SecretNames() {
		own, _ := s.lookUp(name)
		for _, value := range append(s.fetched.of(name), own) {
			for _, part := range []string{value, passwordIn(value)} {
				if part != "" {
					names, values = append(names, name), append(values, part)
				}
			}
		}
	}
	return names, values
}

// giveSecrets puts each secret's value or placeholder in the cage's environment, and returns those for the broker.
func (s *Server) giveSecrets(ctx context.Context, cage *sandbox.Config) (bound []egress.Secret, err error) {
	values := map[string]string{}
	for _, name := range s.SecretNames() {
		if values[name], err = s.Fetch(ctx, name); err != nil {
			return nil, err
		}
	}
	for _, secret := range s.Config.ParsedSecrets() {
		value := values[secret.Name]
		switch {
		case secret.Brokered() && cage.AllowNet:
			return nil, Errorf("%s can't be brokered, because your personal grants give it the whole network", secret.Name).Hint("take that away with %s", s.Command("grant --no-allow-net"))
		case value == "":
			continue
		case secret.Brokered() && strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r == 0x7f }):
			return nil, Errorf("%s can't go in a request: its value holds a line break or another control character", secret.Name).Hint("set it again without; a key that the server signs with can't be brokered")
		case secret.Brokered():
			bound = append(bound, egress.Secret{Name: secret.Name, Value: value, Host: egress.Host(secret.Host), Header: secret.Header, Query: secret.Query})
			value = bound[len(bound)-1].Placeholder()
		}
		cage.Env = append(slices.Clip(cage.Env), secret.Name+"="+value)
	}
	return bound, nil
}

var reference = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\$?\$\{[\w.-]+\}`) })

// replaceReferences calls value for each ${NAME} of a variable or secret that c declares. $${NAME} stands for the text itself.
func replaceReferences(c lockfile.Server, text string, value func(name string) string) string {
	if !strings.Contains(text, "${") {
		return text
	}
	return reference().ReplaceAllStringFunc(text, func(match string) string {
		name := strings.Trim(match, "${}")
		declares := func(entry string) bool { return entry[:strings.IndexAny(entry+"=", "=@")] == name }
		switch {
		case name == "root" || !slices.ContainsFunc(slices.Concat(c.Env, c.Secrets), declares):
			return match
		case match[1] == '$':
			return match[1:]
		}
		return value(name)
	})
}

// UndeclaredReferences lists the names in the command's ${NAME} that nothing fills.
func (s *Server) UndeclaredReferences() (names []string) {
	rest := replaceReferences(s.granted(), strings.ReplaceAll(strings.Join(s.Config.Command, " "), "$${", ""), func(string) string { return "" })
	for _, match := range reference().FindAllString(rest, -1) {
		if name := strings.Trim(match, "${}"); name != "root" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// fillCommand runs last, so a value reaches only init's pipe: no cache key, no grant, no runtime's command line.
func (s *Server) fillCommand(cage *sandbox.Config) (err error) {
	cage.Command = slices.Clone(cage.Command)
	for i, word := range cage.Command {
		if isProgram := i == 0 && cage.Image == ""; isProgram || len(cage.Exec) > 0 {
			continue
		}
		cage.Command[i] = replaceReferences(s.granted(), word, func(name string) string {
			at := slices.IndexFunc(cage.Env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
			if at >= 0 {
				return cage.Env[at][len(name)+1:]
			}
			e := Errorf("its command needs ${%s}, which has no value here", name)
			if e.ran, err = true, e; slices.Contains(s.SecretNames(), name) { // it counts as a server that fails for want of a variable
				e.hints = []string{MissingSecretHint(name)}
			} else {
				e.hints = []string{"export it for lock and verify, and set it in the env of your client's entry"}
			}
			return ""
		})
	}
	return err
}
