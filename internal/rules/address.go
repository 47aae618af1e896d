package rules

import (
	"encoding/base64"
	"net/url"
	"regexp"
	"strings"

	"relay/internal/webhook"
)

var (
	// urlParts splits a URL that may still hold references, which url.Parse would refuse.
	urlParts = regexp.MustCompile(`(?s)^(\w+://)?([^/?]*@)?([^/?]*)([^?]*)(\?.*)?$`)
	// plainWord matches an ordinary name such as "v2", "sendMessage" or "2024", and no random token.
	plainWord = regexp.MustCompile(`^([A-Z]?[a-z]{1,15}([A-Z][a-z]{2,15}){0,3}\d{0,2}|\d{1,4}|\x00)?$`)
	// credentialName is a header, query name or path segment that announces a secret.
	credentialName = regexp.MustCompile(`(?i)^h$|key|token|secret|pass|auth|cookie|credential|^sig$|^code$`)
	wordBreak      = regexp.MustCompile(`[-_./]`)
)

// referenceMark takes a reference's place while a URL is split, since a file's path holds slashes.
const referenceMark = "\x00"

func tokenLike(text string) bool {
	const longestName = 32
	if len(text) > longestName {
		return true
	}
	for _, word := range wordBreak.Split(text, -1) {
		if !plainWord.MatchString(word) {
			return true
		}
	}
	return false
}

// secretSegment reports whether the i-th segment of a path could be a secret.
func secretSegment(segments []string, i int) bool {
	return segments[i] != "" && segments[i] != referenceMark &&
		(tokenLike(segments[i]) || i > 0 && credentialName.MatchString(segments[i-1]))
}

// address shows a URL as the rules file has it, references unexpanded, without
// its user, its query values and whatever in its path looks like a token.
func address(written string) string {
	references := reference.FindAllString(written, -1)
	// show restores the references of one piece, or hides it. It must see every piece in order.
	show := func(piece string, hide bool) string {
		own := references[:min(strings.Count(piece, referenceMark), len(references))]
		references = references[len(own):]
		if hide {
			return webhook.Hidden
		}
		for _, name := range own {
			piece = strings.Replace(piece, referenceMark, name, 1)
		}
		return piece
	}
	parts := urlParts.FindStringSubmatch(reference.ReplaceAllLiteralString(written, referenceMark))
	scheme, user, host, path, query := parts[1], parts[2], parts[3], parts[4], parts[5]

	var out strings.Builder
	out.WriteString(scheme)
	if user != "" {
		out.WriteString(show(user, true) + "@")
	}
	// With no scheme, what follows a leading reference may be the end of a path.
	out.WriteString(show(host, scheme == "" && host != referenceMark))
	segments := strings.Split(path, "/")
	for i := 1; i < len(segments); i++ {
		out.WriteString("/" + show(segments[i], secretSegment(segments, i)))
	}
	if query != "" {
		separator := "?"
		for field := range strings.SplitSeq(query[1:], "&") {
			name, value, named := strings.Cut(field, "=")
			out.WriteString(separator + show(name, !named || tokenLike(name)))
			if named {
				out.WriteString("=" + show(value, true))
			}
			separator = "&"
		}
	}
	return out.String()
}

// secretsOfURL lists the pieces of a URL that an error or an answer must not repeat.
func secretsOfURL(u *url.URL) []string {
	var secrets []string
	if u.User != nil {
		password, _ := u.User.Password()
		basic := base64.StdEncoding.EncodeToString([]byte(u.User.Username() + ":" + password))
		secrets = append(secrets, password, basic)
		if password == "" || tokenLike(u.User.Username()) {
			secrets = append(secrets, u.User.Username())
		}
	}
	segments := strings.Split(u.Path, "/")
	for i, segment := range segments {
		if secretSegment(segments, i) {
			secrets = append(secrets, segment)
		}
	}
	for field := range strings.SplitSeq(u.RawQuery, "&") {
		name, value, named := strings.Cut(field, "=")
		if !named {
			value = name
		}
		if credentialName.MatchString(name) || tokenLike(value) {
			decoded, _ := url.QueryUnescape(value) // "" if malformed, and then it travels as written
			secrets = append(secrets, value, decoded)
		}
	}
	return secrets
}

// secretsOfField does the same for a header or a form field. "Bearer X" also gives X.
func secretsOfField(name, value string) []string {
	if !credentialName.MatchString(name) && !tokenLike(value) {
		return nil
	}
	return []string{value, value[strings.LastIndexByte(value, ' ')+1:]}
}
