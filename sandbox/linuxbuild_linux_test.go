package sandbox

import (
	"archive/zip"
	"bytes"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestShippedLinuxBuildIsCopiedToTheStateFolder(t *testing.T) {
	self, state := filepath.Join(t.TempDir(), "mcpcage.exe"), t.TempDir()
	if _, err := linuxBuild(self, nil, state); !strings.Contains(fmt.Sprint(err), besideSelf(self)) {
		t.Errorf("with no build, got %v", err)
	}
	for _, version := range []string{"one", "the next"} {
		if err := os.WriteFile(besideSelf(self), []byte(version), 0o644); err != nil {
			t.Fatal(err)
		}
		path, err := linuxBuild(self, nil, state)
		got, _ := os.ReadFile(path)
		_, notProgram := exec.LookPath(path)
		if string(got) != version || !strings.HasPrefix(path, state) || notProgram != nil {
			t.Errorf("%s holds %q: %v, %v", path, got, err, notProgram)
		}
	}
}

func TestBinaryFromGoInstallGetsItsLinuxBuildFromTheSameSource(t *testing.T) {
	const module, version = "tool.example/cage", "v1.0.0"
	dir := t.TempDir()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for name, text := range map[string]string{
		"go.mod": "module " + module + "\n", "main.go": "package main\nfunc main() { print(`built`) }\n",
	} {
		f, _ := w.Create(module + "@" + version + "/" + name)
		fmt.Fprint(f, text)
	}
	release := filepath.Join(dir, "proxy", module, "@v", version)
	err := errors.Join(w.Close(), os.MkdirAll(filepath.Dir(release), 0o755),
		os.WriteFile(release+".zip", archive.Bytes(), 0o644),
		os.WriteFile(release+".mod", []byte("module "+module+"\n"), 0o644),
		os.WriteFile(release+".info", []byte(`{"Version":"`+version+`"}`), 0o644),
		os.WriteFile(filepath.Join(release, "..", "list"), []byte(version+"\n"), 0o644))
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"GOPROXY": "file://" + dir + "/proxy", "GOSUMDB": "off", "GOMODCACHE": dir + "/modules", "GOBIN": dir,
		"GOFLAGS": "-modcacherw -trimpath",
	} {
		t.Setenv(name, value)
	}
	if out, err := exec.Command("go", "install", module+"@"+version).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	info, err := buildinfo.ReadFile(dir + "/cage")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOFLAGS", "-toolexec=false -overlay=missing.json")
	path, err := linuxBuild(dir+"/cage", info, dir+"/state")
	if out, _ := exec.Command(path).CombinedOutput(); string(out) != "built" {
		t.Errorf("the build wrote %q: %v", out, err)
	}
	info.Main.Sum = "h1:" + strings.Repeat("A", 43) + "="
	if _, err := linuxBuild(dir+"/cage", info, dir+"/state"); !strings.Contains(fmt.Sprint(err), "checksum mismatch") {
		t.Errorf("with other source, got %v", err)
	}
}
