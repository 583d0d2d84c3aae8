package main

import "github.com/mcpcage/mcpcage/lockfile"

// Aging is the flag of the commands that pick releases.
type Aging struct {
	MinAge *lockfile.Age `placeholder:"AGE" help:"Pass over releases younger than this, such as 7d or 12h; 0 takes any. Default: min_age in mcp.lock, or 3d."`
}
