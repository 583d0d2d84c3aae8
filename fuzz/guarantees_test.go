package fuzz

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestDocsNameOnlyTestsThatExist(t *testing.T) {
	project, declared := os.DirFS(".."), map[string]bool{}
	declaration := regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w+)\(`)
	err := fs.WalkDir(project, ".", func(path string, _ fs.DirEntry, err error) error {
		if declared[path] = true; err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(project, path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			declared[string(match[1])] = true
		}
		return err
	})
	pages, _ := filepath.Glob("../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal(len(pages), err)
	}
	mention := regexp.MustCompile("`((?:Test|Fuzz|Benchmark)[A-Z]\\w*|[\\w/-]+\\.txtar)`")
	for _, page := range pages {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range mention.FindAllStringSubmatch(string(text), -1) {
			if !declared[match[1]] {
				t.Errorf("%s names %s, which doesn't exist", page, match[1])
			}
		}
		for _, guarantee := range strings.Split(string(text), "\n## G")[1:] {
			if filepath.Base(page) == "guarantees.md" && !mention.MatchString(guarantee) {
				t.Errorf("G%.2s names no test", guarantee)
			}
		}
	}
}
