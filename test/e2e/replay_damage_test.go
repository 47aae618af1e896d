package e2e

import (
	"testing"

	"github.com/stretchr/testify/require"

	"relay/internal/db"
	"relay/internal/replay"
	"relay/internal/testenv/relaytest"
)

// alter runs a statement on the database, with the relay stopped.
func (r replaying) alter(statement string, args ...any) {
	r.Stop()
	database, err := db.Open(r.t.Context(), r.dsn, "")
	require.NoError(r.t, err)
	tx, err := database.Begin(r.t.Context())
	require.NoError(r.t, err)
	tx.Exec(statement, args...)
	require.NoError(r.t, tx.Commit())
	require.NoError(r.t, database.Close())
	r.Restart()
}

func TestADamagedPayloadStallsNoJob(t *testing.T) {
	const before = `
sources:
  shop: {verify: none, id: .id}
  locked: {verify: bearer, secret: a-secret-of-some-length, id: .id}
destinations: {a: {url: $A}, b: {url: $B}}
rules:
  - {name: broken, source: shop, to: a, transform: error}
`
	eachReplaying(t, before, func(t *testing.T, r replaying) {
		r.shop(`{"id":"bad"}`)
		r.Post("/hooks/locked", nil, []byte(`{"id":"bad"}`))
		r.alter(`UPDATE requests SET body = $1`, []byte{0xff})
		r.shop(`{"id":"good"}`)
		r.edit(before + "  - {name: new, source: shop, to: b}")

		require.Equal(t, replay.Counts{replay.LeftDamaged: 1, replay.LeftBroken: 1, replay.Added: 1}, r.finish("replay", "--current-rules").Counts)
		require.Equal(t, []string{`{"id":"good"}`}, hitBodies(r.b.Hits()))
		require.Equal(t, replay.Counts{replay.LeftDamaged: 1, replay.LeftBroken: 1}, r.finish("replay", "--failed").Counts)
		require.Equal(t, replay.Counts{replay.LeftDamaged: 1}, r.finish("replay", "--rejected").Counts)
		require.Equal(t, replay.Counts{replay.LeftBroken: 1}, r.finish("replay", "--failed", "--where", `.id == "good"`).Counts)
		r.Run("check", "--against", "1h")
		require.Contains(t, r.Run("requests"), "damaged")
		require.Contains(t, r.Run("show", "bad"), "damaged")
		require.EqualValues(t, 1, r.finish("erase", "bad").Counts[replay.ErasedEvents])
	})
}

func TestCurrentRulesCountsOnlyWhatItsRuleConcerns(t *testing.T) {
	const before = `
sources:
  shop: {verify: none, id: .id}
  other: {verify: none, id: .id}
  unrelated: {verify: none, id: .id}
  related: {verify: none, id: .id}
destinations: {a: {url: $A}, b: {url: $B}}
rules:
  - {name: mine, source: related, to: a}
  - {name: theirs, source: [other, unrelated], to: b}
`
	const after = `
sources:
  shop: {verify: none, id: .id}
  other: {verify: none, id: .id}
destinations: {a: {url: $A}, b: {url: $B}}
rules:
  - {name: mine, source: shop, to: a}
  - {name: theirs, source: other, to: b}
`
	eachReplaying(t, before, func(t *testing.T, r replaying) {
		r.shop(`{"id":"kept"}`)
		for _, source := range []string{"shop", "other", "unrelated", "related"} {
			r.Post("/hooks/"+source, nil, []byte(`{"id":"`+source+`"}`))
		}
		r.AwaitDeliveries("delivered", 3)
		r.finish("erase", "shop", "other")
		r.edit(after)

		preview := func(filter ...string) replay.Counts {
			return relaytest.List[replay.Preview](r.Relay, append([]string{"replay", "--current-rules", "--dry-run"}, filter...)...)[0].Counts
		}
		want := replay.Counts{replay.Added: 1, replay.LeftErased: 1, replay.LeftNoSource: 1}
		require.Equal(t, want, preview("--rule", "mine"))
		require.Equal(t, want, preview("--destination", "a"))
		require.Equal(t, replay.Counts{replay.Added: 1, replay.LeftErased: 2, replay.LeftNoSource: 2}, preview())
		require.Equal(t, want, r.finish("replay", "--current-rules", "--rule", "mine").Counts)
	})
}
