package admin

import (
	"encoding/json"
	"flag"
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/invopop/jsonschema"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "write openapi.json from the routes")

type object = map[string]any

func TestOpenAPIFileDescribesTheRoutes(t *testing.T) {
	t.Parallel()
	want := describeRoutes(t)
	if *update {
		require.NoError(t, os.WriteFile("openapi.json", []byte(want), 0o644))
		return
	}
	require.Equal(t, want, string(openAPI), "run: go test ./internal/admin -run OpenAPI -update")
}

func describeRoutes(t *testing.T) string {
	reflector := &jsonschema.Reflector{Anonymous: true, Namer: schemaName(t)}
	require.NoError(t, reflector.AddGoComments("relay/internal/admin", ".."))
	schemas, paths := object{}, map[string]object{}
	content := func(media string, of reflect.Type) object {
		if of == nil {
			return object{media: object{}}
		}
		schema := reflector.ReflectFromType(of)
		for name, definition := range schema.Definitions {
			schemas[name] = definition
		}
		schema.Version, schema.Definitions = "", nil
		return object{media: object{"schema": schema}}
	}
	for _, route := range routes {
		method, at, _ := strings.Cut(route.pattern, " ")
		operation := object{"summary": route.summary, "description": describePermission(route), "parameters": describeParameters(route), "responses": object{
			"200":     object{"description": "Success.", "content": content(route.media, route.out)},
			"default": object{"description": "A refusal or a failure.", "content": content("application/json", reflect.TypeFor[Error]())},
		}}
		if route.in != nil {
			operation["requestBody"] = object{"content": content("application/json", route.in)}
		}
		if paths[at] == nil {
			paths[at] = object{}
		}
		paths[at][strings.ToLower(method)] = operation
	}
	text, err := json.MarshalIndent(object{
		"openapi":  "3.1.0",
		"info":     object{"title": "relay", "version": path.Base(Prefix)},
		"servers":  []object{{"url": Prefix}},
		"security": []object{{"adminToken": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas":         schemas,
			"securitySchemes": object{"adminToken": object{"type": "http", "scheme": "bearer"}},
		},
	}, "", "  ")
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "#/$defs/", "#/components/schemas/") + "\n"
}

func describePermission(route route) string {
	text := "Takes the role " + string(route.needs.Role)
	if route.needs.AllSources {
		text += ", without a limit to some sources"
	}
	return text + "."
}

func describeParameters(route route) []object {
	text, parameters := object{"type": "string"}, []object{}
	for _, match := range regexp.MustCompile(`{(\w+)}`).FindAllStringSubmatch(route.pattern, -1) {
		parameters = append(parameters, object{"name": match[1], "in": "path", "required": true, "schema": text})
	}
	for _, param := range route.params {
		parameters = append(parameters, object{"name": param.name, "in": "query", "description": param.help, "schema": text})
	}
	return parameters
}

// schemaName calls a Page[history.Event] an EventPage. It puts the package
// before the name of a type from elsewhere, so that no two types share a schema.
func schemaName(t *testing.T) func(reflect.Type) string {
	generic, named := regexp.MustCompile(`^(\w+)\[.*\.(\w+)\]$`), map[string]reflect.Type{}
	return func(of reflect.Type) string {
		name := generic.ReplaceAllString(of.Name(), "$2$1")
		if pkg := path.Base(of.PkgPath()); name != "" && !slices.Contains([]string{"admin", "service", "history", "health", "redact"}, pkg) {
			name = strings.ToUpper(pkg[:1]) + pkg[1:] + name
		}
		if other, taken := named[name]; taken && name != "" {
			require.Equal(t, other, of, "two types are called %s", name)
		}
		named[name] = of
		return name
	}
}
