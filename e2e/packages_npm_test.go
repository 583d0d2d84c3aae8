//go:build linux && full && packages

package e2e

import (
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

var platformPackage = "mcpcage-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)

// publish serves the release's npm packages on loopback. Only requests for other packages go on to the real registry.
func (w *workspace) publish(r release) {
	t := w.t
	t.Helper()
	registry, err := npmRegistry()
	must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, in *http.Request) {
		name := in.URL.Path[1:]
		file := name + "-" + r.version + ".tgz"
		switch {
		case !strings.HasPrefix(name, "mcpcage"):
			elsewhere := strings.TrimRight(string(registry), "/\n") + in.URL.RequestURI()
			http.Redirect(out, in, elsewhere, http.StatusTemporaryRedirect)
		case strings.HasSuffix(name, ".tgz"):
			http.ServeFile(out, in, filepath.Join(r.dir, name))
		default:
			var manifest map[string]any
			text, _ := exec.Command("tar", "-xzOf", filepath.Join(r.dir, file), "package/package.json").Output()
			if json.Unmarshal(text, &manifest) != nil {
				http.NotFound(out, in)
				return
			}
			if manifest["scripts"] != nil {
				t.Errorf("%s has scripts", name)
			}
			data, _ := os.ReadFile(filepath.Join(r.dir, file))
			sum := sha512.Sum512(data)
			manifest["dist"] = map[string]string{
				"tarball":   "http://" + in.Host + "/" + file,
				"integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:]),
			}
			_ = json.NewEncoder(out).Encode(map[string]any{
				"name": name, "dist-tags": map[string]string{"latest": r.version}, "versions": map[string]any{r.version: manifest},
			})
		}
	}))
	t.Cleanup(server.Close)
	w.env = append(w.env, "npm_config_registry="+server.URL, "npm_config_prefix="+w.home, "npm_config_ignore_scripts=true",
		"npm_config_audit=false", "npm_config_fund=false", "npm_config_update_notifier=false")
}

func TestPackageFromNpmGlobally(t *testing.T) {
	w, r := newUser(t)
	w.publish(r)
	w.sh("npm install --global --ignore-scripts mcpcage")
	w.wantWorkflow(r, w.typed("mcpcage"))

	w.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": "npx", "args": ["-y", %q, "./docs"]}}}`,
		filesystemServer))
	w.sh("npm uninstall --global mcpcage; test ! -L ~/bin/mcpcage; npm install --global mcpcage")
	personal := w.protectPersonal(w.typed("mcpcage"))
	shared := w.entryIn(".mcp.json", "files")
	if shared[0] != "mcpcage" {
		t.Errorf("the project's entry is %v", shared)
	}
	w.wantEntryWorks(shared)

	// npm replaces the package, as at an upgrade.
	w.sh(`npm install --global "$1"`, r.dir+"/mcpcage-"+r.version+".tgz")
	w.wantEntryWorks(personal)
	w.sh("mcpcage protect")
}

func TestPackageFromOneNpmTarball(t *testing.T) {
	w, r := newUser(t)
	w.sh(`npm install --global --offline --ignore-scripts --prefix ~ "$1"`, r.dir+"/"+platformPackage+"-"+r.version+".tgz")
	w.wantWorkflow(r, w.typed("mcpcage"))
}

func TestPackageThroughNpx(t *testing.T) {
	w, r := newUser(t)
	w.publish(r)
	npx := w.typed("npx", "--yes", "mcpcage")
	entry := w.protectPersonal(npx)
	wantNoText(t, entry[0], "_npx")
	w.wantEntryWorks(entry)

	// protect notices a lost copy, and --fix brings it back.
	must(t, os.Remove(entry[0]))
	wantText(t, output(t, npx("protect")), "missing or out of date")
	output(t, npx("protect", "--fix", "--yes"))
	w.sh(`rm -r "$npm_config_cache/_npx"`)
	w.wantEntryWorks(entry)
}

func TestPackageAsDevDependency(t *testing.T) {
	w, r := newUser(t)
	w.publish(r)
	w.write("package.json", "{}")
	w.sh("npm install --save-dev --ignore-scripts mcpcage")
	npx := w.typed("npx", "--no", "--", "mcpcage")
	w.wantWorkflow(r, npx)

	// The server may write to the project, which holds the program that cages it.
	output(t, npx("lock", "--name", "writer", "--write", ".", "--", "npx", "-y", filesystemServer, "."))
	c := w.startClient(&client{}, npx("proxy", "--name", "writer")).shakeHands()
	folder := w.path("node_modules/" + platformPackage)
	wantText(t, c.call("write_file", `{"path":"new.txt","content":""}`).line, "Successfully")
	wantText(t, c.call("write_file", fmt.Sprintf(`{"path":"%s/mcpcage","content":""}`, folder)).line, `"isError":true`)
	wantText(t, c.call("move_file", fmt.Sprintf(`{"source":%q,"destination":"%[1]s2"}`, folder)).line, `"isError":true`)
	c.wait()

	w.write(".mcp.json", fmt.Sprintf(`{"mcpServers": {"files": {"command": "npx", "args": ["-y", %q, "./docs"]}}}`,
		filesystemServer))
	wantText(t, output(t, npx("protect", "--fix", "--yes")), "a path that a teammate won't have")
	must(t, os.RemoveAll(w.path("node_modules")))
	w.wantEntryWorks(w.entryIn(".mcp.json", "files"))
}

func TestPackageLauncher(t *testing.T) {
	w, r := newUser(t)
	w.publish(r)
	w.write("package.json", "{}")
	w.sh("npm install --omit=optional mcpcage")
	const launcher = "node_modules/mcpcage/bin/mcpcage.js"
	wantText(t, w.exec(3, "env", launcher), platformPackage+", which has the program, is not installed",
		"--include=optional")
	w.sh("npm install --include=optional")
	wantText(t, w.sh(launcher+" --version"), r.versionLine())

	// A script in the program's place shows what reaches it, and what comes back.
	w.write("node_modules/"+platformPackage+"/mcpcage", `#!/bin/sh
		trap 'exit 7' INT TERM HUP
		echo $$ "$2"; read -r line; echo "$line"
		[ "$1" != die ] || kill -KILL $$
		while sleep 0.05; do :; done`)
	for node, replaces := range map[string]bool{"delete process.execve": false, "": true} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGKILL} {
			mode, want := "wait", "exit status 7"
			if signal == syscall.SIGKILL {
				mode, want = "die", "signal: killed"
			}
			w.write("before.js", node)
			cmd := w.command(needSetting(t, "MCPCAGE_TEST_NODE"), "--require=./before.js", launcher, mode, "$a;b")
			cmd.Stdin = strings.NewReader("input\n")
			out, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			var pid int
			_, err = fmt.Fscanf(out, "%d $a;b\ninput", &pid)
			must(t, err)
			if mode == "wait" {
				must(t, cmd.Process.Signal(signal))
			}
			if err := cmd.Wait(); fmt.Sprint(err) != want || (pid == cmd.Process.Pid) != replaces {
				t.Errorf("%q, %v: process %d ran %d, and ended with %v", node, signal, cmd.Process.Pid, pid, err)
			}
		}
	}
}
