package health

import (
	"fmt"
	"slices"
	"time"

	"relay/internal/rules"
	"relay/internal/terminal"
)

// checkDatabase adds a concern if the database takes no writes, or if reading the status failed with readErr.
func (a *assessment) checkDatabase(readErr error) {
	c := Concern{Kind: KindDatabase, Name: a.store.DB().Node, Severity: Critical, Next: "Check the database: that it runs, has room on its disk, and is locked by no other program."}
	switch writeErr := a.store.Ready(); {
	case writeErr != nil:
		c.Title, c.Since = "The database takes no writes", a.store.TroubleSince()
		c.Detail = sentences("Every webhook gets 503, and nothing is delivered", labelled("Cause", writeErr.Error()))
	case readErr != nil:
		c.Title = "The database cannot be read"
		c.Detail = sentences("So nothing is known of destinations and sources", labelled("Cause", readErr.Error()))
	default:
		return
	}
	a.add(c)
}

func (a *assessment) checkRulesFile(state rules.State) {
	if state.Err != nil {
		a.add(Concern{
			Kind: KindRules, Name: a.store.DB().Node, Since: state.FailingSince, Severity: Critical,
			Title: "The rules file failed to reload, so the old rules are in force", Detail: state.Err.Error(),
			Next: "Fix the file before the next restart, or the relay will not start. To try it: relay check",
		})
	}
}

// nodes returns the running nodes, and adds concerns about those that are slow or run other rules.
func (a *assessment) nodes() ([]Node, error) {
	stored, err := a.store.Nodes(a.ctx)
	nodes := []Node{}
	for _, n := range stored {
		nodes = append(nodes, Node{
			Name: n.Name, Version: n.Version, RulesHash: n.RulesHash, StartedAt: n.StartedAt, SeenAt: n.SeenAt,
			RoundTripMS: float64(n.RoundTrip) / float64(time.Millisecond), Slow: n.Slow,
		})
		if n.Slow {
			a.add(Concern{
				Kind: KindSlowNode, Name: n.Name, Title: fmt.Sprintf("The node %s has a slow link to the database", n.Name),
				Detail: fmt.Sprintf("A round trip takes %s, so it leaves its deliveries to the other nodes. It still stores webhooks, slowly.", terminal.Span(n.RoundTrip)),
				Next:   "Fix its link, or take it out of the load balancer.",
			})
		}
	}
	// A node that is just starting has no rules yet.
	differs := func(n Node) bool {
		return n.RulesHash != "" && n.RulesHash != a.set.Hash && n.Name != a.store.DB().Node
	}
	if i := slices.IndexFunc(nodes, differs); i >= 0 {
		a.add(Concern{
			Kind: KindRulesDiffer, Name: nodes[i].Name, Title: "The nodes run different rules",
			Detail: fmt.Sprintf("What becomes of a webhook depends on whether %s or %s gets it.", a.store.DB().Node, nodes[i].Name),
			Next:   "Give every node the same rules file and variables.",
		})
	}
	return nodes, err
}
