package advisory

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// A slowService takes a time for each query, on the test's own clock.
type slowService time.Duration

func (perQuery slowService) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	queries := strings.Count(string(body), `"package"`)
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(time.Duration(queries) * time.Duration(perQuery)):
	}
	text := `{"results": [{}` + strings.Repeat(",{}", queries-1) + `]}`
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text))}, nil
}

func TestSlowServiceIsToldFromASilentOne(t *testing.T) {
	for _, c := range []struct {
		perQuery time.Duration
		queries  int
		want     error
		after    time.Duration
	}{
		{100 * time.Millisecond, 250, nil, 25 * time.Second},
		{2 * time.Second, 10, nil, 20 * time.Second},
		{time.Hour, 250, errSilent, 4 * time.Second},
		{time.Second, 250, errTooSlow, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			client := &client{&url.URL{Scheme: "http", Host: "osv.test"}, &http.Client{Transport: slowService(c.perQuery)}}
			lookups := make([]*lookup, c.queries)
			for i := range lookups {
				lookups[i] = &lookup{}
			}
			start := time.Now()
			err := client.lookUpAll(t.Context(), lookups)
			if !errors.Is(err, c.want) || time.Since(start) != c.after {
				t.Errorf("%+v: got %v after %v", c, err, time.Since(start))
			}
		})
	}
}
