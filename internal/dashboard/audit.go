package dashboard

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"relay/internal/audit"
	"relay/internal/history"
	"relay/internal/service"
)

type auditPage struct {
	history.Page[audit.Entry]
	// Query is as it was typed. Problem says what is wrong with it.
	Query   url.Values
	Problem string
	Actions []audit.Action
	// URL is the page's own.
	URL string
}

func (d *dashboard) auditTrail(r *http.Request) (view, error) {
	page := auditPage{Query: r.URL.Query(), Actions: audit.Actions, URL: r.URL.RequestURI()}
	filter, err := service.ParseAuditFilter(func(name string) string { return strings.TrimSpace(r.FormValue(name)) }, time.Now().UTC())
	if err == nil {
		page.Page, err = d.service.AuditTrail(r.Context(), filter, r.FormValue("cursor"), history.DefaultLimit)
	}
	if err != nil && service.StatusOf(err) == http.StatusBadRequest {
		page.Problem, err = err.Error(), nil
	}
	return view{Template: "audit", Section: "Audit", Title: "Audit trail", Data: page}, err
}
