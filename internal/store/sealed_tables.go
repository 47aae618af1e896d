package store

import "strings"

// sealedTables lists every column that the [Codec] covers. A rekey goes through them in this order, which has
// order_keys before deliveries for the sake of noVersionSpelledOtherwise.
var sealedTables = []sealedTable{
	{"order_keys", `key text`, []sealedColumn{{"key", sealedOrderKey}, {"mark_version", sealedText}}},
	{"requests", `id bigint`, []sealedColumn{{"reason", sealedText}, {"proof", sealedBytes}, {"head", sealedBytes}, {"body", sealedBytes}}},
	{"events", `id bigint`, []sealedColumn{{"note", sealedText}, {"item", sealedBytes}}},
	{"deliveries", `id bigint`, []sealedColumn{{"reason", sealedReason}, {"order_key", sealedOrderKey}, {"version", sealedText}}},
	{"pending", `id bigint`, []sealedColumn{{"order_key", sealedOrderKey}}},
	{"overrides", `delivery bigint`, []sealedColumn{{"head", sealedBytes}, {"body", sealedBytes}}},
	{"attempts", `delivery bigint, number bigint`, []sealedColumn{{"problem", sealedText}, {"answer", sealedBytes}}},
	{"destinations", `name text`, []sealedColumn{{"last_problem", sealedText}}},
	{"catches", `name text`, []sealedColumn{{"token", sealedText}}},
	{"replays", `id bigint`, []sealedColumn{{"task", sealedBytes}, {"progress", sealedBytes}}},
	{"replay_items", `replay bigint, delivery bigint`, []sealedColumn{{"reason", sealedText}}},
	{"recoveries", `source text`, []sealedColumn{{"state", sealedBytes}}},
	{"certificates", `domain text, directory text`, []sealedColumn{{"private_keys", sealedBytes}}},
}

type sealedTable struct {
	name string
	// key lists the columns of a unique index, each a bigint or a text.
	key     string
	columns []sealedColumn
}

type sealedColumn struct {
	name string
	kind sealedKind
}

// sealedKind says which of the codec's methods writes a column.
type sealedKind int

const (
	sealedBytes sealedKind = iota
	sealedText
	sealedReason
	sealedOrderKey
)

// anySealedRow is the condition that any of sealedTables has a row.
func anySealedRow() string {
	var conditions []string
	for _, table := range sealedTables {
		conditions = append(conditions, `EXISTS (SELECT 1 FROM `+table.name+`)`)
	}
	return strings.Join(conditions, " OR ")
}
