package policy

import (
	"strings"
	"testing"

	"github.com/mcpcage/mcpcage/lockfile/internal/glob"
)

func TestAShortNameStandsForEachNameThatItCouldComeFrom(t *testing.T) {
	for pattern, values := range map[string]map[string]bool{
		"/u/documents/**": {
			"/u/docume~1/a": true, "/u/docum~12/a": true, "/u/do3f2a~1/a": true, "/u/downlo~1/a": false,
			"/v/docume~1/a": false, "/u/docume~1.txt": false, "/u/docume~1/../" + strings.Repeat("a/", 4000): true,
		},
		"/u/my notes/*":    {"/u/mynote~1/a": true},
		"/u/文書/*":          {"/u/9c1f~1/a": true, "/u/__~1/a": true},
		"**/.env*":         {"/a/env~1": true, "env~1.loc": true, "/runner~1/a.txt": false, "/a/enable~1": false},
		"**/.ssh/**":       {"/adabyr~1/ssh~1/id": true, "/adabyr~1/temp/a": false},
		"*.tfstate":        {"a/terraf~1.tfs": true, "a/terraf~1.txt": false, "master~1": false},
		"*.prod.json":      {"config~1.jso": true, "abpro~1.jso": false},
		"*secret*":         {"custom~1/a": true, "head~1": false, "see\n/custom~1/a": false},
		"/{a,long name}/*": {"/longna~1/x": true, "/longer~1/x": false},
		"/c/progra~1/**":   {"/c/program files/a": true, "/c/progra~1/a": true, "/c/projects/a": false},
		"head~1":           {"head": false},
	} {
		fits := withShortNames(pattern, glob.Compile(pattern, false))
		for value, want := range values {
			if fits(value) != want {
				t.Errorf("%s on %.40s: want %t", pattern, value, want)
			}
		}
	}
}

func TestOnlyAWildcardAllowsAShortName(t *testing.T) {
	for pattern, values := range map[string]map[string]bool{
		"/w/*.htm":        {"/w/a.htm": true, "/w/REPORT~1.htm": false, "/w/REPORT%7E1.htm": false},
		"file:///w/*.htm": {"file:///w/a%7Eb.htm": true, "file:///w/REPORT%7e1.htm": false},
		"/w/**":           {"/w/REPORT~1.htm": true, "/w/DOCUME%7E1/a": true},
		"/PROGRA~1/*":     {"/PROGRA~1/a": true},
	} {
		p := permission{pattern: pattern, fits: glob.Compile(pattern, true), isPath: true}
		for value, want := range values {
			if p.coversLongNames(value) != want {
				t.Errorf("%s on %s: want %t", pattern, value, want)
			}
		}
	}
}
