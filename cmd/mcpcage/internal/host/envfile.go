package host

import (
	"os"
	"strings"
)

// ReadEnvFile reads NAME=value lines as a client's envFile is read. Unlike the libraries for such files, it expands no $NAME, which a password may hold.
func ReadEnvFile(path string) (map[string]string, error) {
	const maxSize = 1 << 20
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > maxSize {
		return nil, Errorf("the variables in %s can't be read: it is missing, no regular file, or larger than 1 MiB", path).Hint("create it, or correct --env-file")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, Errorf("%w", err).Hint("check that the file of variables is yours to read")
	}
	values := map[string]string{}
	for rest := strings.ReplaceAll(strings.TrimPrefix(string(data), "\uFEFF"), "\r\n", "\n"); rest != ""; {
		line, after, _ := strings.Cut(rest, "\n")
		name, value, isSet := strings.Cut(line, "=")
		name, value = strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(name), "export ")), strings.TrimLeft(value, " \t")
		if !isSet || name == "" || strings.ContainsAny(name, "# \t") {
			rest = after
			continue
		}
		if text, length := quoted(rest[len(line)-len(value):]); length > 0 {
			_, after, _ = strings.Cut(rest[len(line)-len(value)+length:], "\n")
			value = text
		} else {
			value, _, _ = strings.Cut(value, "#")
			value = strings.TrimSpace(value)
		}
		values[name], rest = value, after
	}
	return values, nil
}

// quoted returns the value that text starts with, which may go on over several lines, and its length with the quotes. That is 0 if there is none.
func quoted(text string) (value string, length int) {
	if text == "" || !strings.ContainsRune("\"'`", rune(text[0])) {
		return "", 0
	}
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' && text[0] == '"' {
			i++
		} else if text[i] == text[0] {
			if value = text[1:i]; text[0] == '"' {
				value = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\"`, `"`).Replace(value)
			}
			return value, i + 1
		}
	}
	return "", 0
}
