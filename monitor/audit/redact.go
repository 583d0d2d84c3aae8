package audit

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxText      = 2 << 10  // of one string
	maxArguments = 16 << 10 // of all together
	// A secret that starts before a cut is read to this far past it.
	lookAhead = 8 << 10
	cutMark   = "[CUT]"
)

// A Redactor replaces secrets with [REDACTED:kind]. The zero value knows the usual shapes and names of secrets.
type Redactor struct {
	Secrets  []string // values, as they are
	Patterns []*regexp.Regexp
}

// A secret is a part of a text.
type secret struct {
	start, end int
	kind       string
}

func redacted(kind string) string { return "[REDACTED:" + kind + "]" }

// Text redacts text, and cuts it at 2 KiB.
func (r Redactor) Text(text string) string {
	found := r.find(text)
	if window := text[:min(len(text), maxText+lookAhead)]; strings.Contains(window, "%") {
		decoded, from := percentDecode(window)
		for _, s := range r.find(decoded) {
			found = append(found, secret{from[s.start], from[s.end], s.kind})
		}
	}
	slices.SortStableFunc(found, func(a, b secret) int { return cmp.Compare(a.start, b.start) })

	var b strings.Builder
	done, limit := 0, min(len(text), maxText)
	for _, s := range found {
		if s.start >= limit {
			break
		}
		if s.start >= done {
			b.WriteString(text[done:s.start] + redacted(s.kind))
		}
		done = max(done, s.end)
	}
	b.WriteString(text[min(done, limit):limit])
	if max(done, limit) < len(text) {
		b.WriteString(cutMark)
	}
	return strings.ToValidUTF8(b.String(), "")
}

func (r Redactor) find(text string) (found []secret) {
	window := text[:min(len(text), maxText+lookAhead)]
	for _, value := range r.Secrets {
		for at := 0; value != ""; at++ {
			i := strings.Index(text[at:min(len(text), maxText+len(value))], value)
			if i < 0 {
				break
			}
			at += i
			found = append(found, secret{at, at + len(value), "server-secret"})
		}
	}
	for _, pattern := range r.Patterns {
		for _, at := range pattern.FindAllStringIndex(window, -1) {
			found = append(found, secret{at[0], at[1], "pattern"})
		}
	}
	return append(found, findSecrets(window)...)
}

// percentDecode also returns where each byte, and the end, stood in text.
func percentDecode(text string) (decoded string, from []int) {
	var out []byte
	for i := 0; i < len(text); i++ {
		from, out = append(from, i), append(out, text[i])
		if text[i] == '%' && i+2 < len(text) {
			if n, err := strconv.ParseUint(text[i+1:i+3], 16, 8); err == nil {
				out[len(out)-1], i = byte(n), i+2
			}
		}
	}
	return string(out), append(from, len(text))
}

// Arguments redacts every key and value of some JSON, and cuts it at about 16 KiB.
func (r Redactor) Arguments(data []byte) []byte {
	w := redaction{Redactor: r, in: jsontext.NewDecoder(bytes.NewBuffer(data))}
	if w.value("") != nil {
		return []byte(`"` + cutMark + `"`)
	}
	return w.out
}

type redaction struct {
	Redactor
	in  *jsontext.Decoder
	out []byte
}

func (w *redaction) quote(text string) { w.out, _ = jsontext.AppendQuote(w.out, text) } // it is valid UTF-8

// value copies the next value. kind is that of the secret which its name says it is, or "".
func (w *redaction) value(kind string) error {
	next := w.in.PeekKind()
	if next == '{' && kind == "" || next == '[' && kind == "" {
		return w.container(next)
	}
	if kind != "" && next != 't' && next != 'f' && next != 'n' {
		w.quote(redacted(kind))
		return w.in.SkipValue()
	}
	token, err := w.in.ReadToken()
	if err != nil {
		return err
	}
	if text := w.Text(token.String()); next == '"' || text != token.String() {
		w.quote(text)
	} else {
		w.out = append(w.out, text...)
	}
	return nil
}

func (w *redaction) container(kind jsontext.Kind) error {
	end := byte(kind) + '}' - '{' // the same step leads from [ to ]
	pairKind := ""
	if kind == '{' {
		pairKind = w.namedPair()
	}
	if _, err := w.in.ReadToken(); err != nil {
		return err
	}
	w.out = append(w.out, byte(kind))
	keys, named, cut := map[string]bool{}, "", false
	for count := 0; w.in.PeekKind() != jsontext.Kind(end); count++ {
		if cut {
			if err := w.in.SkipValue(); err != nil {
				return err
			}
			continue
		}
		if count > 0 {
			w.out = append(w.out, ',')
		}
		if cut = len(w.out) > maxArguments; cut {
			if w.quote(cutMark); kind == '{' {
				w.out = append(w.out, ":null"...)
			}
			continue
		}
		if kind == '{' {
			token, err := w.in.ReadToken()
			if err != nil {
				return err
			}
			key := w.Text(token.String())
			if named = kindOfName(key); strings.EqualFold(key, "value") {
				named = pairKind
			}
			for keys[key] { // two keys may have become the same
				key += "'"
			}
			keys[key] = true
			w.quote(key)
			w.out = append(w.out, ':')
		}
		start := len(w.out)
		if err := w.value(named); err != nil {
			return err
		}
		// As in ["--password", "x"] or ["Authorization", "x"].
		if named = ""; kind == '[' && w.out[start] == '"' && len(w.out)-start < 64 && !bytes.ContainsAny(w.out[start:], " =[") {
			named = kindOfName(string(w.out[start+1 : len(w.out)-1]))
		}
	}
	w.out = append(w.out, end)
	_, err := w.in.ReadToken()
	return err
}

// namedPair looks ahead in an object such as {"name": "API_KEY", "value": "x"} for the kind of its value.
func (w *redaction) namedPair() string {
	ahead := bytes.TrimLeft(w.in.UnreadBuffer(), ":, \t\r\n")
	dec := jsontext.NewDecoder(bytes.NewBuffer(ahead[:min(len(ahead), lookAhead)]))
	_, _ = dec.ReadToken() // the brace that PeekKind saw
	for dec.PeekKind() == '"' {
		token, err := dec.ReadToken()
		if err != nil {
			break
		}
		isName := slices.Contains([]string{"name", "key", "header", "label", "element", "selector"}, strings.ToLower(token.String()))
		value, _ := dec.ReadValue()
		if name, _ := jsontext.AppendUnquote(nil, value); isName && kindOfName(string(name)) != "" {
			return kindOfName(string(name))
		}
	}
	return ""
}
