package main

import (
	"context"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

var repository = os.DirFS("../..")

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repository, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// filesMatching returns the repository's files whose paths match.
func filesMatching(t *testing.T, pattern string) []string {
	t.Helper()
	var names []string
	wanted := regexp.MustCompile(pattern)
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{".git", "dist", "shared"}, name) {
			return fs.SkipDir
		}
		if err == nil && entry.Type().IsRegular() && wanted.MatchString(name) {
			names = append(names, name)
		}
		return err
	})
	if err != nil || len(names) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	return names
}

func manualPages(t *testing.T) []string { return filesMatching(t, `^(README|docs/.*)\.md$`) }

// firstGroups returns what the pattern's first group holds in each match.
func firstGroups(pattern, text string) []string {
	var groups []string
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		groups = append(groups, match[1])
	}
	return groups
}

const linkPattern = `\]\(([^): ]+)\)` // without a colon, so within the repository

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(page string) []string {
	var anchors []string
	for _, heading := range firstGroups(`(?m)^#+ (.*)`, page) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading), "")
		anchors = append(anchors, strings.ReplaceAll(plain, " ", "-"))
	}
	return anchors
}

func checkLink(t *testing.T, from, file, anchor string) {
	t.Helper()
	if _, err := fs.Stat(repository, file); err != nil {
		t.Errorf("%s refers to %s, which does not exist", from, file)
	} else if anchor != "" && !slices.Contains(anchorsOf(readFile(t, file)), anchor) {
		t.Errorf("%s refers to #%s, which is no heading of %s", from, anchor, file)
	}
}

func TestDocsLinks(t *testing.T) {
	for _, page := range filesMatching(t, `^(\w+|(docs|fixtures)/.*)\.md$`) {
		for _, link := range firstGroups(linkPattern, readFile(t, page)) {
			file, anchor, _ := strings.Cut(link, "#")
			if file == "" {
				file = path.Base(page)
			}
			checkLink(t, page, path.Join(path.Dir(page), file), anchor)
		}
	}
	for _, page := range manualPages(t) {
		for _, file := range firstGroups("`((?:analyze|cmd|collect|fixtures|symbolize|\\.ci)/[\\w./-]*\\w)[` ]", readFile(t, page)) {
			checkLink(t, page, file, "")
		}
	}
	for _, source := range filesMatching(t, `\.(go|proto|yml)$|^(\.ci|fixtures)/[\w-]+$`) {
		for _, link := range firstGroups(`[ "(./](docs/[\w/-]+\.md(?:#[\w-]+)?)`, readFile(t, source)) {
			file, anchor, _ := strings.Cut(link, "#")
			checkLink(t, source, file, anchor)
		}
	}
}

func TestDocsIndexHasEveryPage(t *testing.T) {
	listed := firstGroups(linkPattern, readFile(t, "docs/README.md"))
	for _, page := range filesMatching(t, `^docs/.*\.md$`) {
		if name := strings.TrimPrefix(page, "docs/"); name != "README.md" && !slices.Contains(listed, name) {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

// commandsOf returns the arguments of each hangdump command in a page's code, up to a pipe or a comment.
func commandsOf(page string) [][]string {
	var all [][]string
	for _, code := range firstGroups("(?s)(```.*?```|`[^`]+`)", page) {
		for _, line := range firstGroups("(?m)(?:^|[` ])hangdump ([a-z][^`|<>#\\n]*)", code) {
			var args []string
			for _, word := range firstGroups(`('[^']*'|\S+)`, line) {
				args = append(args, strings.Trim(word, "'"))
			}
			all = append(all, args)
		}
	}
	return all
}

func TestDocsCommandsAreValid(t *testing.T) {
	checked := 0
	for _, page := range manualPages(t) {
		for _, args := range commandsOf(readFile(t, page)) {
			// The command line is parsed and checked as ever, but nothing is done.
			root := rootCommand()
			for _, cmd := range root.Commands() {
				cmd.RunE = func(*cobra.Command, []string) error { return nil }
			}
			var output strings.Builder
			root.SetOut(&output)
			root.SetErr(&output)
			root.SetArgs(args)
			if checked++; run(context.Background(), root) != exitOK {
				t.Errorf("%s: hangdump %s: %s", page, strings.Join(args, " "), output.String())
			}
		}
	}
	if checked == 0 {
		t.Error("found no command in the manual")
	}
}

func TestDocsNameEveryOption(t *testing.T) {
	var manual string
	for _, page := range manualPages(t) {
		manual += readFile(t, page)
	}
	named := firstGroups("[` ](--?[a-z-]+)", manual)
	for _, cmd := range commands() {
		if cmd.Hidden {
			continue
		}
		for _, names := range firstGroups(`(?m)^ +((?:-\w, )?--[a-z-]+)`, cmd.Flags().FlagUsages()) {
			if !slices.ContainsFunc(strings.Split(names, ", "), func(name string) bool { return slices.Contains(named, name) }) {
				t.Errorf("the manual does not name %s of %s", names, cmd.Name())
			}
		}
	}
}
