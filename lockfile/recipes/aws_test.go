package recipes

import (
	"strings"
	"testing"
)

const cloudwatch = " -- uvx awslabs.cloudwatch-mcp-server@latest"

func TestRegionalHostsAreThoseOfTheServersRegion(t *testing.T) {
	in := func(region string) string {
		return "egress logs." + region + ".amazonaws.com; egress monitoring." + region + ".amazonaws.com"
	}
	wantProposals(t, map[string]string{
		"AWS_REGION=eu-west-1" + cloudwatch:              in("eu-west-1"),
		"AWS_DEFAULT_REGION:=us-gov-west-1" + cloudwatch: in("us-gov-west-1"),
		"AWS_PROFILE=work" + cloudwatch:                  "",
		// These could name a stranger's bucket.
		"AWS_REGION=s3" + cloudwatch:                "",
		"AWS_REGION=s3-us-west-1" + cloudwatch:      "",
		"AWS_REGION=shop.s3.us-east-1" + cloudwatch: "",
	})
}

func TestAWSServerIsToldWhatItStillLacks(t *testing.T) {
	for variables, want := range map[string]string{
		"AWS_SECRET_ACCESS_KEY:=k":                      "--env AWS_REGION=",
		"AWS_REGION=eu-west-1 AWS_PROFILE=work":         "--read ~/.aws",
		"AWS_REGION=eu-west-1 AWS_SECRET_ACCESS_KEY:=k": "",
	} {
		got := strings.Join(Propose(subject(t, variables+cloudwatch)).Notes, "\n")
		if !strings.Contains(got, want) || want == "" && got != "" || strings.Contains(got, "\n") {
			t.Errorf("%s has the notes %q", variables, got)
		}
	}
}
