//go:build linux

package e2e

import (
	"bufio"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/mod/sumdb/note"
)

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// writeLongLog writes by the documented format, up to today. Every call has a checkpoint of its own, as in
// slow use, which is the worst case; a real writer would wait for the disk each time.
func writeLongLog(b *testing.B, state string, days, records int) {
	b.Helper()
	private, public, err := note.GenerateKey(rand.Reader, "mcpcage-audit")
	check(b, err)
	signer, err := note.NewSigner(private)
	check(b, errors.Join(err, os.MkdirAll(state+"/audit", 0o700), os.MkdirAll(state+"/keys", 0o700)))
	seq, hash, previous := 0, strings.Repeat("0", 64), ""
	since := fmt.Sprintf(`{"seq":0,"day":"2000-01-01","hash":%q}`, hash)
	for d := range days {
		day := time.Now().UTC().AddDate(0, 0, d+1-days).Format(time.DateOnly)
		file, err := os.Create(filepath.Join(state, "audit", day+".jsonl"))
		check(b, err)
		out := bufio.NewWriter(file)
		write := func(event, members string) {
			seq++
			line := fmt.Sprintf(`{"version":1,"seq":%d,"time":"%sT00:00:00.000000Z","event":%q,%s`, seq, day, event, members)
			if event == "checkpoint" {
				signature, _ := signer.Sign([]byte("mcpcage audit record\n" + line + hash))
				line += `,"signature":"` + base64.StdEncoding.EncodeToString(signature) + `"`
			}
			line += `,"prev":"` + hash + `"`
			hash = fmt.Sprintf("%x", sha256.Sum256([]byte(line)))
			fmt.Fprint(out, line, `,"hash":"`, hash, "\"}\n")
		}
		const call = `"server":"files","proxy":"abcdefghij","request":100,"method":"tools/call","tool":"read_text_file",` +
			`"decision":"allow",`
		for write("day", fmt.Sprintf(`"day":%q,"previous_day":%q`, day, previous)); seq < (d+1)*records/days; {
			write("call", call+`"rule":"lock","arguments_digest":"hmac-sha256:`+hash+`"`)
			write("result", call+`"rule":"answer","outcome":"ok","duration_ms":1.234`)
			write("checkpoint", `"since":`+since)
			since = fmt.Sprintf(`{"seq":%d,"day":%q,"hash":%q}`, seq, day, hash)
		}
		check(b, errors.Join(out.Flush(), file.Sync(), file.Close()))
		previous = day
	}
	kept, err := note.Sign(&note.Note{Text: fmt.Sprintf("mcpcage audit checkpoint 1\n%d\n%s\n%s\n", seq, previous, hash)},
		signer)
	check(b, errors.Join(err, os.WriteFile(state+"/audit.checkpoint", kept, 0o600),
		os.WriteFile(state+"/keys/audit.key", []byte(private), 0o600),
		os.WriteFile(state+"/keys/audit.pub", []byte(public), 0o600)))
}

func BenchmarkAudit(b *testing.B) {
	dir := b.TempDir()
	command := func(state string, args ...string) *exec.Cmd {
		cmd := exec.Command(filepath.Join(binDir, "mcpcage"), args...)
		cmd.Dir, cmd.Env = dir, []string{
			"HOME=" + dir + "/home", "PATH=" + binDir, "MCPCAGE_RUNTIME=builtin", "MCPCAGE_STATE_DIR=" + dir + "/" + state,
			noOSV,
		}
		return cmd
	}
	run := func(cmd *exec.Cmd) {
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v\n%s", err, out)
		}
	}
	writeLongLog(b, dir+"/many-days", 365, 1_000_000)
	writeLongLog(b, dir+"/one-day", 1, 1_000_000)
	check(b, os.MkdirAll(dir+"/project/mode", 0o755))
	lock := dir + "/project/mcp.lock"
	run(command("short", "lock", "--lock", lock, "--", "hostile-server", dir+"/project/mode"))

	for _, state := range []string{"many-days", "one-day"} {
		b.Run("verify-"+state, func(b *testing.B) {
			for b.Loop() {
				cmd := command(state, "audit", "verify")
				run(cmd)
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
			}
		})
	}
	b.Run("start-to-list", func(b *testing.B) {
		times := map[string][]time.Duration{}
		for b.Loop() {
			for _, state := range []string{"short", "many-days", "one-day"} {
				cmd := command(state, "proxy", "--lock", lock)
				in, _ := cmd.StdinPipe()
				out, _ := cmd.StdoutPipe()
				began := time.Now()
				check(b, cmd.Start())
				_, _ = io.WriteString(in, `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`+"\n")
				_, err := bufio.NewReader(out).ReadString('\n')
				times[state] = append(times[state], time.Since(began))
				check(b, errors.Join(err, in.Close(), cmd.Wait()))
			}
		}
		for state, all := range times {
			slices.Sort(all)
			b.ReportMetric(all[len(all)/2].Seconds()*1000, state+"-ms")
		}
	})
	run(command("one-day", "audit", "verify"))
}
