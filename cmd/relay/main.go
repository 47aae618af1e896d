// Command relay verifies, stores, reshapes and delivers webhooks.
package main

import (
	"os"

	"relay/internal/cli"
)

func main() { os.Exit(cli.Main()) }
