package recipes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpcage/mcpcage/lockfile/lazyregexp"
)

// In a recipe's host, this stands for the server's AWS region.
const regionMark = "{region}"

// Any other label could lead to a host that anyone can rent, as "s3" does in logs.s3.amazonaws.com.
var awsRegion = lazyregexp.New(`^[a-z]{2}(-[a-z]+)+-[0-9]$`)

// fillRegion completes the recipe's regional hosts, or leaves them out if the server's variables name no region.
func (p *proposer) fillRegion() {
	isRegional := func(host string) bool { return strings.Contains(host, regionMark) }
	if !slices.ContainsFunc(p.recipe.Hosts, isRegional) {
		return
	}
	region := cmp.Or(p.Values["AWS_REGION"], p.Values["AWS_DEFAULT_REGION"])
	if !awsRegion().MatchString(region) {
		p.recipe.Hosts = slices.DeleteFunc(p.recipe.Hosts, isRegional)
		if !p.Keys.AllowNet && len(p.Keys.Egress) == 0 {
			p.note("the server's hosts depend on its region; give it one, as with --env AWS_REGION=us-east-1")
		}
	}
	for i, host := range p.recipe.Hosts {
		p.recipe.Hosts[i] = strings.Replace(host, regionMark, region, 1)
	}
}

// noteAWSLogin gives the flags for a server that would look for its login in ~/.aws, which no plan has.
func (p *proposer) noteAWSLogin() {
	isAWS := func(host string) bool { return strings.HasSuffix(host, ".amazonaws.com") }
	hasLogin := p.declares("AWS_SECRET_ACCESS_KEY") || p.Keys.AllowSensitiveMount
	if slices.ContainsFunc(p.recipe.Hosts, isAWS) && !hasLogin && p.Keys.Image == "" {
		p.note("the server can't read your AWS profile, which is sensitive; give it a key with --secret " +
			"AWS_ACCESS_KEY_ID --secret AWS_SECRET_ACCESS_KEY, or lock it with --read ~/.aws --allow-sensitive-mount")
	}
}
