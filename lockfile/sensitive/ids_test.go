package sensitive

import (
	"strings"
	"testing"
)

func TestOnlyAnOwnersIDIsPlain(t *testing.T) {
	const hex = "0123456789abcdef0123456789abcdef"
	for want, entries := range map[bool][]string{
		true: {
			"CLOUDFLARE_ACCOUNT_ID=" + hex, "account-id=" + hex, "accountId=" + hex, "CF_ZONE_ID=" + hex,
			"ATLAS_PROJECT_ID=" + hex[:24], "AWS_ACCOUNT_ID=123456789012", "SLACK_TEAM_ID=T01234ABCDE",
			"AZURE_TENANT_ID=11111111-1111-1111-1111-111111111111", "VERCEL_PROJECT_ID=prj_MadeUp0123456789madeUp",
			"GOOGLE_CLIENT_ID=123456789012-madeup0123456789madeup.apps.googleusercontent.com",
		},
		false: {
			"AWS_ACCESS_KEY_ID=" + hex, "SESSION_ID=" + hex, "ACCOUNT_SESSION_ID=" + hex, "SECRET_ACCOUNT_ID=" + hex,
			"CF_ACCESS_CLIENT_ID=" + hex, "ACCOUNT_KEY_ID=" + hex, "ACCOUNT_ID_TOKEN=" + hex, "ACCOUNT=" + hex, "ID=" + hex,
			"=" + hex, "ACCOUNT_ROLE_ID=" + hex, "ACCOUNT_ID=" + hex + "01234", "ACCOUNT_ID=" + hex + ":hunter2",
			"INFURA_PROJECT_ID=" + hex, "projectId=" + hex, "CLIENT_ID=" + hex,
			"CLIENT_ID=" + strings.Repeat("q7Zt", 8), "PROJECT_ID=ghp_" + strings.Repeat("x", 36),
		},
	} {
		for _, entry := range entries {
			name, value, _ := strings.Cut(entry, "=")
			if IsOwnerID(name, value) != want || IsPlain(name, value) != want || want && IsKeyInURL(name, value) {
				t.Errorf("%s: want %t", entry, want)
			}
		}
	}
}
