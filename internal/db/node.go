package db

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
)

// newNodeName returns the host's name and a random part, short enough for PostgreSQL's application_name.
func newNodeName() string {
	host, _ := os.Hostname() // the random part is name enough
	return fmt.Sprintf("%.40s-%s", host, strings.ToLower(rand.Text()[:8]))
}
