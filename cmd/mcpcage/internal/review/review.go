// Package review does the work of lock and verify: it captures a lock's servers
// in parallel and reports how each compares with the lock.
package review

import (
	"runtime"
	"strings"
	"sync"

	"github.com/mcpcage/mcpcage/cmd/mcpcage/internal/host"
	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/render"
)

// Progress is told what a server is waiting for. An empty step means that it is done.
type Progress func(server, step string)

// A job is one server being captured, with its part of the report.
type job struct {
	server host.Server
	report render.Server
}

func newJob(m host.Machine, lock *lockfile.File, name string, config lockfile.Server, progress Progress) *job {
	return &job{
		server: host.Server{Machine: m, Lock: lock, Name: name, Config: config, Progress: func(step string) { progress(name, step) }},
		report: render.Server{Name: name, Config: config},
	}
}

// runAll runs the jobs in parallel. One's failure goes in its own report.
func runAll(jobs []*job, do func(*job) error) {
	// Servers mostly wait while they start, so there can be more than there are cores.
	slots := make(chan struct{}, max(8, runtime.GOMAXPROCS(0)))
	var wg sync.WaitGroup
	for _, j := range jobs {
		wg.Go(func() {
			slots <- struct{}{}
			defer func() { <-slots }()
			defer j.server.Progress("")
			err := do(j)
			j.report.Package, j.report.Version = j.server.Package()
			j.report.Packages = len(j.server.Packages)
			if err != nil {
				j.fail(err)
			}
		})
	}
	wg.Wait()
}

func (j *job) fail(err error) {
	j.report.Status, j.report.Problem = render.Failed, render.NewProblem(err)
	j.report.Definitions, j.report.Changes = nil, nil
}

func (j *job) note(text string) { j.report.Notes = append(j.report.Notes, text) }

// noteUnset comes before any drift: which variables are set can change what a server lists.
func (j *job) noteUnset() {
	if unset := j.server.Unset(); len(unset) > 0 {
		j.note("declared in env but not set here, which can change what the server lists: " + strings.Join(unset, ", "))
	}
}

func (j *job) compare(locked *lockfile.Definitions) {
	j.report.Changes = lockfile.Compare(locked, j.report.Definitions)
	for i := range j.report.Changes {
		c := &j.report.Changes[i]
		c.Name = j.server.Redact(c.Name)
		for k := range c.Fields {
			c.Fields[k].New = j.server.Redact(c.Fields[k].New)
		}
	}
}

func newReport(lock *lockfile.File, jobs []*job) *render.Report {
	r := &render.Report{Lock: lock.Path()}
	for _, j := range jobs {
		r.Servers = append(r.Servers, j.report)
	}
	return r
}

// NoServers is the error for a lock that has none.
func NoServers(path string) error {
	return host.Errorf("%s has no servers", path).Hint("add one with `mcpcage lock --name NAME -- COMMAND...`")
}
