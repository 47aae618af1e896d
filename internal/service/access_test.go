package service

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"relay/internal/auth"
)

// withoutActor are the methods that find out who is calling, or that tell nothing.
var withoutActor = []string{
	"Authenticate", "AuthorizeMetrics", "SignIn", "StartSession", "OpenIDIssuer", "BeginOpenID", "FinishOpenID", "RecordRefusal", "Run", "MayPause", "PullURL",
}

// The service has no store here, so an operation that does anything before its check panics.
func TestEveryOperationStartsWithTheCheck(t *testing.T) {
	t.Parallel()
	operations := reflect.ValueOf(&Service{})
	for i := range operations.NumMethod() {
		name, method := operations.Type().Method(i).Name, operations.Method(i)
		if slices.Contains(withoutActor, name) {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(context.Background())}
		for in := 1; in < method.Type().NumIn(); in++ {
			args = append(args, reflect.Zero(method.Type().In(in)))
		}
		require.NotPanics(t, func() {
			results := method.Call(args)
			if last := results[len(results)-1]; last.Type() == reflect.TypeFor[error]() {
				err, _ := last.Interface().(error)
				assert.True(t, errors.Is(err, ErrCredentials), name)
			}
		}, name)
	}
}

func TestNobodyHasAPermissionThatNamesNoRole(t *testing.T) {
	t.Parallel()
	for _, role := range append(slices.Clone(auth.Roles), "", "owner") {
		assert.False(t, auth.Actor{Name: "ann", Role: role}.May(auth.Permission{}), role)
	}
	assert.False(t, auth.Actor{Name: "ann", Role: "owner"}.May(auth.Read))
}
