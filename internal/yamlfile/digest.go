package yamlfile

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// Conceal makes [File.Digest] take standIn for a text, wherever the text is used.
func (f *File) Conceal(text Text, standIn string) { f.standIns[text.node] = standIn }

// Digest returns the SHA-256, in hex, of what was decoded. Comments, layout,
// encoding and concealed values have no part in it.
func (f *File) Digest() string {
	digest := sha256.New()
	for _, node := range f.read {
		value, concealed := f.standIns[node]
		if !concealed {
			value = node.Value
		}
		fmt.Fprintf(digest, "%d %d %d %s", node.Kind, len(node.Content), len(value), value)
	}
	return hex.EncodeToString(digest.Sum(nil))
}
