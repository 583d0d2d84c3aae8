// Package model evaluates a Seatbelt profile, for tests. It shares no code with the package that writes profiles.
//
// It follows what other projects report of Seatbelt, and refuses what they report to fail: a long string, and a
// regular expression that Seatbelt would misread or write out at great length. It is no evidence of what macOS does.
package model

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// An Access is something that a program tries.
type Access struct {
	Operation string // such as file-read-data
	Path      string // with no symlinks, or "" for an address or a process
	Type      string // REGULAR-FILE, DIRECTORY, SYMLINK or SOCKET
	Address   string // such as "tcp localhost:80"
	Target    string // of a signal: same-sandbox or others
}

// A Profile is a list of rules. It is not safe for concurrent use.
type Profile struct{ rules []rule }

type rule struct {
	allows     bool
	errno      string
	operations []string
	filters    []filter
}

type filter func(Access) bool

// A form is a word, a string or a list.
type form struct {
	text string
	list []form
}

var token = regexp.MustCompile(`^(?:\s+|;.*|[()]|#"[^"]*"|"[^"\\]*"|[\w*-]+)`)

// Parse reads a profile with its parameters.
func Parse(text string, parameters map[string]string) (*Profile, error) {
	const maxString = 1024
	stack := [][]form{nil}
	for text != "" {
		t := token.FindString(text[:min(len(text), maxString)])
		switch top := len(stack) - 1; {
		case t == "" || t == ")" && top == 0:
			return nil, fmt.Errorf("can't read %.60q", text)
		case t == "(":
			stack = append(stack, nil)
		case t == ")":
			stack = append(stack[:top-1], append(stack[top-1], form{list: stack[top]}))
		case t[0] != ';' && strings.TrimSpace(t) != "":
			stack[top] = append(stack[top], form{text: strings.Trim(strings.TrimPrefix(t, "#"), `"`)})
		}
		text = text[len(t):]
	}
	if len(stack) != 1 || len(stack[0]) == 0 {
		return nil, errors.New("a list has no end")
	}
	p, s := &Profile{}, scope{parameters, map[string]filter{}}
	for _, f := range stack[0][1:] { // after the version
		if len(f.list) == 3 && f.list[0].text == "define" {
			var err error
			if s.defined[f.list[1].text], err = s.compile(f.list[2]); err != nil {
				return nil, err
			}
			continue
		}
		if len(f.list) < 2 || f.list[0].text != "allow" && f.list[0].text != "deny" {
			return nil, fmt.Errorf("%v is no rule", f)
		}
		r := rule{allows: f.list[0].text == "allow"}
		for _, part := range f.list[1:] {
			if part.list == nil && s.defined[part.text] == nil {
				r.operations = append(r.operations, part.text)
				continue
			}
			if len(part.list) == 3 && part.list[0].text == "with" && part.list[1].text == "errno" {
				r.errno = part.list[2].text
				continue
			}
			compiled, err := s.compile(part)
			if err != nil {
				return nil, err
			}
			r.filters = append(r.filters, compiled)
		}
		p.rules = append(p.rules, r)
	}
	return p, nil
}

// Allows reports whether the profile allows the access.
func (p *Profile) Allows(a Access) bool { return p.decide(a).allows }

// SeemsMissing reports whether the access is refused as if there were no such file.
func (p *Profile) SeemsMissing(a Access) bool { return p.decide(a).errno == "ENOENT" }

// decide returns the last rule that matches among those for the narrowest operation that has one.
func (p *Profile) decide(a Access) rule {
	operations := []string{a.Operation}
	for name := a.Operation; name != ""; name = name[:max(0, strings.LastIndexByte(name, '-'))] {
		operations = append(operations, name+"*")
	}
	for _, operation := range append(operations, "default") {
		for _, r := range slices.Backward(p.rules) {
			if slices.Contains(r.operations, operation) && (r.filters == nil || holdsAny(r.filters, a)) {
				return r
			}
		}
	}
	return rule{allows: true}
}

func holdsAny(filters []filter, a Access) bool {
	return slices.ContainsFunc(filters, func(f filter) bool { return f(a) })
}

// A scope has what the names in a filter stand for.
type scope struct {
	parameters map[string]string
	defined    map[string]filter
}

func (s scope) compile(f form) (filter, error) {
	if known := s.defined[f.text]; known != nil {
		return known, nil
	}
	if len(f.list) < 2 {
		return nil, fmt.Errorf("%v is no filter", f)
	}
	name, argument := f.list[0].text, f.list[1].text
	var parts []filter
	for _, part := range f.list[1:] {
		switch {
		case part.list == nil && !strings.HasPrefix(name, "require-"):
		case part.list != nil && part.list[0].text == "param":
			argument = s.parameters[part.list[1].text]
			if !strings.HasPrefix(argument, "/") {
				return nil, fmt.Errorf("the parameter %s is no absolute path", part.list[1].text)
			}
		default:
			compiled, err := s.compile(part)
			if err != nil {
				return nil, err
			}
			parts = append(parts, compiled)
		}
	}
	if parts != nil {
		return combine(name, parts)
	}
	return simple(name, argument, f.list[len(f.list)-1].text)
}

func combine(name string, parts []filter) (filter, error) {
	switch name {
	case "require-all":
		return func(a Access) bool { return !slices.ContainsFunc(parts, func(f filter) bool { return !f(a) }) }, nil
	case "require-any", "remote", "local":
		return func(a Access) bool { return holdsAny(parts, a) }, nil
	case "require-not":
		return func(a Access) bool { return !parts[0](a) }, nil
	}
	return nil, errors.New("unknown filter " + name)
}

func simple(name, argument, last string) (filter, error) {
	switch name {
	case "literal", "path-literal":
		return func(a Access) bool { return a.Path == argument }, nil
	case "subpath":
		return func(a Access) bool { return strings.HasPrefix(a.Path+"/", argument+"/") }, nil
	case "prefix":
		return func(a Access) bool { return strings.HasPrefix(a.Path, argument) }, nil
	case "vnode-type":
		return func(a Access) bool { return a.Type == argument }, nil
	case "target":
		return func(a Access) bool { return a.Target == argument }, nil
	case "remote", "local":
		return func(a Access) bool { return a.Address == argument+" "+last || a.Address != "" && last == "*:*" }, nil
	case "regex":
		if err := checkExpression(argument); err != nil {
			return nil, err
		}
		expression, err := regexp.Compile(bytewise(argument))
		var path string
		var matched bool
		return func(a Access) bool {
			if a.Path != path { // a call asks several times about one path
				path, matched = a.Path, expression.MatchString(bytewise(a.Path))
			}
			return matched
		}, err
	case "sysctl-name", "sysctl-name-prefix", "global-name", "xpc-service-name-prefix", "ipc-posix-name-prefix",
		"fcntl-command", "socket-domain", "socket-protocol":
		return func(Access) bool { return false }, nil
	}
	return nil, errors.New("unknown filter " + name)
}

// bytewise makes a character of each byte, since the kernel knows no UTF-8.
func bytewise(text string) string {
	runes := make([]rune, len(text))
	for i := range len(text) {
		runes[i] = rune(text[i])
	}
	return string(runes)
}
