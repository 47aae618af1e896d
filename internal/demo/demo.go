// Package demo runs the real server on a scratch database, between sample
// providers and flaky services, all on loopback.
package demo

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"relay/internal/admin/client"
	"relay/internal/rules"
	"relay/internal/server"
	"relay/internal/webhook"
)

//go:embed rules.yaml
var rulesFile string

// Demo is a running relay, with simulated providers and services.
type Demo struct {
	Server *server.Server
	// Dir holds the rules and the database until Close.
	Dir string

	rules    *rules.Set
	api      *client.Client
	services *services
}

// Start sets everything up on free ports. Call Close afterwards.
func Start(ctx context.Context, version string) (*Demo, error) {
	dir, err := os.MkdirTemp("", "relay-demo-")
	if err != nil {
		return nil, err
	}
	d := &Demo{Dir: dir}
	if err := d.start(ctx, version); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Demo) start(ctx context.Context, version string) (err error) {
	if d.services, err = startServices(); err != nil {
		return err
	}
	for name, text := range map[string]string{
		"rules.yaml": strings.ReplaceAll(rulesFile, "http://services", d.services.url), "demo.secret": "whsec_" + rand.Text(),
	} {
		if err := os.WriteFile(filepath.Join(d.Dir, name), []byte(text), 0o600); err != nil {
			return err
		}
	}
	config := server.Config{
		Rules: filepath.Join(d.Dir, "rules.yaml"), DB: filepath.Join(d.Dir, "relay.db"),
		Listen: "127.0.0.1:0", Admin: "127.0.0.1:0", AdminToken: webhook.Secret(rand.Text()),
		MaxBody: 25 << 20, Retention: 24 * time.Hour, Version: version, Logger: slog.New(slog.DiscardHandler),
	}
	if d.rules, err = rules.Load(config.Rules, rules.Options{}); err != nil {
		return err
	}
	if d.Server, err = server.Start(ctx, config); err != nil {
		return err
	}
	d.api, err = client.New(d.Server.AdminURL, config.AdminToken, "")
	return err
}

// Close stops the relay and the services, and removes their files.
func (d *Demo) Close() error {
	var err error
	if d.Server != nil {
		// With a context that has ended, Wait stops the server at once.
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		err = d.Server.Wait(ended)
	}
	if d.services != nil {
		err = errors.Join(err, d.services.server.Close())
	}
	return errors.Join(err, os.RemoveAll(d.Dir))
}
