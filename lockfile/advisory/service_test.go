package advisory_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mcpcage/mcpcage/lockfile/advisory"
	"github.com/mcpcage/mcpcage/lockfile/advisory/advisorytest"
)

type outcomes = map[advisory.Package]string

func serve(t *testing.T, handler http.HandlerFunc) advisory.Source {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return advisory.Source{Location: server.URL, CacheDir: t.TempDir()}
}

func TestManyPackagesAndPages(t *testing.T) {
	service, want := advisorytest.New(t), outcomes{}
	for i := range 1200 {
		want[npm(fmt.Sprint("p", i), "1.0.0")] = ""
	}
	for i := range 5 {
		service.Add(record{ID: fmt.Sprint("A-", i), Name: "p999"})
	}
	service.Add(record{ID: "MAL-1", Name: "p7"})
	want[npm("p999", "1.0.0")] = "A-0 unknown; A-1 unknown; A-2 unknown; A-3 unknown; A-4 unknown"
	want[npm("p7", "1.0.0")] = "MAL-1 critical malware"
	expect(t, advisory.Source{Location: service.URL + "/v1/querybatch"}, "", want)
}

func TestRecordIsFetchedAgainOnlyWhenModified(t *testing.T) {
	service := advisorytest.New(t, record{ID: "A-1", Name: "a", Severity: "LOW"})
	var isDown atomic.Bool
	source := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if isDown.Load() && r.Method == http.MethodGet {
			http.NotFound(w, r)
		} else {
			service.ServeHTTP(w, r)
		}
	})
	a := npm("a", "1.0.0")
	expect(t, source, "", outcomes{a: "A-1 low"})
	expect(t, source, "", outcomes{a: "A-1 low"})
	if fetched := service.Fetched(); len(fetched) != 1 {
		t.Errorf("fetched %v", fetched)
	}
	service.Add(record{ID: "A-1", Name: "a", Severity: "HIGH", Modified: time.Now()}, record{ID: "MAL-1", Name: "a"})
	isDown.Store(true)
	expect(t, source, "", outcomes{a: "MAL-1 critical malware incomplete; A-1 low incomplete"})
	isDown.Store(false)
	expect(t, source, "", outcomes{a: "MAL-1 critical malware; A-1 high"})
}

func TestBadAnswersAreNeverClean(t *testing.T) {
	advisory.SetPatience(t, time.Minute)
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{200, "\n<!DOCTYPE html><title>Sign in</title>", "answered with a web page"},
		{200, ``, "not OSV's"},
		{200, `{}`, "gave 0 answers to 2 queries"},
		{200, `{"results": [{}]}`, "gave 1 answers to 2 queries"},
		{200, `{"results": [{}, {}, {}]}`, "gave 3 answers to 2 queries"},
		{200, `{"results": [{}, {`, "not OSV's"},
		{200, `{"results": [{}, null]}`, "not OSV's"},
		{200, `{"results": [{}, {"error": "quota"}]}`, "not OSV's"},
		{200, `{"results": [{}, {"vulns": [{"id": "../x"}]}]}`, "not OSV's"},
		{200, `{"results": [{}, {"vulns": [{"id": "MAL-1"}]}]}`, "the advisory of another"},
		{200, `{"results": [{"next_page_token": "a"}, {"next_page_token": "a"}]}`, "pages without end"},
		{200, strings.Repeat(" ", 16<<20) + `{"results": [{}, {}]}`, "too large"},
		{302, ``, "answered 302 Found"},
		{403, `{"results": [{}, {}]}`, "answered 403 Forbidden"},
	} {
		source := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/v1/vulns/MAL-1" {
				_, _ = w.Write(record{ID: "MAL-1", Name: "a"}.JSON())
				return
			}
			w.Header().Set("Location", "/sign-in")
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		expect(t, source, c.want, outcomes{npm("a", "1.0.0"): "not checked", npm("b", "1.0.0"): "not checked"})
	}
}

func TestWithdrawnRecordOfAService(t *testing.T) {
	source := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"results": [{"vulns": [{"id": "MAL-1"}]}], "id": "MAL-1", "withdrawn": "2020-01-01T00:00:00Z"}`)
	})
	expect(t, source, "", outcomes{npm("a", "1.0.0"): ""})
}

func TestBusyServiceIsAskedAgain(t *testing.T) {
	service := advisorytest.New(t, record{ID: "MAL-1", Name: "a"})
	var requests atomic.Int32
	source := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			service.ServeHTTP(w, r)
		}
	})
	expect(t, source, "", outcomes{npm("a", "1.0.0"): "MAL-1 critical malware"})
}

func TestUnreachableServiceShowsNoSecret(t *testing.T) {
	closed := httptest.NewServer(nil)
	closed.Close()
	host := closed.Listener.Addr().String()
	for address, want := range map[string]string{
		"http://made-up:made-up@" + host + "/made-up?key=made-up": "the OSV service at " + host + " can't be reached",
		"ftp://made-up@" + host:                                   "not an http or https address",
	} {
		p := npm("a", "1.0.0")
		result, err := advisory.Source{Location: address}.Check(t.Context(), []advisory.Package{p})
		if text := fmt.Sprint(err, result.Source); !strings.Contains(text, want) || strings.Contains(text, "made-up") ||
			result.Checked(p) {
			t.Errorf("got %q", text)
		}
	}
}

func TestCancelledCheck(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	dir := t.TempDir()
	advisorytest.WriteFolder(t, dir, record{ID: "A-1", Name: "b"})
	for _, location := range []string{dir, advisorytest.New(t).URL} {
		p := npm("a", "1.0.0")
		result, err := advisory.Source{Location: location}.Check(ctx, []advisory.Package{p})
		if !errors.Is(err, context.Canceled) || result.Checked(p) {
			t.Errorf("%s: got %v", location, err)
		}
	}
}

func TestSilentServiceIsGivenUp(t *testing.T) {
	advisory.SetPatience(t, 50*time.Millisecond)
	source := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	})
	expect(t, source, "does not answer", outcomes{npm("a", "1.0.0"): "not checked"})
}
