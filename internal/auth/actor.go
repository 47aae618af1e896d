package auth

import (
	"context"
	"slices"
	"time"

	"relay/internal/audit"
)

// Role says what an actor may do. Each includes the ones before it in [Roles].
type Role string

// The roles.
const (
	Viewer   Role = "viewer"
	Operator Role = "operator"
	Admin    Role = "admin"
)

// Roles lists them from the least to the most.
var Roles = []Role{Viewer, Operator, Admin}

// Includes reports whether r may do all that other may. An unknown role includes none, and none includes it.
func (r Role) Includes(other Role) bool {
	needed := slices.Index(Roles, other)
	return needed >= 0 && slices.Index(Roles, r) >= needed
}

// Via says how an actor was recognised.
type Via string

// The ways to be recognised.
const (
	ViaToken Via = "token"
	ViaKey   Via = "key"
	ViaOIDC  Via = "oidc"
)

// Actor is whoever makes a call. The zero Actor may do nothing.
type Actor struct {
	Name string `json:"name"`
	Via  Via    `json:"via"`
	Role Role   `json:"role"`
	// Sources, if there are any, limit all that the actor sees and does.
	Sources []string `json:"sources,omitempty"`
	// Key is the ID of the actor's key, or 0. Its sessions and links end with it.
	Key int64 `json:"key,omitempty"`
	// Grant identifies the --oidc-role setting that let a person in. Their sessions end if that setting is removed.
	Grant string `json:"grant,omitempty"`
	// ExpiresAt, unless zero, is when the actor's sessions and links end at the latest.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	// Address is where the present call comes from.
	Address string `json:"-"`
}

// tokenHolder is whoever has the admin token. No key can have this name.
var tokenHolder = Actor{Name: "admin token", Via: ViaToken, Role: Admin}

// Limited reports whether the actor is limited to some sources.
func (a Actor) Limited() bool { return len(a.Sources) > 0 }

// Sees reports whether a source is within the actor's limit.
func (a Actor) Sees(source string) bool { return !a.Limited() || slices.Contains(a.Sources, source) }

// May reports whether the actor has a permission.
func (a Actor) May(p Permission) bool {
	return a.Role.Includes(p.Role) && (!p.AllSources || !a.Limited())
}

// Did returns an audit entry of the actor's.
func (a Actor) Did(action audit.Action, target string) audit.Entry {
	return audit.Entry{Actor: a.Name, Via: string(a.Via), Address: a.Address, Action: action, Target: target}
}

type actorKey struct{}

// WithActor returns a context whose calls are the actor's.
func WithActor(ctx context.Context, actor Actor) context.Context {
	return context.WithValue(ctx, actorKey{}, actor)
}

// ActorOf returns the zero Actor for a context that has none.
func ActorOf(ctx context.Context) Actor {
	actor, _ := ctx.Value(actorKey{}).(Actor)
	return actor
}
