package payload

import (
	"bytes"
	"regexp"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

var (
	utf8Mark    = []byte("\ufeff")
	xmlEncoding = regexp.MustCompile(`^<\?xml[^>]{0,100}\sencoding\s*=\s*["']([\w.:-]{1,40})`)
)

// maxCharsetBytes is longer than any charset's name. Without it, a form could declare a name of megabytes, to be looked up
// for each field.
const maxCharsetBytes = 64

// toUTF8 decodes text by its byte order mark, else by charset, else by its XML
// declaration. Text with none of these keeps its bytes, which may be binary.
func toUTF8(text []byte, charset string) []byte {
	switch {
	case bytes.HasPrefix(text, utf8Mark):
		return text[len(utf8Mark):]
	case bytes.HasPrefix(text, []byte("\xff\xfe")):
		text, charset = text[2:], "utf-16le"
	case bytes.HasPrefix(text, []byte("\xfe\xff")):
		text, charset = text[2:], "utf-16be"
	case utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 && bytes.IndexByte(text, '\x1b') < 0:
		// Valid UTF-8 is used as it is, since many senders mislabel it as Latin-1. Only UTF-16 and ISO 2022 can be mistaken for it,
		// and those hold NUL or ESC bytes.
		return text
	case charset == "":
		if declared := xmlEncoding.FindSubmatch(text); declared != nil {
			charset = string(declared[1])
		}
	}
	if len(charset) > maxCharsetBytes {
		return text
	}
	encoding, err := htmlindex.Get(charset)
	if err != nil || encoding == unicode.UTF8 {
		return text
	}
	decoded, err := encoding.NewDecoder().Bytes(text)
	if err != nil {
		return text
	}
	return decoded
}

// repair reads each byte that is not UTF-8 as Latin-1. Unlike a replacement
// character, that keeps two different IDs different.
func repair(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	repaired := make([]byte, 0, len(text)+len(text)/8)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if size == 1 {
			r = rune(text[0])
		}
		repaired, text = utf8.AppendRune(repaired, r), text[size:]
	}
	return repaired
}
