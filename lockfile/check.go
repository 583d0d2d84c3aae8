package lockfile

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/mcpcage/mcpcage/lockfile/cagepath"
)

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)

// Below these, the cage's own init doesn't fit.
const (
	minMemory = 16 << 20
	minPids   = 16
	minCPUs   = 0.01

	maxMemory = 1 << 50
	maxPids   = 4 << 20
	maxCPUs   = 4096
)

func onlyOf(s, set string) bool { return s != "" && strings.Trim(s, set) == "" }

// isVariable reports whether s is $NAME or ${...}, which a lockfile would take literally.
func isVariable(s string) bool {
	name, ok := strings.CutPrefix(s, "$")
	braced := strings.HasPrefix(name, "{") && strings.IndexByte(name, '}') == len(name)-1
	return ok && name != "{root}" && (braced || onlyOf(name, strings.ToUpper(letters)+"_"))
}

func checkName(t *table, whose string) {
	if name := t.path[1]; !onlyOf(name, letters+digits+"_.-") || !onlyOf(name[:1], letters+digits) || len(name) > 64 {
		t.fail("", fmt.Sprintf("%q can't be %s name", name, whose),
			"use up to 64 letters, digits, dashes, dots and underscores, starting with a letter or digit")
	}
}

// check records in t, the server's own table, what is wrong with its name or values.
func (s Server) check(t *table) {
	checkName(t, "a server's")
	s.checkRemote(t)
	s.checkCode(t)
	for _, k := range s.settings() {
		for _, v := range k.list {
			if !utf8.ValidString(v) || strings.ContainsRune(v, 0) {
				t.fail(k.name, fmt.Sprintf("%s holds %q, which is not text", k.name, v), "use UTF-8, with no NUL character")
			}
			if isPath := k.name == "read" || k.name == "write"; isPath && isVariable(strings.Split(v, "/")[0]) {
				t.fail(k.name, fmt.Sprintf("%s has %q, but variables are not expanded", k.name, v),
					`use "~" for the home folder, or a path from the project folder`)
			}
			if v == "" && k.name != "command" {
				t.fail(k.name, k.name+" has an empty entry", "remove the entry or fill it in")
			}
		}
	}
	checkOnDrives(t, "command", s.program())
	checkOnDrives(t, "workdir", s.WorkDir)
	checkOnDrives(t, "read", s.Read...)
	checkOnDrives(t, "write", s.Write...)
	s.checkEnv(t)
	for _, k := range Keys {
		k.checkChoices(t, &s)
	}
	s.checkFrom(t)
	s.checkNetwork(t)
	s.checkListen(t)
	s.checkLimits(t)
	const maxPrefix = 66 // the longest name, and two underscores
	if s.Prefix != "" && (!onlyOf(s.Prefix, letters+digits+"_.-") || len(s.Prefix) > maxPrefix) {
		t.refuse("prefix", s.Prefix, fmt.Sprintf("use up to %d letters, digits, dashes, dots and underscores", maxPrefix))
	}
	s.checkLabelForms(t)
}

func checkOnDrives(t *table, key string, paths ...string) {
	if i := slices.IndexFunc(paths, cagepath.IsOnNetwork); i >= 0 {
		t.fail(key, fmt.Sprintf("%s has %q, which is not a path on one of this machine's drives", key, paths[i]),
			"give a path with a drive letter, or one from the project folder")
	}
}

func (s Server) checkEnv(t *table) {
	seen := map[string]bool{}
	for _, v := range s.Env {
		name, value, _ := strings.Cut(v, "=")
		isSecret := func(secret Secret) bool { return value == "${"+secret.Name+"}" }
		isOther := func(entry string) bool {
			return value == "${"+VariableName(entry)+"}" && !strings.Contains(entry, "${")
		}
		if isVariable(value) && !slices.ContainsFunc(s.ParsedSecrets(), isSecret) && !slices.ContainsFunc(s.Env, isOther) {
			t.fail("env", fmt.Sprintf("env has %q, but variables are not expanded", v),
				fmt.Sprintf("write %q alone to pass it through", name))
		}
		if !onlyOf(name, letters+digits+"_.-") {
			t.fail("env", fmt.Sprintf("%q is not a variable's name", name),
				"write NAME to pass a variable through, or NAME=value to set one")
		}
		if seen[name] {
			t.fail("env", "env names "+name+" twice", "keep one of them")
		}
		seen[name] = true
	}
}

// checkCode covers the keys that say what runs.
func (s Server) checkCode(t *table) {
	if s.Image+s.URL == "" && len(s.Command) == 0 || len(s.Command) > 0 && s.Command[0] == "" {
		t.fail("command", fmt.Sprintf("server %q has no command", t.path[1]),
			`give one, such as command = ["npx", "-y", "some-server"], an image or a url`)
	}
	for _, k := range [][2]string{{"image", s.Image}, {"base_image", s.BaseImage}} {
		switch key, ref := k[0], k[1]; {
		case ref == "":
		case !onlyOf(ref, letters+digits+"._-/:@[]") || ref[0] == '-' || strings.Contains(ref, "://"):
			t.refuse(key, ref, `write it as for docker run, such as "registry.example/team/server:1.2"`)
		case s.Uncaged:
			t.fail(key, key+" needs the cage, and sandbox is false", "remove "+key+" or sandbox")
		}
	}
	if s.Image != "" && s.BaseImage != "" {
		t.fail("base_image", "a server can't have both image and base_image",
			"keep image to run its own program, or base_image to take only the interpreter")
	}
	for _, k := range Keys {
		if k.Is(NeedsImage) && s.Image == "" && !k.encode(&s).isDefault {
			t.fail(k.Name, k.Name+" is only for a server with an image", "remove the key")
		}
	}
	if s.Image != "" && s.WorkDir != "" && !path.IsAbs(s.WorkDir) {
		t.refuse("workdir", s.WorkDir, `give an absolute path in the image, such as "/app"`)
	}
	for _, entry := range s.MountAt {
		if grant, at := CutMount(entry); at == "" {
			t.fail("mount_at", fmt.Sprintf("mount_at has %q, which is not GRANT:/path", entry), `write it like "data:/data"`)
		} else if !slices.Contains(s.Read, grant) && !slices.Contains(s.Write, grant) {
			t.fail("mount_at", fmt.Sprintf("mount_at names %q, which is not granted", grant),
				"spell the path as in read or write, or remove that entry")
		}
	}
}

// program returns the first word of the command, or "".
func (s Server) program() string { return strings.Join(s.Command[:min(1, len(s.Command))], "") }

// CutMount splits an entry of mount_at into the grant and its path in the cage.
func CutMount(entry string) (grant, at string) {
	if i := strings.LastIndex(entry, ":/"); i > 0 {
		return entry[:i], entry[i+1:]
	}
	return entry, ""
}

func (s Server) checkLimits(t *table) {
	if s.Memory != "" && s.MemoryBytes() < minMemory {
		t.refuse("memory", s.Memory, `give at least 16 MiB, with a unit, such as "512MiB" or "2GiB"`)
	}
	if inRange := s.CPUs >= minCPUs && s.CPUs <= maxCPUs; s.CPUs != 0 && !inRange {
		t.fail("cpus", fmt.Sprintf("cpus can't be %v", s.CPUs), "give a number of processors, such as 2 or 0.5")
	}
	if s.Pids != 0 && (s.Pids < minPids || s.Pids > maxPids) {
		t.fail("pids", fmt.Sprintf("pids can't be %d", s.Pids),
			fmt.Sprintf("give a number from %d to %d; threads count, and so does the cage's init", minPids, maxPids))
	}
}
