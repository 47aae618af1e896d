// Package token keeps the admin token where the server and the same user's
// commands both find it: beside an SQLite file, and in the user's
// configuration directory under the admin address.
package token

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"relay/internal/webhook"
)

// Establish returns the token that a server demands: given, from
// RELAY_ADMIN_TOKEN, or else the one beside sqliteFile, which it makes at the
// first start. On PostgreSQL sqliteFile is "", and given is required.
// Call it while holding the database's lock.
func Establish(given webhook.Secret, sqliteFile string) (webhook.Secret, error) {
	if given = trim(string(given)); given != "" {
		return given, nil
	}
	if sqliteFile == "" {
		return "", errors.New("on PostgreSQL every node and command needs the same admin token: set RELAY_ADMIN_TOKEN, for instance to the output of `openssl rand -hex 32`")
	}
	token, err := read(Beside(sqliteFile))
	if err != nil || token != "" {
		return token, err
	}
	token = webhook.Secret(rand.Text())
	return token, write(Beside(sqliteFile), token)
}

// Share lets this user's commands find a token that [Establish] made, given
// only the address that the server has bound. A failure, as in a container
// without a home directory, is worth a warning: --db still finds the token.
func Share(token webhook.Secret, address string) error {
	file, err := fileFor(address)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(file), 0o700)
	}
	if err != nil {
		return fmt.Errorf("share the admin token: %w", err)
	}
	return write(file, token)
}

// Find returns the tokens that a command may try on the server at address,
// likeliest first. Tokens kept in files are for this machine's servers only.
func Find(given webhook.Secret, address, sqliteFile string) ([]webhook.Secret, error) {
	if given = trim(string(given)); given != "" {
		return []webhook.Secret{given}, nil
	}
	var files []string
	if file, err := fileFor(address); err == nil {
		files = append(files, file)
	}
	if host, _, _ := net.SplitHostPort(address); sqliteFile != "" && isLocal(host) {
		files = append(files, Beside(sqliteFile))
	}
	var tokens []webhook.Secret
	var failure error
	for _, file := range files {
		token, err := read(file)
		if token != "" {
			tokens = append(tokens, token)
		}
		failure = errors.Join(failure, err)
	}
	if len(tokens) > 0 {
		return tokens, nil
	}
	return nil, failure
}

// Beside returns the file that holds the token of an SQLite database.
func Beside(sqliteFile string) string { return sqliteFile + ".token" }

func fileFor(address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", err
	}
	if isLocal(host) {
		host = "localhost"
	}
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "relay", "tokens", url.QueryEscape(host+"_"+port)), err
}

func isLocal(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return host == "" || strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

func trim(text string) webhook.Secret {
	return webhook.Secret(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")))
}

// read returns "" for a missing file.
func read(file string) (webhook.Secret, error) {
	text, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("read the admin token: %w", err)
	}
	return trim(string(text)), nil
}

// write replaces file in one step, with one that only its owner can read.
func write(file string, token webhook.Secret) error {
	draft := file + "." + rand.Text()
	err := os.WriteFile(draft, []byte(token+"\n"), 0o600)
	if err == nil {
		err = os.Rename(draft, file)
	}
	if err != nil {
		_ = os.Remove(draft)
		return fmt.Errorf("save the admin token: %w", err)
	}
	return nil
}
