package auth

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"relay/internal/store"
	"relay/internal/testenv"
	"relay/internal/testenv/storetest"
)

func TestExpiredSecretsDoNotPileUp(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, dsn string) {
		authenticator := Authenticator{Store: storetest.Open(t, dsn, store.Config{}).Store, Token: "token"}
		expired := Kind{"link", -time.Second}
		for _, kind := range []Kind{Session, expired, expired, expired, Link} {
			_, _, err := authenticator.Issue(t.Context(), kind, tokenHolder)
			require.NoError(t, err)
		}
		var rows int
		require.NoError(t, authenticator.Store.DB().Read.QueryRow(`SELECT count(*) FROM sign_ins`).Scan(&rows))
		require.Equal(t, 2, rows)
	})
}

func TestNothingMatchesAnEmptyToken(t *testing.T) {
	t.Parallel()
	require.False(t, Authenticator{}.IsToken(""))
}
