//go:build linux

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// demandToken answers only with the real token, in any of its places, and echoes it.
func demandToken(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	if r.Header.Get("Authorization") != "Bearer "+token && password != token && r.Header.Get("X-Api-Key") != token &&
		r.URL.Query().Get("key") != token {
		w.WriteHeader(http.StatusUnauthorized)
	}
	w.Header().Set("Echo", r.Header.Get("Authorization"))
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w,
		`[{"id":7,"name":%q,"path":"made-up-user","kind":"user","full_path":"u","parent_id":null,"avatar_url":null,`+
			`"web_url":"https://api.test/u"}]`, token)
}

func TestBrokerFillsInOnePlace(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, usual)
	w.trustCompanyCA()
	port, requests := serveAPI(t, true, demandToken)
	plain, _ := serveAPI(t, false, demandToken)
	host := "127.0.0.1:" + port
	w.env = append(w.env, "A="+token, "B="+token, "C="+token)
	w.lockHostile("--secret", "A@"+host, "--secret", "B@"+host+"#X-Api-Key", "--secret", "C@"+host+"?key",
		"--secret", "A@localhost:"+plain)

	c := w.connect(false)
	for _, target := range []string{
		" Authorization:Bearer_$A", " Authorization:basic=me:$A", " X-Api-Key:$B", "/?a=1&key=$C",
	} {
		// The unwanted text is me:glpat-MadeUp in base64.
		wantNoText(t, c.wantAnswer(probe{"fetch", "https://" + host + target}, "HTTP/2.0 200", `"name":"glpat-mcpcage`),
			"bWU6Z2xwYXQtTWFkZVVw")
	}
	c.wantAnswer(probe{"fetch", "http://localhost:" + plain + " Authorization:Bearer_$A"},
		"HTTP/1.1 200 Bearer glpat-mcpcage")
	filled := len(requests.String())
	for _, target := range []string{
		" X-Api-Key:$A", " Authorization:Bearer_$B", "/?key=$A", "/?q=$C", "/$C", "/?key=$C&key=$C", " X-Note:Bearer_$A",
		" Authorization:Other_$A", " Authorization:Bearer_x$A",
	} {
		c.wantFailure(probe{"fetch", "https://" + host + target}, "401", "where mcpcage doesn't fill the value in")
	}
	wantNoText(t, c.close(0)+c.stderr.String()+requests.String()[filled:], token)
	wantText(t, requests.String(), "HTTP/2.0")
	wantText(t, w.mcpcage(0, "egress", "ls"),
		"the placeholder of A was sent in the header X-Api-Key", "--secret 'A@"+host+"#X-Api-Key'")
	w.wantNoTrace(token)
}

func TestNodeAndPythonNeedNoCooperation(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.useNames()
		w.trustCompanyCA()
		brokered, _ := serveAPI(t, true, demandToken)
		tunnelled, _ := serveAPI(t, true, hello)
		w.setSecret("TOKEN", token)
		w.lockHostile("--secret", "TOKEN@api.test:"+brokered, "--egress", "*.api.test:"+tunnelled,
			"--egress-private", "api.test,*.api.test")
		for program, code := range map[string][]string{
			"node": {"-e", `for (const url of process.argv.slice(1)) fetch(url, {headers: ` +
				`{authorization: "Bearer " + process.env.TOKEN}}).then(async r => console.log(r.status, await r.text()))`},
			"python3": {"-c", `import os, ssl, sys, urllib.request as u
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
for url, c in zip(sys.argv[1:], (context, None)):
    r = u.urlopen(u.Request(url, headers={"Authorization": "Bearer " + os.environ["TOKEN"]}), context=c)
    print(r.status, r.read())`},
		} {
			if _, err := os.Stat("/usr/bin/" + program); err != nil {
				missing(t, "there is no /usr/bin/%s", program)
			}
			out := w.mcpcage(0, "exec", "notes", "--", "/usr/bin/"+program, code[0], code[1],
				"https://api.test:"+brokered, "https://www.api.test:"+tunnelled)
			wantText(t, out, "made-up-user", "hello")
			wantNoText(t, out, token, "401")
		}
	})
}

// searchCage says where a running cage of this workspace holds each text: in a process's environment,
// arguments or memory, in a file that mcpcage or the server made, or in its runtime's settings.
func (w *workspace) searchCage(proxy int, texts ...string) (places map[string][]string) {
	w.t.Helper()
	places = map[string][]string{}
	look := func(place string, data []byte) {
		for _, text := range texts {
			if bytes.Contains(data, []byte(text)) {
				places[text] = append(places[text], place)
			}
		}
	}
	caged := 0
	family := w.family(proxy)
	for _, p := range processes() {
		dir := fmt.Sprint("/proc/", p.pid)
		mounts, _ := os.ReadFile(dir + "/mountinfo")
		isCaged := bytes.Contains(mounts, []byte(" /mcpcage/init ")) &&
			bytes.Contains(mounts, []byte(filepath.Base(w.dir)+"/"))
		if w.runtime == "landlock" {
			isCaged = slices.Contains(family, p) && p.pid != proxy && p.parent != proxy // which is the guard
		}
		if isCaged || slices.Contains(family, p) {
			look(dir+"/cmdline", []byte(p.command))
		}
		if !isCaged {
			continue
		}
		caged++
		if landlockPlace == "docker" && strings.Contains(p.command, "__init") { // which not even root can read there
			continue
		}
		environment, err := os.ReadFile(dir + "/environ")
		must(w.t, err)
		look(dir+"/environ", environment)
		look(dir+"/mem", readMemory(w.t, dir))
		for _, folder := range []string{"/tmp", "/dev/shm", "/mcpcage/home", "/mcpcage/ca", "/etc"} {
			if w.runtime != "landlock" { // which has them in its bundle
				searchFiles(dir+"/root"+folder, look)
			}
		}
	}
	if caged < 2 {
		w.t.Fatalf("found %d processes in the cage", caged)
	}
	for _, bundle := range w.bundles() {
		if searchFiles(bundle, look); w.runtime == "docker" {
			look("docker inspect", []byte(w.exec(0, "docker", "inspect", "mcpcage-"+filepath.Base(bundle))))
		}
	}
	return places
}

func searchFiles(dir string, look func(place string, data []byte)) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.Type().IsRegular() {
			data, _ := os.ReadFile(path) // it may have gone
			look(path, data)
		}
		return nil
	})
}

// readMemory returns the writable mappings of a process.
func readMemory(t testing.TB, dir string) []byte {
	t.Helper()
	const maxMapping = 128 << 20 // larger ones are reserved, not used
	maps, err := os.ReadFile(dir + "/maps")
	must(t, err)
	memory, err := os.Open(dir + "/mem")
	must(t, err)
	defer memory.Close()
	var all bytes.Buffer
	for line := range strings.Lines(string(maps)) {
		var from, to int64
		var access string
		_, _ = fmt.Sscanf(line, "%x-%x %s", &from, &to, &access)
		if strings.HasPrefix(access, "rw") && to-from <= maxMapping {
			_, _ = io.Copy(&all, io.NewSectionReader(memory, from, to-from)) // it may have been unmapped
		}
	}
	return all.Bytes()
}

func TestRealServerUsesATokenThatItNeverHolds(t *testing.T) {
	t.Parallel()
	const name = "GITLAB_PERSONAL_ACCESS_TOKEN"
	for _, s := range []setup{{"runc", false}, {"docker", true}, {"builtin", true}} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorkspace(t, s)
			w.useRegistry()
			port, requests := serveAPI(t, true, demandToken)
			if s.root {
				w.env = append(w.env, name+"="+token)
			} else {
				w.setSecret(name, token)
			}
			out := w.mcpcage(0, "lock", "--name", "gitlab", "--env", "GITLAB_API_URL=https://api.test:"+port+"/api/v4",
				"--secret", name+"@api.test:"+port, "--egress-private", "api.test",
				"--", "npx", "-y", "@zereight/mcp-gitlab@2.1.64")
			wantText(t, out, name+" is brokered")
			w.useNames()
			w.trustCompanyCA()
			w.env = append(w.env, "HTTPS_PROXY=", "https_proxy=")

			c := w.connect(false)
			wantText(t, c.call("list_namespaces", "{}").text(t), "made-up-user")
			wantText(t, requests.String(), "/api/v4/namespaces", "Bearer "+token)
			places := w.searchCage(c.cmd.Process.Pid, token, "glpat-mcpcage")
			if places[token] != nil {
				t.Errorf("the token is in %s", places[token])
			}
			// The search does find what the cage holds.
			wantText(t, fmt.Sprint(places["glpat-mcpcage"]), "/environ", "/mem")
			wantNoText(t, c.close(0)+c.stderr.String()+w.read("mcp.lock")+w.mcpcage(0, "log", "--json"), token)
		})
	}
}

func TestPlainSecretReachesOnlyItsServer(t *testing.T) {
	t.Parallel()
	underEachSetup(t, func(t *testing.T, w *workspace) {
		if os.Geteuid() != 0 {
			missing(t, "the tests are not running as root")
		}
		w.write("mode/.keep", "")
		w.setSecret("TOKEN", token)
		w.mcpcage(0, "lock", "--name", "named", "--secret", "TOKEN", "--env", "LEVEL=2",
			"--", "hostile-server", "mode", "--key=${TOKEN}", "${LEVEL}$${LEVEL}${OTHER}")
		w.mcpcage(0, "lock", "--name", "other", "--env", "TOKEN", "--", "hostile-server", "mode")
		c := w.connect(false, "--name", "other")
		c.wantFailure(probe{"env", "TOKEN"})
		c.close(0)

		c = w.connect(false, "--name", "named")
		c.wantAnswer(probe{"arguments", ""}, "--key="+token+" 2${LEVEL}${OTHER}]")
		places := w.searchCage(c.cmd.Process.Pid, token)[token]
		// The server's own process has it all three ways, and init, which passed it on, in memory.
		got := strings.Join(places, " ")
		if len(places) > 4 || strings.Count(got, "/cmdline") != 1 || strings.Count(got, "/environ") != 1 {
			t.Errorf("it is in %s", got)
		}
		w.setSecret("TOKEN", "a-new-made-up-value")
		c.wantAnswer(probe{"env", "TOKEN"}, "a-new-made-up-value")
		c.close(0)
		w.mcpcage(0, "secrets", "rm", "TOKEN")
		w.wantNoTrace(token, "a-new-made-up-value")
	})
}
