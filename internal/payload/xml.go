package payload

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"
)

const (
	attributeMark = "@"
	textKey       = "#text"
	xmlSpace      = " \t\r\n"
)

var (
	errXMLTooDeep  = fmt.Errorf("the XML nests more than %d levels deep", MaxDepth)
	errXMLTooLarge = fmt.Errorf("the XML has more than %d elements and attributes", MaxValues)
)

// FromXML returns an object whose one key is the name of the root element. An element is its text or, if it has
// attributes or children, an object of those by their local names. A name that repeats gives an array.
func FromXML(text string) (any, error) {
	// The decoder reads all attributes of an element before any can be counted. Each has an "=" and two quotes.
	if min(strings.Count(text, "="), (strings.Count(text, `"`)+strings.Count(text, "'"))/2) > MaxValues {
		return nil, errXMLTooLarge
	}
	decoder := xml.NewDecoder(strings.NewReader(view(repair(toUTF8([]byte(text), "")))))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }

	open, values := []element{{}}, 0
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].asDocument()
		} else if err != nil {
			return nil, err
		}
		current := &open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if values += 1 + len(token.Attr); values > MaxValues {
				return nil, errXMLTooLarge
			} else if len(open) > MaxDepth {
				return nil, errXMLTooDeep
			}
			open = append(open, newElement(token.Attr))
		case xml.CharData:
			current.text = append(current.text, token...)
		case xml.EndElement:
			open = open[:len(open)-1]
			open[len(open)-1].add(token.Name.Local, current.value())
		}
	}
}

// element is an XML element whose end tag has not been read yet.
type element struct {
	fields map[string]any
	text   []byte
}

func newElement(attributes []xml.Attr) (e element) {
	for _, attribute := range attributes {
		if name := attribute.Name; name.Space != "xmlns" && name != (xml.Name{Local: "xmlns"}) {
			e.add(attributeMark+name.Local, attribute.Value)
		}
	}
	return e
}

func (e *element) add(name string, value any) {
	if e.fields == nil {
		e.fields = map[string]any{}
	}
	switch earlier := e.fields[name].(type) {
	case nil:
		e.fields[name] = value
	case []any:
		e.fields[name] = append(earlier, value)
	default:
		e.fields[name] = []any{earlier, value}
	}
}

func (e *element) value() any {
	text := strings.Trim(string(e.text), xmlSpace)
	if e.fields == nil {
		return text
	}
	if text != "" {
		e.fields[textKey] = text
	}
	return e.fields
}

// asDocument checks that there is exactly one root element, which encoding/xml does not.
func (e *element) asDocument() (any, error) {
	if document, ok := e.value().(map[string]any); ok && len(document) == 1 {
		for _, root := range document {
			if _, repeated := root.([]any); !repeated {
				return document, nil
			}
		}
	}
	return nil, errors.New("XML needs one root element, and no text beside it")
}
