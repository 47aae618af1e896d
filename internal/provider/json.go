package provider

import (
	"encoding/json"
	"fmt"

	"github.com/tidwall/sjson"
)

func setJSON(body []byte, path string, value any) ([]byte, error) {
	if !json.Valid(body) {
		return nil, fmt.Errorf("cannot set .%s: the body is not JSON", path)
	}
	body, err := sjson.SetBytes(body, path, value)
	if err != nil {
		return nil, fmt.Errorf("cannot set .%s: %w", path, err)
	}
	return body, nil
}
