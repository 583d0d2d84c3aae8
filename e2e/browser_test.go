//go:build linux && full && browser

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
)

func TestPlaywrightOpensAPage(t *testing.T) {
	t.Parallel()
	needProgram(t, "chromium")
	underEachSetup(t, func(t *testing.T, w *workspace) {
		w.useRegistry()
		page := func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprintf(w, "<!doctype html><title>Page of %s</title><h1>Hello</h1>", r.Host)
		}
		port, _ := serveAPI(t, false, page)
		second, secondSaw := serveAPI(t, false, page)
		w.mcpcage(0, "lock", "--name", "browser", "--egress", "localhost:"+port+",www.api.test:"+port,
			"--egress-private", "www.api.test", "--",
			"npx", "-y", "@playwright/mcp@0.0.83")
		w.useNames()
		c := w.connect(false)
		for _, host := range []string{"localhost:" + port, "www.api.test:" + port} {
			text := c.call("browser_navigate", `{"url":"http://`+host+`/"}`).text(t)
			wantText(t, text, "Page of "+host)
			// It saves each page, and answers with the file's path from the project folder.
			saved := regexp.MustCompile(`\[Snapshot\]\((.*)\)`).FindStringSubmatch(text)
			if saved == nil {
				t.Fatalf("no file is named in %s", text)
			}
			wantText(t, w.read(saved[1]), "Hello")
		}
		text, failed := c.call("browser_navigate", `{"url":"http://localhost:`+second+`/"}`).tool(t)
		if wantText(t, text, "not listed in its egress"); !failed || secondSaw.String() != "" {
			t.Errorf("it opened a page that is not listed: %s", text)
		}
		c.close(0)

		// Most servers use the library, which looks for a build of its own, and many ask it for a window.
		wantText(t, w.mcpcage(0, "exec", "browser", "--", "node", "-e", `(async () => {
			for (const headless of [true, false]) {
				const browser = await require("/mcpcage/install/node_modules/playwright-core").chromium.launch({headless})
				console.log(headless, await (await browser.newPage()).evaluate("'sum ' + (1 + 2)"))
				await browser.close()
			}})()`), "true sum 3", "false sum 3")
	})
}

func TestPlaywrightAndChromeNeedNoFlagsOfTheirOwn(t *testing.T) {
	t.Parallel()
	needProgram(t, "chromium")
	w := newWorkspace(t, usual)
	w.useRegistry()
	port, _ := serveAPI(t, false, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<!doctype html><title>Made-up page</title>")
	})
	w.write(".mcp.json", `{"mcpServers": {"playwright": {"command": "npx", "args": ["@playwright/mcp@0.0.83"]},
		"chrome": {"command": "npx", "args": ["-y", "chrome-devtools-mcp@1.11.0"]}}}`)
	w.mcpcage(0, "protect", "--fix", "--yes",
		"--egress", "playwright=localhost:"+port, "--egress", "chrome=localhost:"+port)
	for server, tool := range map[string]string{"playwright": "browser_navigate", "chrome": "new_page"} {
		c := w.launch(w.entryOf(".mcp.json", "mcpServers", server), w.project, nil)
		result := c.call(tool, `{"url":"http://localhost:`+port+`/"}`).result(t)
		wantText(t, result, "Made-up page")
		wantNoText(t, result, "mcpcage: ")
		c.close(0)
	}
}
