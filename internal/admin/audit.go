package admin

import (
	"cmp"
	"net/http"
	"time"

	"relay/internal/audit"
	"relay/internal/auth"
	"relay/internal/history"
	"relay/internal/service"
)

func init() {
	params := []param{limitParam(), {"cursor", "the next of the page before"}}
	for _, field := range service.AuditFields {
		params = append(params, param{field.Name, field.Help})
	}
	handle(auth.ReadAuditTrail, "GET /audit", "List the audit trail, newest first.", (*api).auditTrail, params...)
}

func (a *api) auditTrail(r *http.Request) (page history.Page[audit.Entry], err error) {
	limit, err := readLimit(r)
	if err != nil {
		return page, err
	}
	filter, err := service.ParseAuditFilter(r.FormValue, time.Now().UTC())
	if err != nil {
		return page, err
	}
	return a.service.AuditTrail(r.Context(), filter, r.FormValue("cursor"), cmp.Or(limit, history.DefaultLimit))
}
