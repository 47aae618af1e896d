package rules

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"relay/internal/yamlfile"
)

// maxFolderSize is the most that the YAML files of a folder may hold together, tests included.
const maxFolderSize = 64 << 20

// File is one of the files that make a set of rules.
type File struct {
	// Name is the file's path. Errors name it, and relative paths in the file start from its folder.
	Name    string `json:"name"`
	Content []byte `json:"content"`
}

// folder is what a folder of rules holds, in the order of names.
type folder struct {
	files      []File
	subfolders []string
}

// IsFolder reports whether path names a folder, or a link to one.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// readFolder fails if any YAML file cannot be read, since leaving it out would silently drop its rules.
func readFolder(path string, in inputs) (folder, error) {
	entries, err := os.ReadDir(path)
	if err != nil {
		return folder{}, err
	}
	var found folder
	size := 0
	for _, entry := range entries {
		if isHidden(entry.Name()) {
			continue
		}
		name, kind := filepath.Join(path, entry.Name()), entry.Type()
		if kind&fs.ModeSymlink != 0 {
			kind = 0 // a link that leads nowhere fails when it is read
			if info, err := os.Stat(name); err == nil {
				kind = info.Mode().Type()
			}
		}
		switch {
		case kind.IsDir():
			found.subfolders = append(found.subfolders, name)
			continue
		case !isYAML(name):
			continue
		case !kind.IsRegular():
			return folder{}, fmt.Errorf("%s is not a regular file", name)
		}
		content, err := in.read(name, yamlfile.MaxSize)
		if err != nil {
			return folder{}, err
		}
		if size += len(content); size > maxFolderSize {
			return folder{}, fmt.Errorf("the YAML files in %s hold more than %d MiB", path, maxFolderSize>>20)
		}
		found.files = append(found.files, File{name, content})
	}
	return found, nil
}

// isHidden covers Kubernetes's "..data", and the locks and drafts that editors keep beside a file.
func isHidden(name string) bool { return strings.ContainsAny(name[:1], ".#~") }

func isYAML(name string) bool {
	extension := strings.ToLower(filepath.Ext(name))
	return extension == ".yaml" || extension == ".yml"
}

// isTest reports whether a file of a folder is a rule test. The name decides for a file that is not even YAML,
// so that a broken test stops no reload. A file that holds rules is never a test, so that none is dropped unseen.
func isTest(file *yamlfile.File) bool {
	hasTests, _ := file.Has("tests")
	return !holdsRules(file) && (hasTests || hasTestName(file.Name()))
}

func hasTestName(name string) bool {
	return strings.EqualFold(filepath.Ext(strings.TrimSuffix(name, filepath.Ext(name))), ".test")
}

func holdsRules(file *yamlfile.File) bool {
	hasSources, _ := file.Has("sources")
	hasDestinations, _ := file.Has("destinations")
	_, listsRules := file.Has("rules") // a test has a path there
	return hasSources || hasDestinations || listsRules
}

// parseFolder returns the files of a folder that are not rule tests.
func parseFolder(path string, found folder) ([]document, error) {
	var group yamlfile.Group
	var documents []document
	for _, file := range found.files {
		parsed := group.Parse(file.Name, file.Content)
		if isTest(parsed) {
			continue
		}
		if hasTestName(file.Name) {
			parsed.Errorf(yamlfile.Start, "the file holds rules, but a name with .test before its extension is for rule tests; rename it")
		}
		documents = append(documents, document{File: parsed, path: file.Name})
	}
	switch {
	case len(documents) > 0:
		return documents, nil
	case len(found.subfolders) > 0:
		return nil, fmt.Errorf("the folder %s has no rules; move their .yaml files into it, since its subfolders are not read", path)
	}
	return nil, fmt.Errorf("the folder %s has no rules; add a .yaml file, or write one with relay init", path)
}

// warnOfSubfolders names the first file of rules in each subfolder, whose author may believe it to be in force.
func warnOfSubfolders(subfolders []string) (warnings yamlfile.Problems) {
	for _, path := range subfolders {
		found, _ := readFolder(path, inputs{}) // what cannot be read is none of the relay's business
		for _, file := range found.files {
			if parsed := new(yamlfile.Group).Parse(file.Name, file.Content); holdsRules(parsed) {
				parsed.Warnf(yamlfile.Start, "rules in a subfolder are not loaded; move the file up, or start the subfolder's name with a dot")
				warnings = append(warnings, parsed.Warnings()...)
				break
			}
		}
	}
	return warnings
}

// TestsIn returns the paths of the rule tests in a folder, and whether it also holds rules.
func TestsIn(path string) (tests []string, hasRules bool, err error) {
	found, err := readFolder(path, inputs{})
	if err != nil {
		return nil, false, err
	}
	var others []string
	for _, file := range found.files {
		switch parsed := new(yamlfile.Group).Parse(file.Name, file.Content); {
		case isTest(parsed):
			tests = append(tests, file.Name)
		case holdsRules(parsed):
			hasRules = true
		default:
			others = append(others, file.Name)
		}
	}
	if !hasRules {
		// Where there are only tests, any other file is a broken one, and must not pass by going unread.
		tests = slices.Concat(tests, others)
	}
	if len(tests) == 0 {
		return nil, hasRules, errors.New("the folder " + path + " has no rule tests")
	}
	return tests, hasRules, nil
}
