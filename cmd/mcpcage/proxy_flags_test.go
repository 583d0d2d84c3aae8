package main

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func TestParseProxyAgreesWithKong(t *testing.T) {
	parser, err := newParser(new(cli))
	if err != nil {
		t.Fatal(err)
	}
	bare, err := parser.Parse([]string{"proxy"})
	if err != nil {
		t.Fatal(err)
	}
	all := []string{"proxy"}
	for i, flag := range bare.Flags() {
		switch name := "--" + flag.Name; {
		case name == "--help" || name == "--version":
		case flag.IsBool():
			all = append(all, name)
		default:
			all = append(all, name, "7s", fmt.Sprintf("%s=%dms", name, i))
		}
	}
	odd := []string{"proxy", "--policy", "a,b=c", "--name=a b=c", "--lock", "~/${root}"}
	for _, line := range [][]string{{"proxy"}, all, odd} {
		var want cli
		parser, _ := newParser(&want)
		if _, err := parser.Parse(line); err != nil {
			t.Fatal(err)
		}
		command, globals := parseProxy(line)
		if !reflect.DeepEqual(command, &want.Proxy) || !reflect.DeepEqual(globals, &want.Globals) {
			t.Errorf("%q gave\n%+v %+v, but kong\n%+v %+v", line, command, globals, want.Proxy, want.Globals)
		}
	}
	for _, rest := range []string{
		"--help", "-h", "--version", "files", "--name", "--name=", "--name --strict", "--name a b", "--unknown a",
		"--timeout soon", "--strict=false", "--strict false", "-- --name a",
	} {
		if command, _ := parseProxy(strings.Fields("proxy " + rest)); command != nil {
			t.Errorf("%q was not left to kong", rest)
		}
	}
}
