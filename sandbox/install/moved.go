package install

import (
	"cmp"
	"context"
	"net/url"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/mcpcage/mcpcage/lockfile/launcher"
	"github.com/mcpcage/mcpcage/render/problem"
	"github.com/mcpcage/mcpcage/sandbox/internal/cache"
)

// NewestImage returns the image's name with the newest version tag of the same form, and the digest that this means
// today. A name that has a digest keeps it, unless its tag moves. Nothing is pulled.
func NewestImage(ctx context.Context, image string) (newest, digest string, err error) {
	ref, err := parseReference(image)
	if err != nil {
		return "", "", err
	}
	newest = image
	if tag := launcher.ImageTag(image); launcher.IsVersionTag(tag) {
		tags, err := listTags(ctx, ref.Context())
		if err != nil {
			return "", "", explainPull(ctx, image, err)
		}
		if higher := launcher.NewestTag(tag, tags); higher != tag {
			newest, ref = launcher.Repository(image)+":"+higher, ref.Context().Tag(higher)
		}
	}
	if byDigest, ok := ref.(name.Digest); ok {
		return image, byDigest.DigestStr(), nil
	}
	descriptor, err := fetchDescriptor(ctx, ref, nil)
	if err != nil {
		return "", "", explainPull(ctx, newest, err)
	}
	digest = descriptor.Digest.String()
	if strings.Contains(image, "@") {
		newest += "@" + digest
	}
	return newest, digest, nil
}

// listTags asks the registry itself first, since a mirror may list only the tags that it has been asked for.
func listTags(ctx context.Context, repository name.Repository) ([]string, error) {
	settings := readDockerSettings()
	list := func(host, prefix string, insecure bool) ([]string, error) {
		var options []name.Option
		insecure = insecure || settings.isInsecure(host)
		if insecure {
			options = append(options, name.Insecure)
		}
		at, err := name.NewRepository(host+prefix+"/"+repository.RepositoryStr(), options...)
		if err != nil {
			return nil, err
		}
		login := DockerLogin(ctx, at)
		ctx, answered := untilSilence(ctx, "the image's registry")
		defer answered()
		tags, err := remote.List(at,
			remote.WithContext(ctx), remote.WithAuth(login), remote.WithTransport(newTransport(host, insecure)))
		return tags, cmp.Or(context.Cause(ctx), err)
	}
	tags, err := list(repository.RegistryStr(), "", false)
	for _, mirror := range settings.Mirrors {
		u, invalid := url.Parse(mirror)
		if err == nil || invalid != nil || repository.RegistryStr() != name.DefaultRegistry {
			continue
		}
		if mirrored, err := list(u.Host, strings.TrimSuffix(u.Path, "/"), u.Scheme == "http"); err == nil {
			return mirrored, nil
		}
	}
	return tags, err
}

// A GitHead is what a repository's branch or tag means today.
type GitHead struct {
	Commit   string // "" if the source names a commit, which can't move
	NewerTag string // of the same form, if the source names a version tag
}

// HeadOf asks a repository for its refs with the user's credentials, so the server must be approved.
// It fetches no commit.
func (in Installer) HeadOf(ctx context.Context, source launcher.Git) (GitHead, error) {
	ref := cmp.Or(source.Ref, "HEAD")
	if isCommit(ref) {
		return GitHead{}, nil
	}
	dir, discard, err := cache.Scratch(ctx, in.Cage.CacheDir)
	if err != nil {
		return GitHead{}, err
	}
	defer discard()
	ctx, answered := untilSilence(ctx, source.URL)
	defer answered()
	g := repository{Git: source, dir: dir}
	// With a repository of its own, git looks for none above the folder.
	if _, err := g.git(ctx, "init", "--quiet", "--bare", "--template="); err != nil {
		return GitHead{}, err
	}
	patterns := []string{ref, ref + "^{}"}
	if launcher.IsVersionTag(ref) {
		patterns = append(patterns, "refs/tags/*")
	}
	o, err := g.git(ctx, append([]string{"ls-remote", "--", source.URL}, patterns...)...)
	if err != nil {
		return GitHead{}, cmp.Or(context.Cause(ctx), err)
	}
	commits := map[string]string{}
	var tags []string
	for line := range strings.Lines(o.stdout) {
		commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		name = strings.TrimSuffix(name, "^{}") // an annotated tag's commit comes after the tag
		if isCommit(commit) {
			commits[name] = commit
		}
		if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
			tags = append(tags, tag)
		}
	}
	var head GitHead
	for _, folder := range []string{"", "refs/", "refs/tags/", "refs/heads/"} { // in git's own order
		head.Commit = cmp.Or(head.Commit, commits[folder+ref])
	}
	if head.Commit == "" && !isShortCommit(ref) {
		return head, problem.New("%s has no branch or tag %s", source.URL, ref).Hint("name another in the command")
	}
	if newest := launcher.NewestTag(ref, tags); newest != ref && commits["refs/tags/"+ref] != "" {
		head.NewerTag = newest
	}
	return head, nil
}
