package audit

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func wantError(t *testing.T, err error, problem string) {
	t.Helper()
	if want := "the audit log can't be written: " + problem; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestRecordIsSignedAfterASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := Folder(t.TempDir())
		l := Open(f)
		for _, records := range []int64{2, 4} {
			must(t, l.Append(Record{Event: Call}))
			time.Sleep(time.Second - time.Nanosecond)
			synctest.Wait()
			if r := verify(t, f, ""); r.Records != records || r.Unsigned == 0 {
				t.Errorf("within the second: %+v", r)
			}
			time.Sleep(time.Nanosecond)
			synctest.Wait()
			wantSound(t, verify(t, f, ""), records+1, 0, 0)
		}
		must(t, l.Close())
	})
}

func TestClosingWithNothingToSignTouchesNoFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file can't be removed")
	}
	f := Folder(filepath.Join(t.TempDir(), "state"))
	unused, signed := Open(f), Open(f)
	must(t, errors.Join(signed.Append(Record{Event: Start}), signed.sign(), os.RemoveAll(string(f))))
	must(t, errors.Join(unused.Close(), signed.Close()))
	if _, err := os.Stat(string(f)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder is back: %v", err)
	}
}

func TestCheckAddsNothingToASignedLog(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	l := openOn(f, 1)
	must(t, errors.Join(l.Check(), l.Close()))
	wantSound(t, verify(t, f, ""), 3, 0, 0)
}

func TestClosedLogTakesNoRecord(t *testing.T) {
	l := Open(Folder(t.TempDir()))
	must(t, l.Close())
	wantError(t, l.Append(Record{Event: Call}), "file already closed")
}

func TestLockThatIsHeldIsWaitedForInFullOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := Folder(t.TempDir())
		held, err := openLock(f.appendLock())
		must(t, err)
		must(t, lock(held, patience))
		l := Open(f)
		for _, want := range []time.Duration{10 * time.Second, 50 * time.Millisecond} {
			start := time.Now()
			wantError(t, l.Append(Record{Event: Call}), "another process has held "+f.appendLock()+" for too long")
			if waited := time.Since(start).Truncate(time.Millisecond); waited != want {
				t.Errorf("it waited for %v, want %v", waited, want)
			}
		}
		must(t, errors.Join(held.Close(), l.Append(Record{Event: Call}), l.Close()))
		wantSound(t, verify(t, f, ""), 3, 0, 0)
	})
}

func TestLargestRecordCanBeVerified(t *testing.T) {
	f := Folder(t.TempDir())
	l := openOn(f, 1)
	reason := strings.Repeat("x", maxLine-frameSize-len(`"event":"call","reason":""`))
	must(t, l.Append(Record{Event: Call, Reason: reason}))
	wantError(t, l.Append(Record{Event: Call, Reason: reason + "x"}), "a record is larger than 256 KiB")
	must(t, l.Close())
	wantSound(t, verify(t, f, ""), 3, 0, 0)
}

func TestDigestMatchesEqualArgumentsOnOneMachineAlone(t *testing.T) {
	digest := func(f Folder, data string) string {
		l := Open(f)
		sum, err := l.Digest([]byte(data))
		must(t, errors.Join(err, l.Close()))
		return sum
	}
	here, elsewhere := Folder(t.TempDir()), Folder(t.TempDir())
	sum := digest(here, "a")
	if !regexp.MustCompile(`^hmac-sha256:[0-9a-f]{64}$`).MatchString(sum) || digest(here, "a") != sum ||
		digest(here, "b") == sum || digest(elsewhere, "a") == sum {
		t.Errorf("got %q, then %q, for other data %q, and elsewhere %q",
			sum, digest(here, "a"), digest(here, "b"), digest(elsewhere, "a"))
	}
}

func TestRunningWriterMovesToTheNextDay(t *testing.T) {
	for name, tt := range map[string]struct {
		meanwhile func(*testing.T, Folder, *Log)
		records   int64 // before it is signed
		crashes   int
		nextDay   int64 // the records in its file, once it is signed
	}{
		"at midnight":            {func(_ *testing.T, _ Folder, l *Log) { l.now = noonOn(2) }, 4, 0, 3},
		"behind another's clock": {func(t *testing.T, f Folder, _ *Log) { write(t, f, 2, 1, false) }, 5, 0, 4},
		"after another's crash": {func(t *testing.T, f Folder, l *Log) {
			must(t, os.WriteFile(f.file("2026-12-01"), opening(read(t, f.file("2026-12-01")), 3), 0o600))
			l.now = noonOn(2)
		}, 5, 1, 3},
		"after a crash in the day's first record": {func(t *testing.T, f Folder, _ *Log) {
			must(t, os.WriteFile(f.file("2026-12-02"), opening(nil, 3), 0o600))
			write(t, f, 2, 1, false)
		}, 5, 0, 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := Folder(t.TempDir())
			l := openOn(f, 1)
			must(t, l.Append(Record{Event: Start}))
			tt.meanwhile(t, f, l)
			must(t, l.Append(Record{Event: Stop}))
			wantSound(t, verify(t, f, ""), tt.records, tt.records, tt.crashes)
			must(t, l.Close())
			wantSound(t, verify(t, f, "2026-12-02"), tt.nextDay, 0, 0)
			if day := string(read(t, f.appendLock())); day != "2026-12-02" {
				t.Errorf("other writers are told that the day is %q", day)
			}
		})
	}
}

func TestStartDoesNotGrowWithTheNumberOfDays(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	start := func() { write(t, f, 1, 1, false) }
	few := testing.AllocsPerRun(5, start)
	const days = 100
	for i := range days {
		must(t, os.WriteFile(f.file(noonOn(-i)().Format(time.DateOnly)), nil, 0o600))
	}
	if many := testing.AllocsPerRun(5, start); many > few+days/2 {
		t.Errorf("%v allocations with one day, and %v with %d more", few, many, days)
	}
}
