package sandbox

import "github.com/mcpcage/mcpcage/sandbox/internal/guarded"

// TestFirst makes a cage one of a runtime that must be tested before it is used.
func (p *Process) TestFirst(version string) {
	p.command.Claims.TestFirst, p.command.Claims.Version = true, version
}

// GrantByName opens a guarded file, as a grant of it would.
func (p *Plan) GrantByName(path string) {
	p.launch.Supervisor.Grants = append(p.launch.Supervisor.Grants, guarded.Grant{Path: path})
}

// IsSelfTest reports whether the plan is that of the self-test's cage.
func (p *Plan) IsSelfTest() bool { return len(p.launch.Args) > 0 && p.launch.Args[0] == cageInit }
