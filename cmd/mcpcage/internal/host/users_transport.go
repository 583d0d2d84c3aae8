package host

import "net/http"

// UsersTransport makes requests as for a remote server: through the user's proxy, and trusting the user's CAs too.
func UsersTransport() http.RoundTripper { return transport() }
