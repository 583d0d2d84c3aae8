package policy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/mcpcage/mcpcage/lockfile"
	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

func isWine() bool {
	return windows.NewLazySystemDLL("ntdll.dll").NewProc("wine_get_version").Find() == nil
}

func windowsProject(t *testing.T) Places {
	t.Helper()
	root := t.TempDir()
	must(t, os.Mkdir(root+`\private keys`, 0o700))
	must(t, os.Mkdir(root+`\docs`, 0o700))
	return Places{Root: root, NewResolver: onDisk}
}

// wantAlias checks that a name of the project folder changes no decision, in a call or in a rule.
func wantAlias(t *testing.T, at Places, alias string) {
	t.Helper()
	wantStops(t, at, lockfile.Deny, map[string]map[string]bool{
		"${root}/private keys/**": {
			alias + `\private keys\a`: true, alias + `\PRIVATE KEYS.\a`: true, cagepath.Of(alias + `\private keys\a`): true,
			alias + `\docs\a`: false, at.Root + `\docs\a`: false, "// a comment": false, "a: b?": false, "COM1": false,
		},
	})
	if cagepath.IsOnDrive(alias + `\`) {
		pattern := filepath.ToSlash(alias) + "/docs/**"
		wantStops(t, at, lockfile.Deny, map[string]map[string]bool{pattern: {at.Root + `\docs\a`: true, "a": false}})
		wantStops(t, at, lockfile.Allow, map[string]map[string]bool{pattern: {alias + `\docs\a`: false}})
	}
}

// Wine's short names, such as PRIV~ABC, have a form that Windows gives only when one is set by hand.
func TestRulesKnowTheShortNamesOnDisk(t *testing.T) {
	at, buffer := windowsProject(t), make([]uint16, 1024)
	_, err := windows.GetShortPathName(windows.StringToUTF16Ptr(at.Root+`\private keys`), &buffer[0], 1024)
	must(t, err)
	short := windows.UTF16ToString(buffer)
	if !strings.Contains(filepath.Base(short), "~") {
		t.Skip("this volume has no short names")
	}
	wantStops(t, at, lockfile.Deny, map[string]map[string]bool{
		"${root}/private keys/**": {short + `\a`: true, filepath.Base(short) + `\a`: true, `docs\a`: false},
	})
}

func TestRulesKnowASubstDrive(t *testing.T) {
	at, drive := windowsProject(t), windows.StringToUTF16Ptr("Q:")
	if exists(`Q:\`) {
		t.Skip("drive Q: is in use")
	}
	target := windows.StringToUTF16Ptr(at.Root)
	must(t, windows.DefineDosDevice(0, drive, target))
	defer func() { _ = windows.DefineDosDevice(windows.DDD_REMOVE_DEFINITION, drive, target) }()
	if !exists(`Q:\docs`) {
		t.Skip("this Wine opens no file on such a drive")
	}
	wantAlias(t, at, "Q:")
}

func TestRulesKnowAJunction(t *testing.T) {
	if isWine() {
		t.Skip("Wine has no junctions")
	}
	at, alias := windowsProject(t), t.TempDir()+`\junction`
	must(t, exec.Command("cmd", "/c", "mklink", "/J", alias, at.Root).Run())
	wantAlias(t, at, alias)
}

// The host is never looked at, so it needn't exist.
func TestRulesKnowThisMachinesShares(t *testing.T) {
	if !isWine() {
		t.Skip("this would change the machine's shares")
	}
	at := windowsProject(t)
	key, _, err := registry.CreateKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Services\LanmanServer\Shares`,
		registry.ALL_ACCESS)
	must(t, err)
	must(t, key.SetStringsValue("Team", []string{"CSCFlags=0", "Path=" + at.Root, "Type=0"}))
	defer func() { _, _ = key.DeleteValue("Team"), key.Close() }()
	wantAlias(t, at, `\\pc.test\team`)
	wantAlias(t, at, `\\?\UNC\pc.test\TEAM`)
	wantStops(t, at, lockfile.Deny, map[string]map[string]bool{
		"${root}/docs/**":        {"file://pc.test/team/docs/a": true, `\\pc.test\sales\docs\a`: false},
		"//pc.test/team/docs/**": {at.Root + `\docs\a`: true, at.Root + `\a`: false},
		"C:/Windows/Temp/**":     {`\\pc.test\ADMIN$\Temp\a`: true},
	})
	wantStops(t, at, lockfile.Allow, map[string]map[string]bool{"${root}/docs/**": {at.Root + `\docs\a`: false}})
}
