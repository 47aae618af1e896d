// Package migrations embeds the schema. Each file is named VERSION_NAME.sql,
// and is written once, for both databases.
package migrations

import "embed"

// Files holds the migrations.
//
//go:embed *.sql
var Files embed.FS
