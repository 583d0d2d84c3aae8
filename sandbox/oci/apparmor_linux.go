package oci

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/mcpcage/mcpcage/lockfile/store"
)

// packagedProgram is the path that mcpcage.apparmor names.
const packagedProgram = "/usr/bin/mcpcage"

// profileName gives each path a profile of its own. Where two profiles name one path, AppArmor attaches neither.
func profileName(program string) string {
	if program == packagedProgram {
		return "mcpcage"
	}
	return "mcpcage-" + store.Name(program)[:8]
}

// profile returns, in one line, an AppArmor profile that lets the program at a resolved path make user namespaces.
func profile(program string) string {
	// AppArmor reads a path as a pattern with variables. Its escapes in hexadecimal mean nothing to a shell either.
	var path strings.Builder
	for _, c := range []byte(program) {
		if c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || strings.IndexByte("/._- ", c) >= 0 {
			path.WriteByte(c)
		} else {
			fmt.Fprintf(&path, `\x%02x`, c)
		}
	}
	return fmt.Sprintf(`abi <abi/4.0>, profile %s "%s" flags=(unconfined) { userns, }`, profileName(program), &path)
}

// profileCommand installs the profile, and loads it. AppArmor loads the file again at each boot.
func profileCommand(program string) string {
	file := "/etc/apparmor.d/" + profileName(program)
	return fmt.Sprintf(`printf '%%s\n' '%s' | sudo tee %s && sudo apparmor_parser -r %[2]s`, profile(program), file)
}

// profileRemedy says what the profile allows besides, and ends with the command.
func profileRemedy(program string) string {
	remedy := "to allow them for this mcpcage and the programs that it starts"
	if !onlyRootCanReplace(program) {
		remedy += " (and so for any program that is put at its path, which needs no root)"
	}
	return remedy + ", run: " + profileCommand(program)
}

func onlyRootCanReplace(path string) bool {
	for ; ; path = filepath.Dir(path) {
		info, err := os.Stat(path)
		if err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 || info.Mode()&0o022 != 0 {
			return false
		}
		if path == "/" {
			return true
		}
	}
}
