package oci

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/render/problem"
)

func TestRuncsLogBecomesOneLine(t *testing.T) {
	const at = `time="2026-01-02T10:00:00Z" `
	for log, want := range map[string]string{
		at + `level=warning msg="unable to get oom kill count" error="no directory" ` +
			at + `level=error msg="runc run failed: unable to start container process: error during container init: ` +
			`error mounting \"/a\" to rootfs: no such device"`: `error mounting "/a" to rootfs: no such device`,
		at + `level=fatal msg="nsexec-1[7]: failed to unshare" ` +
			at + `level=error msg="can't get final child's PID from pipe: EOF"`: "nsexec-1[7]: failed to unshare",
		at + `level=error msg=EOF`: "EOF",
		"docker: Error response from daemon: failed to create shim task: OCI runtime create failed: runc create failed: " +
			"unable to start container process: no such device: unknown.": "no such device: unknown.",
		"runc is broken": "runc is broken",
	} {
		if got := fromLog(log); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDenialOfNamespacesHasItsRemedy(t *testing.T) {
	const restricted, label = "sys/kernel/apparmor_restrict_unprivileged_userns", "self/attr/apparmor/current"
	const home = "/home/some one/bin/mcpcage"
	for _, tt := range []struct {
		isRoot        bool
		proc          map[string]string
		program, want string
	}{
		{false, map[string]string{restricted: "1", label: "unconfined"}, "/usr/bin/env", "it starts, run: printf"},
		{false, map[string]string{restricted: "1", label: "unconfined"}, home, "needs no root), run: printf"},
		{false, map[string]string{restricted: "1", label: "docker-default (enforce)"}, home, "as in a container"},
		{false, map[string]string{restricted: "1", label: "unconfined", "self/status": "\nSeccomp:\t2"}, home, "container"},
		{true, map[string]string{restricted: "1", label: "unconfined"}, home, "root may not"},
		{false, map[string]string{"sys/user/max_user_namespaces": "0"}, home, "sysctl -w user.max_user_namespaces="},
		{false, map[string]string{"sys/kernel/unprivileged_userns_clone": "0"}, home, "unprivileged_userns_clone=1"},
	} {
		err := whyDenied(tt.isRoot, func(name string) string { return tt.proc[name] }, tt.program)
		if got := problem.Describe(err).Text(); !strings.Contains(got, tt.want) {
			t.Errorf("with %v, got %q, want %q", tt.proc, got, tt.want)
		}
	}
}

func TestPackagedProfileIsThePrintedOne(t *testing.T) {
	file, err := os.ReadFile("mcpcage.apparmor")
	text := string(file[strings.Index(string(file), "\nabi"):])
	if got := strings.Join(strings.Fields(text), " "); err != nil || got != profile(packagedProgram) {
		t.Errorf("got %q, %v", got, err)
	}
}

// A stand-in for sudo keeps what the command would install. AppArmor's own parser then says what that matches.
func TestPrintedCommandInstallsAProfileForOnePath(t *testing.T) {
	parser, err := exec.LookPath("apparmor_parser")
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); err != nil && ci {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	for program, want := range map[string]string{
		"/home/some one/go/bin/mcpcage":     "/home/some one/go/bin/mcpcage",
		"/a/node_modules/@b/c+d/mcpcage":    `/a/node_modules/@b/c\+d/mcpcage`,
		"/@{HOME}/*/[a]/\"'\\/$(id)é/m\\":   `/@\{HOME\}/\*/\[a\]/"'\\/\$\(id\)é/m\\`,
		"/a\" { } profile b \"/**/,mcpcage": `/a" \{ \} profile b "/\*\*/,mcpcage`,
	} {
		dir := t.TempDir()
		const sudo = `sudo() { echo "$@" >>calls; [ "$1" != tee ] || cat >profile; }; `
		sh := exec.Command("sh", "-c", sudo+profileCommand(program))
		sh.Dir = dir
		if out, err := sh.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		calls, _ := os.ReadFile(filepath.Join(dir, "calls"))
		file := "/etc/apparmor.d/" + profileName(program)
		if string(calls) != "tee "+file+"\napparmor_parser -r "+file+"\n" {
			t.Errorf("sudo ran %q", calls)
		}
		installed, _ := os.ReadFile(filepath.Join(dir, "profile"))
		text := string(installed)
		if version, _ := exec.Command(parser, "--version").Output(); strings.Contains(string(version), "version 3.") {
			text = strings.NewReplacer("abi/4.0", "abi/3.0", "userns,", "").Replace(text)
		}
		parse := exec.Command(parser, "--skip-kernel-load", "--skip-cache", "--dump=rule-exprs")
		parse.Stdin = strings.NewReader(text)
		if out, err := parse.CombinedOutput(); err != nil || !strings.Contains(string(out), "->   "+want+"\n") {
			t.Errorf("%s: %v: %s", text, err, out)
		}
	}
}
