package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
)

// fixture lets a scenario use the tests' servers and mocks. It has the methods of [testing.TB] that those call.
type fixture struct{ testing.TB }

// cleanups are those of the fixtures in use, oldest first.
var cleanups []func()

// withFixture cleans up what use has started.
func withFixture(use func(testing.TB)) {
	defer cleanUpTo(len(cleanups))
	use(fixture{})
}

func cleanUpTo(kept int) {
	for len(cleanups) > kept {
		last := cleanups[len(cleanups)-1]
		cleanups = cleanups[:len(cleanups)-1]
		last()
	}
}

// notRun is the panic that ends a scenario for which the machine lacks something.
type notRun string

func (fixture) Helper()                           {}
func (fixture) Name() string                      { return "bench" }
func (fixture) Context() context.Context          { return context.Background() }
func (fixture) Cleanup(cleanup func())            { cleanups = append(cleanups, cleanup) }
func (fixture) Skip(args ...any)                  { panic(notRun(fmt.Sprint(args...))) }
func (fixture) Fatal(args ...any)                 { check(errors.New(fmt.Sprint(args...))) }
func (fixture) Fatalf(format string, args ...any) { check(fmt.Errorf(format, args...)) }
func (fixture) Errorf(format string, args ...any) { check(fmt.Errorf(format, args...)) }

func (f fixture) TempDir() string {
	dir := must(os.MkdirTemp("", "relay-bench-"))
	f.Cleanup(func() { check(os.RemoveAll(dir)) })
	return dir
}
