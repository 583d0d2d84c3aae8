package policy

import (
	"slices"
	"strings"
	"sync"
)

// A rule for any argument also sees a file's content, which may have megabytes. Such text can still be a path, since
// "a/../" can be repeated. The tests here only rule out, from a text's two ends, what the full ones would not match.

const maxPath = 4 << 10 // but for Windows

// A memo holds what was worked out for one call's long texts, for all the rules that the call meets.
type memo struct {
	spellings map[string][]string
	heads     map[string][2]string
}

func (p Places) headOf(text string) (written, cleaned string) {
	if len(text) <= maxPath || p.memo.heads == nil {
		return headOf(text)
	}
	head, isKnown := p.memo.heads[text]
	if !isKnown {
		head[0], head[1] = headOf(text)
		p.memo.heads[text] = head
	}
	return head[0], head[1]
}

// headOf returns the start of a text that is too long for a path however it is cleaned, both as it is written and as
// the cleaned text starts. Both are "" for any other text.
func headOf(text string) (written, cleaned string) {
	const longName = 300
	for size := 2 * maxPath; size+longName < len(text); size *= 4 {
		name, rest, _ := strings.Cut(text[size:], "/")
		written = text[:size+min(len(name), longName)]
		if cleaned = clean(written); !isContent(cleaned) {
			continue
		}
		if cleaned = clean(cleaned + strings.Repeat("/..", climb(rest))); isContent(strings.TrimLeft(cleaned, "./")) {
			return written, cleaned
		}
	}
	return "", ""
}

// climb returns how many folders above its start a relative path ever gets.
func climb(name string) (most int) {
	if !strings.Contains(name, "..") {
		return 0
	}
	up := 0
	for part := range strings.SplitSeq(name, "/") {
		if part == ".." {
			up++
			most = max(most, up)
		} else if part != "" && part != "." {
			up--
		}
	}
	return most
}

func (p Places) spellings(value string) []string {
	if len(value) <= maxPath || p.memo.spellings == nil {
		return spellings(value)
	}
	if p.memo.spellings[value] == nil {
		p.memo.spellings[value] = slices.Clip(spellings(value))
	}
	return p.memo.spellings[value]
}

// otherContent returns a test for content that starts or ends unlike each of a restriction's patterns.
func (p Places) otherContent(patterns []string) func(text string) bool {
	type ends struct {
		start restriction
		end   string
	}
	all := sync.OnceValue(func() (all []ends) {
		for _, pattern := range patterns {
			start := pattern[:strings.IndexAny(pattern+"*", `*?[{\`)] + "*"
			if strings.Contains(pattern, "/") {
				start += "{,/}" // it is still a path
			}
			end := pattern[strings.LastIndexAny(pattern, `*?]}\/`)+1:]
			all = append(all, ends{p.restriction([]string{start}), fold(end)})
		}
		return all
	})
	return func(text string) bool {
		written, cleaned := p.headOf(text)
		if written == "" {
			return false
		}
		written, cleaned = fold(written), fold(cleaned)
		if _, isURL := splitURL(written); isURL {
			return false
		}
		tail := text[len(text)-maxPath:]
		last := fold(tail[strings.LastIndexByte(tail, '/')+1:])
		mayEndOtherwise := last == "" || last == "." || last == ".." // once it is cleaned
		return !slices.ContainsFunc(all(), func(e ends) bool {
			return (mayEndOtherwise || strings.HasSuffix(last, e.end)) &&
				(e.start.fits(written) || e.start.fitsAsPath(cleaned))
		})
	}
}

// leadsNowhere is true for content whose start passes no link. No file has the rest of it.
func (p Places) leadsNowhere(name string, bases []string, resolve Resolver) bool {
	written, cleaned := p.headOf(name)
	return written != "" && !strings.HasPrefix(cleaned, cageHome) && !slices.ContainsFunc(bases, func(base string) bool {
		return slices.ContainsFunc([]string{written, cleaned}, func(head string) bool {
			names, plain, err := lead{base: base, path: head}.follow(resolve)
			return err != nil || len(names) > 1 || names[0] != plain
		})
	})
}
