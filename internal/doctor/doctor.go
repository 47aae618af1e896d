// Package doctor checks a set-up before, or while, a relay runs on it. It delivers nothing,
// creates and changes nothing, and takes no lock. No finding holds a secret.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"relay/internal/db"
	"relay/internal/rules"
	"relay/internal/server"
	"relay/internal/store"
)

// Status says how much a finding matters.
type Status string

// The statuses.
const (
	OK Status = "ok"
	// Warning is for what works, but is likely to be regretted, and for what could not be checked.
	Warning Status = "warning"
	// Error is for what keeps the relay from starting, from taking or delivering webhooks, or from keeping them safe.
	Error Status = "error"
)

// Finding is the outcome of one check.
type Finding struct {
	Check string `json:"check"`
	// Name is that of the source or destination, or the place in the rules, if the finding is about one.
	Name   string `json:"name,omitempty"`
	Status Status `json:"status"`
	Text   string `json:"text"`
	// Next says what to do, unless the status is OK.
	Next string `json:"next,omitempty"`
}

// Report holds the findings in the order of the checks.
type Report struct {
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
}

// NewReport counts findings.
func NewReport(findings ...Finding) Report {
	report := Report{Findings: findings}
	for _, f := range findings {
		switch f.Status {
		case Error:
			report.Errors++
		case Warning:
			report.Warnings++
		}
	}
	return report
}

// examination holds what the checks have learned so far.
type examination struct {
	config server.Config
	// timeout bounds each wait for another machine.
	timeout time.Duration
	// rules and database are nil if they cannot be used.
	rules    *rules.Set
	database *db.Inspection
	activity store.Activity
}

// Examine checks the set-up that a relay with these settings would have.
func Examine(ctx context.Context, config server.Config, timeout time.Duration) Report {
	e := &examination{config: config, timeout: timeout}
	ofRules := run(ctx, "rules", e.checkRules)

	// These wait for other machines, so they do it beside the rest.
	var ofSignIn, ofDestinations []Finding
	var waiting sync.WaitGroup
	waiting.Go(func() { ofSignIn = run(ctx, "sign-in", e.checkSignIn) })
	waiting.Go(func() { ofDestinations = run(ctx, "destination", e.checkDestinations) })

	ofDatabase := run(ctx, "database", e.checkDatabase)
	if e.database != nil {
		defer e.database.Close()
	}
	rest := slices.Concat(
		run(ctx, "durability", e.checkDurability),
		run(ctx, "clock", e.checkClock),
		run(ctx, "encryption", e.checkEncryption),
		run(ctx, "addresses", e.checkAddresses),
		run(ctx, "certificate", e.checkCertificate),
	)
	waiting.Wait()
	return NewReport(slices.Concat(ofRules, ofDatabase, rest, ofSignIn, ofDestinations)...)
}

func run(ctx context.Context, name string, check func(context.Context, *findings)) []Finding {
	var found findings
	check(ctx, &found)
	for i := range found {
		found[i].Check = name
	}
	return found
}

// findings are those of one check.
type findings []Finding

func (f *findings) ok(format string, args ...any) {
	*f = append(*f, Finding{Status: OK, Text: fmt.Sprintf(format, args...)})
}

func (f *findings) warn(text, next string) {
	*f = append(*f, Finding{Status: Warning, Text: text, Next: next})
}

func (f *findings) fail(text, next string) {
	*f = append(*f, Finding{Status: Error, Text: text, Next: next})
}

// running reports whether a relay is using the database now.
func (e *examination) running() bool { return len(e.activity.RulesHashes) > 0 }

// migrated reports whether the database has all the tables that this version reads.
func (e *examination) migrated() bool {
	return e.database != nil && e.database.Format == db.CurrentFormat()
}
