package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// Pins are for this minor version of Python 3 and up, unless the server needs a
// newer one. It is the official SDK's floor, and the same on every machine.
const usualFloor = 10

// numberIn returns the highest number that the expression's group finds, or 0.
func numberIn(expr *regexp.Regexp, text string) (minor int) {
	for _, found := range expr.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(found[1])
		minor = max(minor, n)
	}
	return minor
}

// oldestPython returns the oldest minor version of Python that a main package was pinned for.
func oldestPython(p lockfile.Package) int {
	return numberIn(regexp.MustCompile(`^>=3\.(\d+)$`), p.Python)
}

// A pythonResolver pins one request for one range of Python's versions.
type pythonResolver struct {
	dir   string
	r     launcher.Request
	floor int
	last  outcome // of uv

	age      *AgeCheck
	excluded []string // constraints against young releases
	avoided  Avoided
}

func newPythonResolver(dir string, r launcher.Request, floor int) *pythonResolver {
	return &pythonResolver{dir: dir, r: r, floor: cmp.Or(askedMinor(r), max(usualFloor, floor))}
}

func (in Installer) resolvePython(ctx context.Context, dir string, r launcher.Request) ([]lockfile.Package, error) {
	p := newPythonResolver(dir, r, 0)
	p.age, p.avoided = in.Age, in.Avoided
	return p.waitingOut(ctx, func() ([]lockfile.Package, error) { return p.resolve(ctx) })
}

// raisingFloor resolves again for each newer Python, for as long as that may help.
func (p *pythonResolver) raisingFloor(resolve func() ([]lockfile.Package, error)) ([]lockfile.Package, error) {
	for ; ; p.floor++ {
		packages, err := resolve()
		if !p.needsNewerPython() {
			return packages, err
		}
	}
}

// needsNewerPython reports whether uv has just failed for want of one, and none was asked for.
func (p *pythonResolver) needsNewerPython() bool {
	needed := numberIn(regexp.MustCompile(`Python ?>=? ?3\.(\d+)`), p.last.stderr)
	return p.last.failure != nil && needed > p.floor && askedMinor(p.r) == 0 && p.floor <= 2*usualFloor
}

// resolve fixes the server's own version first. Left to find any set of
// wheels, uv would fall back on an old release without a word.
func (p *pythonResolver) resolve(ctx context.Context) ([]lockfile.Package, error) {
	r := p.r
	newest, err := p.compile(ctx, []string{r.Name + r.Spec}, "--no-deps")
	if err != nil {
		return nil, err
	}
	// One line for each range of Python's versions, the oldest release first.
	version := newest[len(newest)-1].Version
	if isExact := strings.HasPrefix(r.Spec, "==") && !strings.Contains(r.Spec, "*"); !isExact {
		_, err := p.compile(ctx, []string{r.Name + r.Spec, r.Name + ">" + version}, "--no-deps")
		switch {
		case err != nil && p.last.failure == nil, p.needsNewerPython(): // uv's own failure means that no release is newer
			return nil, err
		case p.last.lacksWheel() != "":
			return nil, problem.New("the newest release of %s has no wheel, only source, "+
				"and building that would run its code on this machine", r.Name).
				Hint("if the older %s will do, ask for it with %s==%[1]s; or use the server's image", version, r.Name)
		}
	}

	packages, err := p.compileAll(ctx, append([]string{r.Name + r.Extras + "==" + version}, r.With...))
	for i := range packages {
		if packages[i].Name == normalName(r.Name) {
			packages[i].Python = fmt.Sprint(">=3.", p.floor)
		}
	}
	return packages, err
}

// fewerPlatforms are tried in turn when a package has no wheel, since only a platform that is left out may need it.
// Each has two markers, because uv skips what a marker rules out only once it has to tell platforms apart.
var fewerPlatforms = [][]string{
	{"sys_platform == 'linux'", "sys_platform == 'darwin'"},
	{
		"sys_platform == 'linux' and platform_machine == 'x86_64'",
		"sys_platform == 'linux' and platform_machine != 'x86_64'",
	},
}

// compileAll pins what is wanted with its dependencies, for as many platforms as have wheels.
func (p *pythonResolver) compileAll(ctx context.Context, wanted []string, flags ...string) ([]lockfile.Package, error) {
	packages, err := p.compile(ctx, wanted, flags...)
	for _, markers := range fewerPlatforms {
		if p.last.failure == nil || p.last.lacksWheel() == "" {
			break
		}
		var marked []string
		for _, line := range wanted {
			line, own, hasOwn := strings.Cut(line, ";")
			for _, marker := range markers {
				if hasOwn {
					marker += " and (" + own + ")"
				}
				marked = append(marked, line+" ; os_name == 'posix' and "+marker)
			}
		}
		packages, err = p.compile(ctx, marked, flags...)
	}
	return packages, err
}

func (p *pythonResolver) compile(ctx context.Context, wanted []string, flags ...string) ([]lockfile.Package, error) {
	if p.r.Prerelease != "" {
		flags = append(flags, "--prerelease", p.r.Prerelease)
	}
	if !p.r.IsGit() {
		flags = append(flags, "--refresh-package", p.r.Name)
	}
	// As a flag, these would replace the user's own constraints.
	if excluded := append(p.avoided.constraints(), p.excluded...); len(excluded) > 0 {
		err := os.WriteFile(filepath.Join(p.dir, "young.txt"), []byte(strings.Join(excluded, "\n")), 0o600)
		if err != nil {
			return nil, cache.Unwritable(err)
		}
		wanted = append(slices.Clip(wanted), "--constraint young.txt")
	}
	o, err := uvPip(ctx, p.dir, "resolve "+p.r.String(), wanted, append([]string{
		"compile", "requirements.txt", "--universal", "--python-version", fmt.Sprint("3.", p.floor), "--system",
		"--generate-hashes", "--no-header", "--no-annotate",
	}, flags...)...)
	p.last = o
	if err != nil && len(p.avoided) > 0 && o.says("No solution found") {
		return nil, ErrUnavoidable
	}
	if err != nil {
		return nil, err
	}
	packages := parseRequirements(o.stdout)
	if len(packages) == 0 && !p.r.IsGit() {
		return nil, problem.New("uv resolved %s to nothing", p.r).Hint("check your uv settings")
	}
	return packages, checkWheels(packages)
}

// parseRequirements reads lines such as `name==1.0 ; marker --hash=sha256:...`.
func parseRequirements(text string) (packages []lockfile.Package) {
	for line := range strings.Lines(strings.NewReplacer("\\\r\n", " ", "\\\n", " ").Replace(text)) {
		// The user's settings can add options, such as the index's address.
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == '-' {
			continue
		}
		parts := strings.Split(line, "--hash=")
		requirement, marker, _ := strings.Cut(parts[0], ";")
		name, version, _ := strings.Cut(strings.TrimSpace(requirement), "==")
		name, _, _ = strings.Cut(strings.ReplaceAll(name, " ", "["), "[")
		p := lockfile.Package{Name: name, Version: version, Marker: strings.TrimSpace(marker)}
		for _, hash := range parts[1:] {
			p.Hashes = append(p.Hashes, strings.TrimSpace(hash))
		}
		slices.Sort(p.Hashes)
		packages = append(packages, p)
	}
	return packages
}

var (
	wheelVersion = lazyregexp.Matcher(`^\w[\w.!+]*$`)
	wheelMarker  = lazyregexp.Matcher(`^([\w .'"<>=!~()*,+]|\b-\b)*$`)
	wheelHash    = lazyregexp.Matcher(`^sha(256|384|512):[0-9a-f]{64,128}$`)
)

// checkWheels refuses a list that doesn't fix every byte, or that uv would read as more than packages.
func checkWheels(packages []lockfile.Package) error {
	for _, p := range packages {
		if p.Path+p.URL != "" || !launcher.IsPythonName(p.Name) || launcher.IsArchive(p.Name) ||
			!wheelVersion(p.Version) || !wheelMarker(p.Marker) {
			return problem.New("%q at version %q is not a package in an index, so it can't be pinned by hash",
				p.Name, p.Version).Hint(publishedRemedy)
		}
		if len(p.Hashes) == 0 || slices.ContainsFunc(p.Hashes, func(hash string) bool { return !wheelHash(hash) }) {
			return problem.New("the package %s==%s has no hash that can be trusted, so it can't be pinned", p.Name, p.Version).
				Hint("use an index that publishes SHA-256 hashes, then run `mcpcage lock --update` for this server")
		}
	}
	return nil
}

// normalName spells a Python package's name as indexes do.
func normalName(name string) string {
	isSeparator := func(r rune) bool { return strings.ContainsRune("-_.", r) }
	return strings.Join(strings.FieldsFunc(strings.ToLower(name), isSeparator), "-")
}

// askedMinor returns the lowest minor version of Python that r asks for, or 0.
func askedMinor(r launcher.Request) int {
	return numberIn(regexp.MustCompile(`(?:^|[n@-]|[=>~]=|>)3\.(\d+)`), r.Interpreter)
}
