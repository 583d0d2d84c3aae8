package recipes

import "testing"

func TestHostWithNoPortGetsThoseOfItsProtocol(t *testing.T) {
	wantProposals(t, map[string]string{
		"MCP_EMAIL_IMAP_HOST=mail.example -- x":      "egress mail.example:993",
		"SMTP_SERVER=mail.example -- x":              "egress mail.example:465; egress mail.example:587",
		"SMTP_HOST=mail.example SMTP_PORT=2525 -- x": "egress mail.example:2525",
		"SMTP_HOST=mail.example:25 -- x":             "egress mail.example:25",
		"CLICKHOUSE_HOST=db.example -- x":            "egress db.example:8443; egress db.example:8123",
		"-- x --ssh-host 192.0.2.1":                  "egress 192.0.2.1:22",
		"SSH_PORT=22 SMTP_PORT=587 -- x":             project,
	})
}
