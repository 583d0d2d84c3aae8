package audit

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noonOn(day int) func() time.Time {
	return func() time.Time { return time.Date(2026, 12, day, 12, 0, 0, 0, time.UTC) }
}

// openOn returns a Log whose clock stands on a day of December 2026, and which signs only when it is closed.
func openOn(f Folder, day int) *Log {
	l := Open(f)
	l.now = noonOn(day)
	l.timer = time.NewTimer(time.Hour) // in place of the one that signs
	return l
}

// write has a new Log write n records on a day of December 2026. With sign false it ends as if killed.
func write(t *testing.T, f Folder, day, n int, sign bool) {
	t.Helper()
	l := openOn(f, day)
	for range n {
		must(t,
			l.Append(Record{Event: Call, Server: "s", Method: "tools/call", Tool: "t\u202e", Decision: "allow", Rule: "lock"}))
	}
	if !sign {
		l.unsigned = 0
	}
	must(t, l.Close())
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func verify(t *testing.T, f Folder, from string) *Report {
	t.Helper()
	r, err := Verify(t.Context(), Check{
		Paths:       []string{f.Log()},
		Key:         string(read(t, f.PublicKey())),
		Checkpoints: []string{f.Checkpoint()},
		From:        from,
	})
	must(t, err)
	return r
}

func wantSound(t *testing.T, r *Report, records, unsigned int64, crashes int) {
	t.Helper()
	if r.Damage != nil || r.Records != records || r.Unsigned != unsigned || r.Crashes != crashes {
		t.Fatalf("got %+v, %+v; want %d records, %d unsigned, %d crashes", r, r.Damage, records, unsigned, crashes)
	}
}

func wantDamage(t *testing.T, r *Report, kind DamageKind, seq int64) {
	t.Helper()
	if r.Damage == nil || r.Damage.Kind != kind || r.Damage.Seq != seq {
		t.Fatalf("got %+v, want %s at %d", r.Damage, kind, seq)
	}
}

func TestCrashAtEveryByteIsNoTampering(t *testing.T) {
	for _, day := range []int{1, 2} { // the second tears the record that starts a file
		f := Folder(t.TempDir())
		write(t, f, 1, 1, true)
		path := f.file(time.Date(2026, 12, day, 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
		signed, _ := os.ReadFile(path)
		kept := read(t, f.Checkpoint())
		write(t, f, day, 1, false)
		whole := read(t, path)
		end := len(signed) + bytes.IndexByte(whole[len(signed):], '\n')
		for size := len(signed) + 1; size <= end; size++ {
			if testing.Short() && size%16 != 0 && size > len(signed)+1 && size < end-1 {
				continue
			}
			must(t, os.WriteFile(path, whole[:size], 0o600))
			must(t, os.WriteFile(f.Checkpoint(), kept, 0o600))
			if size == end { // only the newline is lost
				wantSound(t, verify(t, f, ""), 4, 1, 0)
			} else {
				wantSound(t, verify(t, f, ""), 3, 0, 1)
			}
			write(t, f, day, 1, size%32 == 0)
			if r := verify(t, f, ""); r.Damage != nil || r.Records < 5 {
				t.Fatalf("after a crash at byte %d of day %d: %+v, %+v", size, day, r, r.Damage)
			}
		}
	}
}

func TestWritingOnHidesNoDamage(t *testing.T) {
	cutTo := func(t *testing.T, f Folder, lines, extra int) {
		all := bytes.SplitAfter(read(t, f.file("2026-12-01")), []byte("\n"))
		must(t, os.WriteFile(f.file("2026-12-01"), append(bytes.Join(all[:lines], nil), all[lines][:extra]...), 0o600))
	}
	for name, tt := range map[string]struct {
		damage        func(*testing.T, Folder)
		before, after DamageKind
		seq, later    int64
	}{
		"cut back to a checkpoint": {func(t *testing.T, f Folder) { cutTo(t, f, 4, 0) }, Cut, Deleted, 5, 5},
		"cut to look like a crash": {func(t *testing.T, f Folder) { cutTo(t, f, 4, 30) }, Cut, Edited, 5, 5},
		"all removed": {func(t *testing.T, f Folder) { must(t, os.RemoveAll(f.Log())) },
			MissingDay, Deleted, 1, 1},
		"all removed but the keys": {func(t *testing.T, f Folder) {
			must(t, errors.Join(os.RemoveAll(f.Log()), os.Remove(f.Checkpoint())))
		}, BadCheckpoint, BadCheckpoint, 1, 3},
		"a forged checkpoint at the end": {func(t *testing.T, f Folder) {
			l := Open(f)
			since, _ := claimed(read(t, f.Checkpoint()))
			l.now = func() time.Time { return time.Date(2026, 12, 1, 13, 0, 0, 0, time.UTC) }
			forged := Record{Event: Checkpoint, Since: &since, Signature: "AAAA"}
			must(t, l.atEnd(func() error { return l.writeRecord(forged, nil) }))
			l.forget()
		}, Recomputed, Recomputed, 8, 8},
		"cut, and no checkpoint": {func(t *testing.T, f Folder) {
			cutTo(t, f, 4, 0)
			must(t, os.Remove(f.Checkpoint()))
		}, BadCheckpoint, BadCheckpoint, 5, 6},
		"cut, and a forged checkpoint": {func(t *testing.T, f Folder) {
			cutTo(t, f, 4, 0)
			must(t,
				os.WriteFile(f.Checkpoint(), bytes.Replace(read(t, f.Checkpoint()), []byte("\n7\n"), []byte("\n4\n"), 1), 0o600))
		}, BadCheckpoint, BadCheckpoint, 5, 6},
		"cut, and filled up": {func(t *testing.T, f Folder) {
			kept := read(t, f.Checkpoint())
			cutTo(t, f, 4, 0)
			must(t, os.Remove(f.Checkpoint()))
			write(t, f, 1, 5, false)
			must(t, os.WriteFile(f.Checkpoint(), kept, 0o600))
		}, Recomputed, Recomputed, 5, 5},
		"garbage at the end": {func(t *testing.T, f Folder) {
			must(t, os.WriteFile(f.file("2026-12-01"), append(read(t, f.file("2026-12-01")), "x"...), 0o600))
		}, Edited, Inserted, 8, 8},
	} {
		t.Run(name, func(t *testing.T) {
			f := Folder(t.TempDir())
			write(t, f, 1, 2, true)
			write(t, f, 1, 2, true)
			wantSound(t, verify(t, f, ""), 7, 0, 0)
			tt.damage(t, f)
			wantDamage(t, verify(t, f, ""), tt.before, tt.seq)
			write(t, f, 1, 1, true)
			write(t, f, 1, 1, true)
			wantDamage(t, verify(t, f, ""), tt.after, tt.later)

			write(t, f, 2, 1, true)
			wantSound(t, verify(t, f, "2026-12-02"), 3, 0, 0)
		})
	}
}

func TestDaysAndArchives(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	write(t, f, 3, 1, false)
	write(t, f, 5, 1, true)
	write(t, f, 2, 1, true) // the clock was set back
	write(t, f, 6, 1, true)
	wantSound(t, verify(t, f, ""), 13, 0, 0)

	archive := t.TempDir()
	for _, day := range []string{"2026-12-01", "2026-12-03"} {
		must(t, os.Rename(f.file(day), filepath.Join(archive, day+extension)))
	}
	wantDamage(t, verify(t, f, ""), MissingDay, 1)
	wantDamage(t, verify(t, f, "2026-12-03"), MissingDay, 1)
	wantSound(t, verify(t, f, "2026-12-04"), 8, 0, 0)
	r, err := Verify(t.Context(), Check{Paths: []string{f.Log(), archive}, Key: string(read(t, f.PublicKey()))})
	must(t, err)
	wantSound(t, r, 13, 0, 0)

	must(t, os.Rename(f.file("2026-12-06"), f.file("2026-12-07")))
	wantDamage(t, verify(t, f, "2026-12-05"), Reordered, 11)
}

func TestCrashBeforeTheCheckpointIsKept(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, false)
	wantSound(t, verify(t, f, ""), 2, 2, 0)
	for range 2 {
		kept := read(t, f.Checkpoint())
		write(t, f, 1, 1, true)
		must(t, os.WriteFile(f.Checkpoint(), kept, 0o600))
		write(t, f, 1, 1, true)
	}
	wantSound(t, verify(t, f, ""), 10, 0, 0)
}

func TestLogGoesOnAfterItsFolderIsRemoved(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file can't be removed")
	}
	f := Folder(filepath.Join(t.TempDir(), "state"))
	l := Open(f)
	must(t, l.Append(Record{Event: Start}))
	must(t, os.RemoveAll(string(f)))
	must(t, l.Append(Record{Event: Stop}))
	must(t, l.Close())
	wantSound(t, verify(t, f, ""), 3, 0, 0)
}

func TestLostKeyIsNotReplaced(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	must(t, os.Remove(f.PrivateKey()))
	if err := Open(f).Check(); err == nil || !strings.Contains(err.Error(), "audit.key is missing") {
		t.Errorf("got %v", err)
	}
	wantSound(t, verify(t, f, ""), 3, 0, 0)
}

func TestNewLogIsStartedUnderARunningWriter(t *testing.T) {
	f := Folder(t.TempDir())
	l := Open(f)
	must(t, l.Append(Record{Event: Start}))
	write(t, f, 1, 1, true)
	must(t, l.sign()) // which finds that it is signed already, and keeps the keys
	must(t, errors.Join(os.RemoveAll(f.Log()), os.Remove(f.Checkpoint()), os.RemoveAll(filepath.Dir(f.PrivateKey()))))
	must(t, errors.Join(l.Append(Record{Event: Stop}), l.Close()))
	wantSound(t, verify(t, f, ""), 3, 0, 0)
}

func TestWriterLeavesAGapForItsUnsignedRecords(t *testing.T) {
	f := Folder(t.TempDir())
	l := Open(f)
	l.timer = time.NewTimer(time.Hour)
	must(t, l.Append(Record{Event: Start}))
	size := l.size
	must(t, l.Append(Record{Event: Call}))
	must(t, errors.Join(os.Truncate(f.file(l.day), size), l.Append(Record{Event: Stop}), l.Close()))
	wantDamage(t, verify(t, f, ""), Deleted, 3)
}

func TestDayOfZerosIsNoTampering(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	must(t, os.WriteFile(f.file("2026-12-02"), make([]byte, 4096), 0o600))
	write(t, f, 2, 1, true)
	wantSound(t, verify(t, f, ""), 6, 0, 0)
}

func TestDaysCannotBeMerged(t *testing.T) {
	f := Folder(t.TempDir())
	write(t, f, 1, 1, true)
	write(t, f, 2, 1, true)
	both := append(read(t, f.file("2026-12-01")), read(t, f.file("2026-12-02"))...)
	must(t, errors.Join(os.WriteFile(f.file("2026-12-01"), both, 0o600), os.Remove(f.file("2026-12-02"))))
	wantDamage(t, verify(t, f, ""), Reordered, 4)
}

// testdata/v1 is a frozen state folder, with a key that was made for it.
func TestVersion1(t *testing.T) {
	f := Folder(t.TempDir())
	must(t, os.CopyFS(string(f), os.DirFS("testdata/v1")))
	wantSound(t, verify(t, f, ""), 19, 0, 0)
	l := Open(f)
	digest, err := l.Digest([]byte(`{"a":1}`))
	must(t, err)
	must(t, l.Close())
	text := string(read(t, f.file("2026-12-01")))
	if !strings.Contains(text, digest) || !strings.Contains(text, `t\u202e`) {
		t.Errorf("%s, or the escape, is not in %s", digest, text)
	}
	write(t, f, 4, 1, true)
	wantSound(t, verify(t, f, ""), 22, 0, 0)
	if info, err := os.Stat(f.PrivateKey()); err != nil || info.Mode().Perm() != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the key is not its owner's alone: %v, %v", info.Mode(), err)
	}
}
