package launcher

import (
	"cmp"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
	"github.com/mcpcage/mcpcage/render/problem"
)

// A Git is a package's source in a git repository. Its zero value stands for a package in a registry.
type Git struct {
	URL    string // https or ssh, with no password
	Ref    string // a branch, a tag or a commit; "" for the default branch
	Folder string // where the package lies in the repository; "" for its top
}

// IsGit reports whether the package is built from a git repository. Its Name is then the repository's address,
// so that it is never taken for a registry's package.
func (r Request) IsGit() bool { return r.Git.URL != "" }

// gitString is String for a package from git.
func (r Request) gitString() string {
	g := r.Git
	if !r.Python {
		return strings.TrimSuffix("git+"+g.URL+"#"+g.Ref, "#")
	}
	text := strings.TrimSuffix("git+"+g.URL+"@"+g.Ref, "@")
	if r.Extras != "" {
		text = "server" + r.Extras + "@" + text
	}
	return strings.TrimSuffix(text+"#subdirectory="+g.Folder, "#subdirectory=")
}

var (
	// Nothing that matches can be an option of git's or ssh's, another transport, or a refspec.
	isGitURL = lazyregexp.Matcher(`^(https://|ssh://(\w[\w.-]*@)?)\w[\w.-]*(:\d+)?(/[\w~.][\w.~+-]*)+/?$`)
	isGitRef = lazyregexp.Matcher(`^(\w[\w./+@-]*)?$`)

	hostedGit    = lazyregexp.New(`^(?:(github|gitlab|bitbucket):)?(\w[\w.-]*/[\w.-]+)$`)
	hostedGitURL = lazyregexp.Matcher(`^https://(github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+/?$`)
	npmGitAlias  = lazyregexp.New(`^(?:@[\w.-]+/)?\w[\w.-]*@(git\+|(?:github|gitlab|bitbucket):)`)
	scpAddress   = lazyregexp.New(`^(?:ssh://)?(\w+@[\w.-]+):([^\d/].*)$`)
	pythonGit    = lazyregexp.New(`^(?:[\w.-]+(\[[\w.,-]*\])?@)?git\+(\w+://[^/]*[^@#]*)(?:@([^#]*))?(?:#(.*))?$`)
)

// readNpmGit takes the target if npm would fetch it with git.
func (r *Request) readNpmGit(target string) (isGit bool, err error) {
	address, ref, _ := strings.Cut(target, "#")
	// Most targets are a registry's, and a proxy's start would wait for the patterns below to compile.
	mayBeShorthand := strings.Contains(address, "/") && !strings.HasPrefix(address, "@")
	if !mayBeShorthand && !strings.Contains(address, ":") && !strings.Contains(address, "git") {
		return false, nil
	}
	address = npmGitAlias().ReplaceAllString(address, "$1") // NAME@ only says where npm puts it
	address, isGit = strings.CutPrefix(address, "git+")
	switch hosted := hostedGit().FindStringSubmatch(address); {
	case IsArchive(address):
		return false, nil
	case hosted != nil:
		hosts := map[string]string{"gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
		address = "https://" + cmp.Or(hosts[hosted[1]], "github.com") + "/" + hosted[2]
	case isGit || strings.HasPrefix(address, "git@"):
		address = scpAddress().ReplaceAllString(address, "ssh://$1/$2")
	case !hostedGitURL(address):
		return false, nil
	}
	return true, r.setGit(Git{URL: address, Ref: ref})
}

// readPythonGit takes [NAME[EXTRAS]@]git+URL[@REF][#subdirectory=FOLDER].
func (r *Request) readPythonGit(target string) (isGit bool, err error) {
	found := pythonGit().FindStringSubmatch(strings.ReplaceAll(target, " ", ""))
	if found == nil {
		return false, nil
	}
	options, _ := url.ParseQuery(found[4])
	r.Extras = found[1]
	if _, extras, has := strings.Cut(options.Get("egg"), "["); has && isPythonExtras("["+extras) {
		r.Extras = "[" + extras
	}
	return true, r.setGit(Git{found[2], found[3], strings.TrimSuffix(options.Get("subdirectory"), "/")})
}

func (r *Request) setGit(g Git) error {
	switch {
	case !isGitURL(g.URL) && strings.Contains(g.URL, "@"):
		return problem.New("the git address has a login, which would be stored in mcp.lock").
			Hint("leave it out, and sign in with a git credential helper, or use git+ssh://git@HOST/PATH")
	case !isGitURL(g.URL) || strings.Contains(g.URL, "/.."):
		return problem.New("mcpcage fetches from git only by a plain https or ssh address").
			Hint("write it as git+https://HOST/OWNER/REPOSITORY")
	case !isGitRef(g.Ref):
		return problem.New("%q is not a branch, a tag or a commit", g.Ref).Hint("name one of those")
	case g.Folder != "" && (!isGitRef(g.Folder) || !filepath.IsLocal(g.Folder)):
		return problem.New("%q is not a folder inside the repository", g.Folder).Hint("correct the subdirectory")
	}
	r.Name, r.Git = strings.TrimSuffix(g.URL, ".git"), g
	return nil
}

// Submodule returns the repository that an address in .gitmodules means, over https. Only the host of g has been
// approved, so it reports false for any other.
func (g Git) Submodule(address string) (Git, bool) {
	own, _ := url.Parse(g.URL) // isGitURL has checked it
	other, err := url.Parse(scpAddress().ReplaceAllString(address, "ssh://$1/$2"))
	if strings.HasPrefix(address, "../") || strings.HasPrefix(address, "./") {
		other = own.JoinPath(address)
	}
	if err != nil || !strings.EqualFold(other.Hostname(), own.Hostname()) {
		return Git{}, false
	}
	host := own.Hostname()
	if own.Scheme == "https" {
		host = own.Host
	}
	sub := Git{URL: "https://" + host + other.Path}
	isSameService := other.Scheme == "ssh" || other.Scheme == "https" && strings.EqualFold(other.Host, host)
	return sub, isSameService && isGitURL(sub.URL) && !strings.Contains(sub.URL, "/..")
}
