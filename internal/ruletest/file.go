// Package ruletest runs YAML test cases through the evaluator that the server
// uses, with no secrets, no database and no network, and writes such cases.
package ruletest

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"relay/internal/rules"
	"relay/internal/yamlfile"
)

type (
	texts  = yamlfile.List[yamlfile.Text]
	fields = yamlfile.Map[texts]
)

type fileSpec struct {
	Rules yamlfile.Text `yaml:"rules"`
	Only  texts         `yaml:"only"`
	Tests []caseSpec    `yaml:"tests"`
}

type caseSpec struct {
	yamlfile.At
	Name       yamlfile.Text  `yaml:"name"`
	Source     yamlfile.Text  `yaml:"source"`
	Method     yamlfile.Text  `yaml:"method"`
	Path       yamlfile.Text  `yaml:"path"`
	Headers    fields         `yaml:"headers"`
	ReceivedAt yamlfile.Text  `yaml:"received_at"`
	Payload    yamlfile.Data  `yaml:"payload"`
	File       yamlfile.Text  `yaml:"file"`
	Base64     yamlfile.Text  `yaml:"base64"`
	Only       texts          `yaml:"only"`
	Events     []eventSpec    `yaml:"events"`
	Deliveries []deliverySpec `yaml:"deliveries"`
}

type eventSpec struct {
	yamlfile.At
	ID   yamlfile.Text `yaml:"id"`
	Type yamlfile.Text `yaml:"type"`
}

type deliverySpec struct {
	yamlfile.At
	Rule         yamlfile.Text `yaml:"rule"`
	Destination  yamlfile.Text `yaml:"destination"`
	Status       yamlfile.Text `yaml:"status"`
	Reason       yamlfile.Text `yaml:"reason"`
	Unchanged    yamlfile.Bool `yaml:"unchanged"`
	Body         yamlfile.Data `yaml:"body"`
	ContentType  yamlfile.Text `yaml:"content_type"`
	Method       yamlfile.Text `yaml:"method"`
	Path         texts         `yaml:"path"`
	Query        fields        `yaml:"query"`
	Headers      fields        `yaml:"headers"`
	OrderKey     yamlfile.Data `yaml:"order_key"`
	OrderVersion yamlfile.Data `yaml:"order_version"`
}

// File is a file of test cases.
type File struct {
	yaml *yamlfile.File
	path string
	spec fileSpec
}

// Result is the outcome of one case.
type Result struct {
	Name string
	// Line is where the case starts.
	Line int
	// Differences is empty if the case passed. Each may have several lines, and may quote payloads.
	Differences []string
}

// Load reads a file of cases. If it can be read, an error is a [yamlfile.Problems].
func Load(path string) (*File, error) {
	data, err := yamlfile.Read(path, yamlfile.MaxSize)
	if err != nil {
		return nil, fmt.Errorf("read the tests: %w", err)
	}
	return Parse(path, data)
}

// Parse is [Load] for a file's content. Relative paths in it start from the folder of name.
func Parse(name string, data []byte) (*File, error) {
	f := &File{path: name}
	var ok bool
	if f.yaml, ok = yamlfile.Decode(name, data, &f.spec); !ok {
		return nil, f.yaml.Err()
	}
	if len(f.spec.Tests) == 0 && f.yaml.Err() == nil {
		f.yaml.Errorf(yamlfile.Start, "the file has no cases; list them under tests")
	}
	for _, c := range f.spec.Tests {
		f.checkShape(c)
	}
	return f, f.yaml.Err()
}

func (f *File) checkShape(c caseSpec) {
	if !c.Source.Given() {
		f.yaml.Errorf(c.At, "the case needs a source")
	}
	if c.Deliveries == nil {
		f.yaml.Errorf(c.At, "the case needs deliveries; write deliveries: [] to expect none")
	}
	bodies := 0
	for _, at := range []yamlfile.At{c.Payload.At, c.File.At, c.Base64.At} {
		if at.Given() {
			bodies++
		}
	}
	if bodies != 1 {
		f.yaml.Errorf(c.At, `the case needs exactly one of payload, file and base64; for an empty body write payload: ""`)
	}
	for _, d := range c.Deliveries {
		if !d.Rule.Given() {
			f.yaml.Errorf(d.At, "the delivery needs the name of its rule")
		}
	}
}

// Rules returns the path of the rules that f names, or "" if it names none.
func (f *File) Rules() string {
	if !f.spec.Rules.Given() {
		return ""
	}
	return f.beside(f.spec.Rules.Value)
}

func (f *File) beside(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(f.path), path)
}

// Run runs every case, and is called once. An error is a [yamlfile.Problems]
// for the cases that cannot run, as when they name what set lacks.
func (f *File) Run(ctx context.Context, set *rules.Set) ([]Result, error) {
	var results []Result
	ofFile := f.selection(f.spec.Only, set)
	for i, c := range f.spec.Tests {
		only := ofFile
		if c.Only.Given() {
			only = f.selection(c.Only, set)
		}
		f.checkNames(c, set, only)
		if req, body := f.request(c, set); req != nil {
			name := cmp.Or(c.Name.Value, fmt.Sprintf("case %d", i+1))
			got := evaluate(ctx, set, req, body)
			got.deliveries = slices.DeleteFunc(got.deliveries, func(d delivery) bool { return !only.has(d.Rule) })
			results = append(results, Result{name, c.Line, compare(ctx, c, got)})
		}
	}
	if err := f.yaml.Err(); err != nil {
		return nil, err
	}
	return results, nil
}
