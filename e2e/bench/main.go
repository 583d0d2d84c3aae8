//go:build linux

// Bench measures mcpcage beside its baselines, in one run, and prints a table. docs/performance.md has the method.
//
//	go run ./e2e/bench [-dir DIR] [-runtimes runc,builtin,docker] [-only start,calls,memory,scale] [-brief] SERVERS.json
//
// It exits with 1 if a target is missed. Docker's and landlock's rows have none. The part "lock" only locks the
// servers, for .ci/landlock.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// A bench is one run.
type bench struct {
	dir, self, servers string
	runtimes           []string
	brief, missed      bool
}

func main() {
	log.SetFlags(0)
	if len(os.Args) > 2 && os.Args[1] == "echo" {
		echo(os.Args[2])
		return
	} else if len(os.Args) > 2 && os.Args[1] == "relay" {
		relay(os.Args[2:])
		return
	}
	dir := flag.String("dir", "", "keep the installed servers in this folder, for the next run")
	runtimes := flag.String("runtimes", "runc,builtin", "what builds the cages")
	only := flag.String("only", "start,calls,memory,scale", "the parts to run")
	brief := flag.Bool("brief", false, "leave out the million calls")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: go run ./e2e/bench [FLAGS] SERVERS.json")
	}
	b := &bench{dir: *dir, servers: flag.Arg(0), runtimes: strings.Split(*runtimes, ","), brief: *brief}
	if b.dir == "" {
		b.dir = must(os.MkdirTemp("", "mcpcage-bench-"))
	}
	b.dir = must(filepath.Abs(b.dir))
	b.self = filepath.Join(b.dir, "bin", "bench")
	build := exec.Command("go", "build", "-o", b.dir+"/bin/", "./cmd/mcpcage", "./e2e/bench")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	run(build)

	fmt.Print("| Measure | Runtime | mcpcage | Baseline | Result | Target |\n|---|---|---|---|---|---|\n")
	for _, part := range strings.Split(*only, ",") {
		do, ok := map[string]func(){
			"start": b.start, "calls": b.calls, "memory": b.memory, "scale": b.scale, "lock": func() { b.lockAll() },
		}[part]
		if !ok {
			log.Fatalf("there is no part named %q", part)
		}
		do()
		check(os.RemoveAll(b.dir + "/state/audit"))
		_ = os.Remove(b.dir + "/state/audit.checkpoint")
	}
	if *dir == "" {
		_ = os.RemoveAll(b.dir)
	}
	if b.missed {
		os.Exit(1)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func run(cmd *exec.Cmd) {
	if out, err := cmd.CombinedOutput(); err != nil {
		log.Fatalf("%s: %v\n%s", cmd, err, out)
	}
}

// project returns a folder for one lock.
func (b *bench) project(name string) string {
	dir := filepath.Join(b.dir, "projects", name)
	check(os.MkdirAll(dir, 0o755))
	return dir
}

func (b *bench) mcpcage(project, runtime string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(b.dir, "bin", "mcpcage"), args...)
	cmd.Dir = project
	cmd.Env = append(os.Environ(), "MCPCAGE_OSV=off",
		"MCPCAGE_RUNTIME="+runtime, "MCPCAGE_CACHE_DIR="+b.dir+"/cache", "MCPCAGE_STATE_DIR="+b.dir+"/state")
	return cmd
}

// A target is a bound on a result, from above unless it is atLeast.
type target struct {
	bound   float64
	atLeast bool
	unit    string
}

func (b *bench) row(measure, runtime, own, baseline string, result float64, t target) {
	verdict := fmt.Sprintf("%s %g%s", map[bool]string{true: "at least", false: "at most"}[t.atLeast], t.bound, t.unit)
	if runtime == "docker" || runtime == "landlock" {
		verdict = ""
	} else if t.atLeast && result < t.bound || !t.atLeast && result > t.bound {
		verdict, b.missed = verdict+": MISSED", true
	}
	fmt.Printf("| %s | %s | %s | %s | %.3g%s | %s |\n", measure, runtime, own, baseline, result, t.unit, verdict)
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// interleave takes each measurement in turn, for some rounds after one that warms up, and returns their medians.
func interleave(rounds int, measurements ...func() float64) []float64 {
	all := make([][]float64, len(measurements))
	for range rounds + 1 {
		for i, measure := range measurements {
			all[i] = append(all[i], measure())
		}
	}
	medians := make([]float64, len(all))
	for i, values := range all {
		medians[i] = median(values[1:])
	}
	return medians
}

func ms(value float64) string { return fmt.Sprintf("%.3g ms", value) }
