package main

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// probe tries one thing on a target that the test made.
func probe(action, target string) (string, error) {
	switch action {
	case "read":
		data, err := os.ReadFile(target)
		return string(data), err
	case "list":
		names, err := filepath.Glob(target)
		return strings.Join(names, " "), err
	case "write":
		return "written", os.WriteFile(target, []byte("from the server"), 0o644)
	case "copy":
		from, to, _ := strings.Cut(target, " ")
		data, err := os.ReadFile(from)
		return "copied", errors.Join(err, os.WriteFile(to, data, 0o644))
	case "rename":
		return "renamed", os.Rename(target, target+".moved")
	case "dial", "dial-unix":
		network := map[string]string{"dial": "tcp", "dial-unix": "unix"}[action]
		conn, err := net.DialTimeout(network, target, 5*time.Second)
		if err != nil {
			return "", err
		}
		return "connected", conn.Close()
	case "loopback":
		listener, err := net.Listen("tcp", "localhost:0")
		if err != nil {
			return "", err
		}
		defer listener.Close()
		return probe("dial", listener.Addr().String())
	case "env":
		value, ok := os.LookupEnv(target)
		if !ok {
			return "", fmt.Errorf("%s is not set", target)
		}
		return value, nil
	case "arguments":
		return fmt.Sprint(os.Args), nil
	case "view":
		wd, _ := os.Getwd()
		host, _ := os.Hostname()
		top, _ := filepath.Glob("/.d*")
		return fmt.Sprintln(wd, host, top, os.Environ()), nil
	}
	return probeNetwork(action, target)
}
