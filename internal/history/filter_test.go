package history

import (
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var berlinNoon = time.Date(2026, 3, 10, 12, 0, 0, 0, time.FixedZone("CET", 3600))

func TestTimesAsPeopleSpellThem(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"90m": "2026-03-10T09:30:00Z", "7D": "2026-03-03T11:00:00Z", " 1d12h ": "2026-03-08T23:00:00Z",
		"2026-03-01": "2026-02-28T23:00:00Z", "2026/3/1 9:05": "2026-03-01T08:05:00Z",
		"2026-03-01t14:30:00z": "2026-03-01T14:30:00Z", "2026-03-01 14:30:15 -0500": "2026-03-01T19:30:15Z",
		"2026-03-01T14:30:00.25+02:00": "2026-03-01T12:30:00.25Z",
	} {
		filter, err := ParseFilter(url.Values{"since": {text}}.Get, berlinNoon)
		require.NoError(t, err, text)
		require.Equal(t, want, filter.Values().Get("since"), text)
	}
}

func TestBadFilters(t *testing.T) {
	t.Parallel()
	for query, want := range map[string]string{
		"since=01/03/2026":  "with the year first",
		"until=30":          `until: "30" is not a duration`,
		"since=1h&until=2h": "is not before until",
		"type=*.paid":       "only at its end",
		"source=a%00":       "holds a NUL",
	} {
		values, err := url.ParseQuery(query)
		require.NoError(t, err)
		_, err = ParseFilter(values.Get, berlinNoon)
		require.ErrorAs(t, err, new(InvalidError), query)
		require.ErrorContains(t, err, want)
	}
}

func TestAFilterSurvivesTheQueryString(t *testing.T) {
	t.Parallel()
	now := berlinNoon.UTC()
	want := Filter{"a&b", "r", "d", "failed", "x.*", now.Add(-time.Nanosecond), now, `.a == "1+1"`, false, "a+b@c"}
	values, err := url.ParseQuery(want.Values().Encode())
	require.NoError(t, err)
	require.Len(t, values, len(FilterFields))
	got, err := ParseFilter(values.Get, now)
	require.NoError(t, err)
	require.Equal(t, want, got)
}
