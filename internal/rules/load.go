package rules

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"relay/internal/provider"
	"relay/internal/transform"
	"relay/internal/yamlfile"
)

// Options say how to load the rules.
type Options struct {
	// NoSecrets leaves variables, secret files and TLS files unread. Such a set
	// plans deliveries as the real one does, but cannot verify or send them.
	NoSecrets bool
	// PublicURL is the server's setting. Without it, a signature that covers the URL draws a warning.
	PublicURL string
}

// Load reads the rules at path, which is a file or a folder of them. If the files can be read,
// an error is a [yamlfile.Problems] with every fault in them. No error or warning quotes a secret.
func Load(path string, opts Options) (*Set, error) {
	files := inputs{}
	return read(path, files).load(opts, files)
}

// Parse is [Load] for a file's content. Relative paths in it start from the folder of name.
func Parse(name string, data []byte, opts Options) (*Set, error) {
	return ParseFiles([]File{{name, data}}, opts)
}

// ParseFiles is [Parse] for several files, which make one set.
func ParseFiles(files []File, opts Options) (*Set, error) {
	return compile(parseFiles(files), opts, inputs{})
}

// reading is what was found at the path of the rules.
type reading struct {
	path     string
	isFolder bool
	folder
	err error
}

func read(path string, files inputs) reading {
	r := reading{path: path, isFolder: IsFolder(path)}
	if r.isFolder {
		if r.folder, r.err = readFolder(path, files); r.err != nil {
			// The fault may lie in no file's content, and a poll must still see it come and go.
			files[path] = input{limit: yamlfile.MaxSize, err: r.err, used: true}
		}
		return r
	}
	r.files = []File{{Name: path}}
	r.files[0].Content, r.err = files.read(path, yamlfile.MaxSize)
	return r
}

func (r reading) load(opts Options, files inputs) (*Set, error) {
	if errors.Is(r.err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the rules: %w; 'relay init' writes a first file, and --rules names another", r.err)
	} else if r.err != nil {
		return nil, fmt.Errorf("read the rules: %w", r.err)
	}
	if !r.isFolder {
		return compile(parseFiles(r.files), opts, files)
	}
	documents, err := parseFolder(r.path, r.folder)
	if err != nil {
		return nil, err
	}
	set, err := compile(documents, opts, files)
	if err != nil {
		return nil, err
	}
	set.Warnings = append(set.Warnings, warnOfSubfolders(r.subfolders)...)
	return set, nil
}

// document is a file of rules on its way through the loader.
type document struct {
	*yamlfile.File
	path string
	spec fileSpec
}

func parseFiles(files []File) []document {
	var group yamlfile.Group
	documents := make([]document, len(files))
	for i, file := range files {
		documents[i] = document{File: group.Parse(file.Name, file.Content), path: file.Name}
	}
	return documents
}

// loader turns the files' types into the compiled ones. Its methods record a
// fault and go on, so what they return means something only if there was none.
type loader struct {
	// File is the one being loaded, and dir its folder.
	*yamlfile.File
	dir   string
	opts  Options
	files inputs

	sources      map[string]*declared[*Source]
	destinations map[string]*declared[*Destination]
	// everySource has the names that [AllSources] stands for, and then [AlertSource].
	everySource []string
	// allTaken says that some rule takes [AllSources].
	allTaken bool
	// The names in use, in lower case, and the tokens.
	sourceNames, destinationNames, ruleNames, tokens map[string]place
	// What is compiled once, however often it is written.
	programs  map[string]*transform.Program
	redactors map[string]*transform.Redactor
	presets   map[string]provider.Preset
}

// place is where a value stands among the files.
type place struct {
	file *yamlfile.File
	at   yamlfile.At
}

func (p place) warnf(format string, args ...any) { p.file.Warnf(p.at, format, args...) }

// lineOf names another place, for a message about the file being loaded.
func (l *loader) lineOf(other place) string {
	if other.file == l.File {
		return fmt.Sprintf("line %d", other.at.Line)
	}
	return fmt.Sprintf("line %d of %s", other.at.Line, other.file.Name())
}

// declared is a source or a destination, with what the warnings need to know of it.
type declared[T any] struct {
	place
	value T
	used  bool
}

func compile(documents []document, opts Options, files inputs) (*Set, error) {
	if !decodeAll(documents) {
		// If a file is unreadable, the other files would only report its names as missing.
		return nil, problemsOf(documents, (*yamlfile.File).Faults)
	}
	l := &loader{
		opts: opts, files: files,
		sources:          map[string]*declared[*Source]{AlertSource: {value: alertSource, used: true}},
		destinations:     map[string]*declared[*Destination]{},
		sourceNames:      map[string]place{},
		destinationNames: map[string]place{},
		ruleNames:        map[string]place{},
		tokens:           map[string]place{},
		programs:         map[string]*transform.Program{},
		redactors:        map[string]*transform.Redactor{},
		presets:          map[string]provider.Preset{},
	}

	// A rule may use what any file declares, so all declarations come first.
	var sources []*Source
	var destinations []*Destination
	for _, d := range documents {
		l.File, l.dir = d.File, filepath.Dir(d.path)
		sources = append(sources, l.declareSources(d.spec)...)
		destinations = append(destinations, l.declareDestinations(d.spec)...)
	}
	l.everySource = append(l.everySource, AlertSource)
	var rules []*Rule
	for _, d := range documents {
		l.File, l.dir = d.File, filepath.Dir(d.path)
		for _, spec := range d.spec.Rules {
			rule, own := l.rule(spec)
			rule.File = d.path
			if rules = append(rules, rule); own != nil {
				destinations = append(destinations, own)
			}
		}
	}
	if faults := problemsOf(documents, (*yamlfile.File).Faults); len(faults) > 0 {
		return nil, faults
	}

	set := NewSet(sources, destinations, rules)
	l.warnOfUnused()
	l.warnOfSignatures(set)
	l.warnOfForwardHeaders(set)
	set.Hash, set.Warnings = digest(documents), problemsOf(documents, (*yamlfile.File).Warnings)
	for _, d := range documents {
		set.Files = append(set.Files, d.path)
	}
	return set, nil
}

func decodeAll(documents []document) bool {
	decoded := true
	for i := range documents {
		d := &documents[i]
		if decoded = d.Decode(&d.spec) && decoded; d.Exhausted() {
			break
		}
	}
	return decoded
}

func (l *loader) declareSources(spec fileSpec) (sources []*Source) {
	for _, entry := range spec.Sources.Entries {
		if strings.EqualFold(entry.Key.Value, AlertSource) {
			l.Errorf(entry.Key.At, "%q is the built-in source of the relay's own alerts; rename this one", AlertSource)
			continue
		}
		l.name(entry.Key, l.sourceNames)
		source := l.source(entry.Key, entry.Value)
		sources, l.everySource = append(sources, source), append(l.everySource, source.Name)
		l.sources[source.Name] = &declared[*Source]{value: source, place: place{l.File, entry.Key.At}}
	}
	return sources
}

func (l *loader) declareDestinations(spec fileSpec) (destinations []*Destination) {
	for _, entry := range spec.Destinations.Entries {
		l.name(entry.Key, l.destinationNames)
		destination := l.destination(entry.Key, entry.Value)
		destinations = append(destinations, destination)
		l.destinations[destination.Name] = &declared[*Destination]{value: destination, place: place{l.File, entry.Key.At}}
	}
	return destinations
}

func problemsOf(documents []document, kind func(*yamlfile.File) yamlfile.Problems) (all yamlfile.Problems) {
	for _, d := range documents {
		all = append(all, kind(d.File)...)
	}
	return all
}

// digest leaves out the files' names, so that nodes which mount the folder in different places agree.
func digest(documents []document) string {
	if len(documents) == 1 {
		return documents[0].Digest()
	}
	hash := sha256.New()
	for _, d := range documents {
		hash.Write([]byte(d.Digest()))
	}
	return hex.EncodeToString(hash.Sum(nil))
}
