package dashboard

import (
	"fmt"
	"html/template"
	"sync"

	"relay/internal/auth"
)

// permissions are those that a template can ask about with "may", to hide what would be refused.
var permissions = map[string]auth.Permission{
	"replay": auth.Replay, "pause": auth.Pause, "recover": auth.Recover, "sign": auth.Sign, "catch": auth.Catch, "read handovers": auth.ReadHandovers,
}

// menu has the pages of the bar, after the overview.
var menu = []struct {
	name  string
	needs auth.Permission
}{
	{"Failures", auth.Read}, {"Events", auth.Read}, {"Deliveries", auth.Read}, {"Requests", auth.Read}, {"Catches", auth.Catch},
	{"Playground", auth.Read}, {"Status", auth.Read}, {"Keys", auth.ManageKeys}, {"Audit", auth.ReadAuditTrail},
}

// A variant is a page for those who have the same permissions.
type variant struct {
	page    string
	role    auth.Role
	limited bool
}

// templates has each variant that has been shown. Parsing them all would take longer than the rest of a command's start.
var templates sync.Map

func templateFor(page string, actor auth.Actor) (*template.Template, error) {
	key := variant{page, actor.Role, actor.Limited()}
	if parsed, found := templates.Load(key); found {
		return parsed.(*template.Template), nil
	}
	parsed, err := template.New("").Funcs(functions).Funcs(functionsFor(actor)).
		ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/health.html", "templates/"+page+".html")
	if err == nil {
		templates.Store(key, parsed)
	}
	return parsed, err
}

// functionsFor must use no more of the actor than a [variant] holds.
func functionsFor(actor auth.Actor) template.FuncMap {
	return template.FuncMap{
		"limited": actor.Limited,
		"may": func(name string) (bool, error) {
			if needs, known := permissions[name]; known {
				return actor.May(needs), nil
			}
			return false, fmt.Errorf("there is no permission %q", name)
		},
		"menu": func() (names []string) {
			for _, entry := range menu {
				if actor.May(entry.needs) {
					names = append(names, entry.name)
				}
			}
			return names
		},
	}
}
