package sandbox

import (
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/mcpcage/mcpcage/lockfile/localfs"
	"github.com/mcpcage/mcpcage/lockfile/store"
	"github.com/mcpcage/mcpcage/sandbox/internal/grant"
)

// Chromium starts in a cage only with no window, and without its own sandbox, which needs namespaces. Few servers have
// flags for that. So init stands in for the browser wherever launchers look for one, and runs it with those flags.
const (
	// Playwright and Puppeteer know this path as the channel "chrome".
	chromePath = "/opt/google/chrome/chrome"
	// cageChromium shows the real browser.
	cageChromium = grant.CageFolder + "/chromium"
)

// chromiums are the places of a browser that can start in a cage, the best first. A snap can't.
var chromiums = []string{
	chromePath, "/usr/bin/chromium", "/usr/lib64/chromium-browser/chromium-browser", "/opt/microsoft/msedge/msedge",
}

// Chromium returns the browser that cages run, or "" if this machine has none.
func Chromium() string {
	for _, program := range chromiums {
		if info, err := localfs.Lstat(program); err == nil && info.Mode().IsRegular() {
			return program
		}
	}
	return ""
}

// addChromium gives the cage that browser, unless a grant has a say in one of its places.
func (p *Plan) addChromium(c Config, self string, env map[string]string) {
	if !sharesKernel || c.image() != "" || c.Installing || c.inPlace() || len(p.loader) > 0 {
		return
	}
	program := Chromium()
	folder := path.Dir(program)
	isInTheWay := func(m grant.Mount) bool {
		overlaps := func(dir string) bool { return grant.Within(dir, m.Path) || grant.Within(m.Path, dir) }
		return overlaps(path.Dir(chromePath)) || m.Path == program || !isSystems(folder) && overlaps(folder)
	}
	if program == "" || slices.ContainsFunc(p.Mounts, isInTheWay) {
		return
	}
	if path.Base(folder) == "bin" { // a launcher, which knows where the rest is
		p.add(path.Join(cageChromium, path.Base(program)), program)
	} else {
		p.add(cageChromium, folder)
	}
	if !p.Shows(program) { // a command such as google-chrome leads to a script there
		p.add(folder, folder)
	}
	for _, place := range slices.Compact([]string{program, chromePath}) {
		p.add(place, self)
	}

	modules := []string{filepath.Join(c.Root, "node_modules")}
	if c.packages() != "" {
		modules[0] = filepath.Join(c.packages(), "node_modules")
	}
	if c.PythonPackages != "" {
		modules, _ = localfs.Glob(filepath.Join(c.PythonPackages, "lib", "*", "site-packages"))
	}
	for _, dir := range modules {
		if _, err := localfs.Stat(filepath.Join(dir, "puppeteer")); err == nil && !p.homeHas(c, ".cache/puppeteer") {
			env["PUPPETEER_EXECUTABLE_PATH"] = chromePath
		}
		for build, programs := range playwrightBuilds(dir) {
			p.linkInHome(c, path.Join(".cache/ms-playwright", build), programs)
		}
	}
}

func isSystems(folder string) bool {
	return slices.ContainsFunc(grant.SystemFolders, func(system string) bool { return grant.Within(folder, system) })
}

// playwrightBuilds returns the folders in which the Playwright among some packages expects its own builds of Chromium,
// each with the paths that the program has had there.
func playwrightBuilds(modules string) map[string][]string {
	programs := map[string][]string{
		"chromium": {"chrome-linux/chrome", "chrome-linux64/chrome", "chrome-linux-arm64/chrome"},
		"chromium-headless-shell": {
			"chrome-linux/headless_shell", "chrome-headless-shell-linux64/chrome-headless-shell",
			"chrome-headless-shell-linux-arm64/chrome-headless-shell",
		},
	}
	builds := map[string][]string{}
	for _, name := range []string{"playwright-core/browsers.json", "playwright/driver/package/browsers.json"} {
		const maxSize = 1 << 16
		file := filepath.Join(modules, name)
		if info, err := localfs.Stat(file); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
			continue
		}
		var list struct {
			Browsers []struct{ Name, Revision string }
		}
		data, _ := localfs.ReadFile(file)
		_ = json.Unmarshal(data, &list) // any other file names no build
		for _, b := range list.Browsers {
			if programs[b.Name] != nil && strings.Trim(b.Revision, "0123456789") == "" {
				builds[strings.ReplaceAll(b.Name, "-", "_")+"-"+b.Revision] = programs[b.Name]
			}
		}
	}
	return builds
}

// homeHas reports whether the cage's home has an entry, or a link to a grant above that.
func (p *Plan) homeHas(c Config, name string) bool {
	inCage := path.Join(grant.CageHome, name)
	if slices.ContainsFunc(p.reserved, func(link string) bool { return grant.Within(inCage, link) }) {
		return true
	}
	home, err := localfs.OpenRoot(c.Home)
	if err != nil {
		return false
	}
	defer func() { _ = home.Close() }()
	_, err = home.Lstat(name)
	return !os.IsNotExist(err)
}

// linkInHome makes a folder of links to the stand-in, unless the home has that folder already.
func (p *Plan) linkInHome(c Config, folder string, links []string) {
	holdsGrant := func(link string) bool { return grant.Within(link, path.Join(grant.CageHome, folder)) }
	if p.homeHas(c, folder) || slices.ContainsFunc(p.reserved, holdsGrant) {
		return
	}
	if c.Home == "" {
		for _, link := range links {
			p.launch.Links[path.Join(grant.CageHome, folder, link)] = chromePath
		}
		return
	}
	home, err := localfs.OpenRoot(c.Home)
	if err != nil {
		return
	}
	defer func() { _ = home.Close() }()
	for _, link := range links { // without one, the server lacks a browser, and is told so
		if link = path.Join(folder, link); home.MkdirAll(path.Dir(link), 0o700) == nil {
			_ = home.Symlink(chromePath, link)
		}
	}
}

// standInForChromium runs the real browser, and never returns, if this process was started under a browser's name.
func standInForChromium() {
	isInName := func(word string) bool { return strings.Contains(filepath.Base(os.Args[0]), word) }
	if !slices.ContainsFunc([]string{"chrom", "edge", "headless_shell"}, isInName) {
		return
	}
	hasDisplay := os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != ""
	for _, program := range chromiums {
		program = path.Join(cageChromium, path.Base(program))
		if store.IsMissing(program) { // as all are outside a cage
			continue
		}
		err := syscall.Exec(program, slices.Insert(chromiumArguments(os.Args[1:], hasDisplay), 0, program), os.Environ())
		fmt.Fprintf(os.Stderr, "mcpcage: the browser can't be started: %v\n", err)
		os.Exit(1)
	}
}

func chromiumArguments(given []string, hasDisplay bool) []string {
	has := func(flag string) bool {
		return slices.ContainsFunc(given, func(word string) bool { return word == flag || strings.HasPrefix(word, flag+"=") })
	}
	var added []string
	if !has("--no-sandbox") {
		added = append(added, "--no-sandbox")
	}
	if !hasDisplay && !has("--headless") && !has("--type") { // which marks one of the browser's own processes
		added = append(added, "--headless=new")
	}
	return append(added, given...)
}
