package rules

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"relay/internal/yamlfile"
)

// maxSecretFile leaves room for a bundle of every public CA.
const maxSecretFile = 1 << 20

var (
	// reference also matches what is malformed, so that no typo becomes part of a secret.
	reference     = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}?`)
	variableName  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	bareReference = regexp.MustCompile(`(^|[\s=/:])\$[A-Z][A-Z0-9_]{2,}($|[\s/&@:])`)
)

const escapedReference = "$${"

// expanded is a value with its references replaced.
type expanded struct {
	text string
	// parts are what the references stood for.
	parts []string
	// known is false after a fault, and for a reference under [Options.NoSecrets].
	// Then text is the value as written.
	known bool
}

// expand replaces ${VAR} and ${file:PATH}, once: what they stand for is not searched again.
// Whatever may be expanded may be a secret, so it is also kept out of the set's hash.
func (l *loader) expand(text yamlfile.Text) expanded {
	l.Conceal(text, "")
	if strings.TrimSpace(text.Value) == "" {
		l.Errorf(text.At, "%s is empty", text.Key)
		return expanded{}
	}
	if bareReference.MatchString(text.Value) {
		l.Errorf(text.At, "a variable needs braces: write ${NAME}, not $NAME")
		return expanded{text: text.Value}
	}
	result := expanded{known: true}
	var out strings.Builder
	done := 0
	for _, span := range reference.FindAllStringIndex(text.Value, -1) {
		out.WriteString(text.Value[done:span[0]])
		done = span[1]
		written := text.Value[span[0]:span[1]]
		if written == escapedReference {
			out.WriteString("${")
			continue
		}
		value, err := l.resolve(written)
		if err == nil && out.Len()+len(value) > maxSecretFile {
			err = fmt.Errorf("%s is larger than 1 MiB once expanded", text.Key)
		}
		if err != nil {
			l.Errorf(l.Inside(text, span[0]), "%v", err)
			value = ""
		}
		result.known = result.known && err == nil && !l.opts.NoSecrets
		result.parts = append(result.parts, value)
		out.WriteString(value)
	}
	if !result.known {
		return expanded{text: text.Value}
	}
	result.text = out.String() + text.Value[done:]
	return result
}

func (l *loader) resolve(written string) (string, error) {
	name, closed := strings.CutSuffix(written[len("${"):], "}")
	path, isFile := strings.CutPrefix(name, "file:")
	path = strings.TrimSpace(path)
	switch {
	case !closed, isFile && path == "", !isFile && !variableName.MatchString(name):
		return "", fmt.Errorf("write a reference as ${NAME} or ${file:PATH}, with no default; for a plain ${ write %s", escapedReference)
	case l.opts.NoSecrets:
		return "", nil
	case isFile:
		data, err := l.readFile(path)
		if err != nil {
			return "", err
		}
		if data, err = yamlfile.UTF8(data); err != nil {
			return "", fmt.Errorf("read %s: %w", path, err)
		}
		return secretValue(string(data), "the file "+path)
	}
	value, set := os.LookupEnv(name)
	if !set && tokenLike(name) && name != strings.ToUpper(name) {
		// This may be the secret itself, pasted between the braces.
		return "", errors.New("no variable of this name is set; ${...} holds the name of a variable, not its value")
	}
	if !set {
		return "", fmt.Errorf("the variable %s is not set; export it (a running relay must then be restarted), or check the file without it: relay check --no-secrets", name)
	}
	return secretValue(value, "the variable "+name)
}

// secretValue drops the line ending that editors, echo and env files leave behind.
func secretValue(value, origin string) (string, error) {
	if strings.TrimSpace(value) == "" {
		return "", fmt.Errorf("%s is empty", origin)
	}
	return strings.TrimRight(value, "\r\n"), nil
}

// readFile reads a secret or TLS file, whose path is relative to the rules file.
func (l *loader) readFile(path string) ([]byte, error) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.dir, path)
	}
	return l.files.read(path, maxSecretFile)
}

// literal warns of a reference in a value that is never expanded, and returns the value.
func (l *loader) literal(text yamlfile.Text) string {
	if offset := strings.Index(text.Value, "${"); offset >= 0 {
		l.Warnf(l.Inside(text, offset), "${...} stays as it is in %s: only secrets, tokens, URLs and header values are expanded", text.Key)
	}
	return text.Value
}
