package dashboard

import (
	"net/http"

	"relay/internal/admin"
)

func (d *dashboard) catches(r *http.Request) (view, error) {
	all, err := d.api.Catches(r)
	return view{Template: "catches", Section: "Catches", Title: "Catch URLs", Live: true, Data: all.Items}, err
}

// catchNamed returns nil if no catch URL has the name.
func (d *dashboard) catchNamed(r *http.Request, name string) (*admin.Catch, error) {
	all, err := d.api.Catches(r)
	for _, catch := range all.Items {
		if catch.Name == name {
			return &catch, nil
		}
	}
	return nil, err
}

func (d *dashboard) createCatch(r *http.Request) (string, error) {
	made, err := d.api.CreateCatch(r)
	return link("/requests", "source", made.Name), err
}

func (d *dashboard) deleteCatch(r *http.Request) (string, error) {
	_, err := d.api.DeleteCatch(r)
	return "/catches", err
}
