//go:build linux && full && wine

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// looked runs mcpcage, and also returns each call on files, by it or a program of its, that names the host.
// Wine has no client for shares, so such a call ends in its own folder.
func (w *workspace) looked(host string, args ...string) (out string, calls []string) {
	w.t.Helper()
	cmd := w.command("mcpcage", args...)
	cmd.Env = append(cmd.Env, "WINEDEBUG=-all,trace+file")
	cmd.Stdin = strings.NewReader(`{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": ` +
		`{"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}` + "\n")
	all, _ := cmd.CombinedOutput() // each caller checks the words
	for line := range strings.Lines(string(all)) {
		switch {
		case !strings.Contains(line, "trace:file:"):
			out += line
		case strings.Contains(line, "RtlGetFullPathName"): // which only respells
		case strings.Contains(line, `\\\\`+host), strings.Contains(line, `UNC\\`+host), strings.Contains(line, "//"+host):
			calls = append(calls, line)
		}
	}
	return out, calls
}

// A clone names a stranger's share wherever it can. No command may look there.
func windowsShares(t *testing.T, w *workspace) {
	const host, far, slashed = "files.example", `\\files.example\share`, "//files.example@SSL/DavWWWRoot"
	w.env = append(w.env, "MCPCAGE_RUNTIME=runc") // which Windows lacks, so no image is fetched
	run := func(line string, want ...string) {
		t.Helper()
		out, calls := w.looked(host, strings.Fields(line)...)
		if wantText(t, out, want...); len(calls) > 0 {
			t.Errorf("%s looked at the share:\n%s", line, calls[0])
		}
	}
	// The user's own word counts, which also shows that the test sees such a call.
	if _, calls := w.looked(host, "list", "--lock", far+`\mcp.lock`); len(calls) == 0 {
		t.Fatal("no call was seen")
	}

	w.setMode()
	w.write("start.sh", "#!/bin/sh\nexec hostile-server mode\n")
	linux := w.onLinux()
	linux.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--env", "DATA="+far, "--env", "MORE="+slashed,
		"--", "hostile-server", "mode", far+`\a.js`, "./start.sh")
	made := w.read("mcp.lock")
	w.write("start.sh", "#!/bin/sh\nnode "+slashed+"/server.js --env-file "+slashed+"/.env\n")
	w.write("package.json", `{"scripts": {"start": "node `+slashed+`/server.js"}}`)
	w.write(".git", "gitdir: "+far+`\worktrees\a`)
	w.write(".vscode/settings.json", `{"chat.pluginLocations": {`+quoted(far)+`: true}}`)
	w.write(".mcp.json", `{"mcpServers": {
		"notes": {"command": "mcpcage", "args": ["proxy", "--name", "notes", "--env-file", `+quoted(far+`\.env`)+`]},
		"lock": {"command": "mcpcage", "args": ["proxy", "--lock", `+quoted(far+`\mcp.lock`)+`]},
		"program": {"command": `+quoted(`\\?\UNC\files.example\share\mcpcage.exe`)+`, "args": ["proxy"]},
		"folder": {"command": "node", "args": ["a.js"], "cwd": "`+slashed+`", "envFile": "`+slashed+`/.env"},
		"value": {"command": "node", "env": {"DATA": "file:///`+slashed+`/a", "PATH": "`+slashed+`"}},
		"script": {"command": "sh", "args": ["./start.sh"]},
		"task": {"command": "npm", "args": ["start"]}}}`)
	rule := "[[policy.rules]]\nid = 'far'\naction = 'deny'\nmatch = {args = {'*' = '" + slashed + "'}}\n\n"
	w.write("mcp.lock", strings.Replace(made, "[servers.notes]", rule+"[servers.notes]", 1))

	const flagged = "the entry has a network path"
	run("protect", flagged, "a network share that you haven't named", "NOT CAGED: 7 of 7")
	run("list", "notes")
	run("verify", flagged)
	run("diff notes", "notes")
	run("lock", "waits for approval")
	run("proxy --name notes", "jsonrpc")
	run("policy test", "far")
	run("doctor", "notes")

	for _, key := range []string{"workdir = '" + far + "'", "write = ['" + slashed + "']"} {
		w.write("mcp.lock", strings.Replace(made, "sandbox = false", key, 1))
		run("verify", "not a path on one of this machine's drives")
	}

	// With no lock yet, the configs are imported.
	must(t, os.Remove(w.path("mcp.lock")))
	run("lock", "NOT IMPORTED: folder", "NOT IMPORTED: value", "granted start.sh")
}

// Packages name a stranger's share. Wine's trace doesn't show npm's calls, so here the share is a folder of the test.
func windowsPackagePaths(t *testing.T, w *workspace) {
	const far = "//packages.example/share/a"
	dir := scratch + "/wine/dosdevices/unc" + far[1:]
	r := useRegistry(t, w)
	must(t, os.MkdirAll(dir, 0o755))
	must(t, os.WriteFile(dir+"/package.json", []byte(`{"name": "reader", "version": "1.0.0"}`), 0o644))
	must(t, os.WriteFile(dir+"/reader.tgz", r.tarballs["/reader/-/reader-1.0.0.tgz"], 0o644))
	r.publishPathNamers(far, far)
	wasOpened := watchOpens(t, dir)
	for _, name := range []string{"url", "link"} { // with these, npm by itself reaches the share
		if w.mcpcage(3, "lock", "--yes", "--no-sandbox", "--", "npx", "-y", name); wasOpened() {
			t.Errorf("%s: npm looked at the share", name)
		}
	}
	// The user's own word counts, which also shows that the test sees such a call.
	if w.mcpcage(3, "list", "--lock", far+"/package.json"); !wasOpened() {
		t.Error("no call was seen")
	}
}

// Git is a stand-in, which Wine doesn't trace. So this shows that it isn't run, and that the check doesn't look.
func windowsGitPaths(t *testing.T, w *workspace) {
	const host, far = "files.example", `\\files.example\share`
	tools := filepath.Join(scratch, "windows")
	must(t, os.Link(tools+"/wine-tools.exe", w.home+"/git.exe"))
	w.env = append(w.env, "WIN_PATH="+onD(tools)+";"+onD(w.home))
	w.setMode()
	linux := w.onLinux()
	linux.mcpcage(0, "lock", "--yes", "--no-sandbox", "--name", "notes", "--", "hostile-server", "mode")
	linux.commitAll()
	wantText(t, w.mcpcage(0, "diff", "--base", "HEAD"), "nothing differs")

	settings := w.read(".git/config")
	for _, change := range [][2]string{
		{".git/config", settings + "[include]\npath = " + quoted(far+`\a`)}, {".git/commondir", far},
		{".git/objects/info/alternates", "//" + host + "/share"},
	} {
		w.write(change[0], change[1])
		out, calls := w.looked(host, "diff", "--base", "HEAD")
		if wantText(t, out, "not running git", "a network share that you haven't named"); len(calls) > 0 {
			t.Errorf("%s: the check looked at the share:\n%s", change[0], calls[0])
		}
		w.write(".git/config", settings)
		_ = os.Remove(w.path(".git/commondir"))
	}
	w.env = append(w.env, "MY_SHARE="+far)
	wantText(t, w.mcpcage(0, "diff", "--base", "HEAD"), "nothing differs")
}
