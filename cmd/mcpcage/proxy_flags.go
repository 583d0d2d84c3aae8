package main

import (
	"strings"
	"time"

	"github.com/mcpcage/mcpcage/monitor"
	"github.com/mcpcage/mcpcage/monitor/proxy"
)

// parseProxy reads a proxy's line without kong, whose grammar takes milliseconds to build. It returns nil for any line
// that is not plainly right, and so leaves help and errors to kong. A test keeps the two in agreement.
func parseProxy(args []string) (*proxyCmd, *Globals) {
	if len(args) == 0 || args[0] != "proxy" {
		return nil, nil
	}
	c, g := &proxyCmd{}, &Globals{Timeout: monitor.DefaultTimeout}
	c.CallTimeout, c.EgressHold, c.Recheck = monitor.DefaultCallTimeout, proxy.DefaultHold, monitor.DefaultRecheck
	targets := map[string]any{
		"--lock": &g.LockPath, "--runtime": &g.Runtime, "--timeout": &g.Timeout,
		"--name": &c.Name, "--env-file": &c.EnvFile, "--policy": &c.Policy, "--session": &c.Session,
		"--call-timeout": &c.CallTimeout, "--egress-hold": &c.EgressHold, "--recheck": &c.Recheck,
	}
	for args = args[1:]; len(args) > 0; args = args[1:] {
		if args[0] == "--strict" {
			c.Strict = true
			continue
		}
		flag, value, isJoined := strings.Cut(args[0], "=")
		if !isJoined && len(args) > 1 {
			args = args[1:]
			value = args[0]
		}
		if value == "" || value[0] == '-' || !setFlag(targets[flag], value) {
			return nil, nil
		}
	}
	return c, g
}

func setFlag(target any, value string) (ok bool) {
	var err error
	switch target := target.(type) {
	case *string:
		*target = value
	case *[]string:
		*target = append(*target, value)
	case *time.Duration:
		*target, err = time.ParseDuration(value)
	default:
		return false
	}
	return err == nil
}
