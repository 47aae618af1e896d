// Package history answers questions about what is stored: lists, the story of
// an ID, and the relay's status. All that it returns has been redacted, and is
// the same for the API and the dashboard.
package history
