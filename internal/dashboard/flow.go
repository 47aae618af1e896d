package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"relay/internal/health"
	"relay/internal/history"
	"relay/internal/rules"
)

// maxFlowNodes is the most that a column of the flow holds.
const maxFlowNodes = 24

// A flow is sources, rules and destinations in three columns, with the wires between them.
type flow struct {
	Sources, Rules, Destinations []node
	Inbound, Outbound            []wire
	// LeftOut counts the quieter rules that are not drawn.
	LeftOut int64
}

type node struct {
	Name, URL, Detail string
	Count             int64
	// Shared says that there is no count, since sources outside the reader's limit use it too.
	Shared bool
	// State is a destination's, and Route a rule's ends in words, for screens too narrow for wires.
	State, Route string
}

// A wire is an SVG path across a box 100 units square.
type wire struct{ Path, Tone string }

func drawFlow(set *rules.Set, status health.Status, traffic history.Traffic) flow {
	drawn := slices.Clone(set.Rules)
	if len(drawn) > maxFlowNodes {
		slices.SortStableFunc(drawn, func(a, b *rules.Rule) int {
			return cmp.Compare(countsOf(traffic.Rules, b.Name).Matched, countsOf(traffic.Rules, a.Name).Matched)
		})
		drawn = drawn[:maxFlowNodes]
	}
	// Each column follows the order of the one beside it, so that few wires cross.
	var sources, destinations []string
	for _, rule := range drawn {
		sources = include(sources, rule.Sources...)
	}
	slices.SortStableFunc(drawn, func(a, b *rules.Rule) int {
		return slices.Index(sources, a.Sources[0]) - slices.Index(sources, b.Sources[0])
	})
	f := flow{LeftOut: int64(len(set.Rules) - len(drawn))}
	for _, rule := range drawn {
		destinations = include(destinations, rule.To...)
		f.Rules = append(f.Rules, node{
			Name: rule.Name, URL: link("/deliveries", "rule", rule.Name), Count: countsOf(traffic.Rules, rule.Name).Matched,
			Shared: slices.Contains(traffic.SharedRules, rule.Name),
			Detail: takenBy(rule),
			Route:  strings.Join(rule.Sources, ", ") + " → " + strings.Join(rule.To, ", "),
		})
	}
	slices.SortStableFunc(destinations, func(a, b string) int { return cmp.Compare(centreOf(drawn, a), centreOf(drawn, b)) })
	for _, source := range status.Sources {
		sources = include(sources, source.Name)
	}
	states := map[string]health.Destination{}
	for _, destination := range status.Destinations {
		destinations, states[destination.Name] = include(destinations, destination.Name), destination
	}
	for _, name := range sources {
		f.Sources = append(f.Sources, sourceNode(name, countsOf(traffic.Sources, name)))
	}
	for _, name := range destinations {
		f.Destinations = append(f.Destinations, destinationNode(name, states[name], countsOf(traffic.Destinations, name)))
	}

	for i, rule := range drawn {
		tone, at := "idle", middle(i, len(drawn))
		if f.Rules[i].Count > 0 {
			tone = "ok"
		}
		for j, source := range sources {
			if slices.Contains(rule.Sources, source) {
				f.Inbound = append(f.Inbound, connect(middle(j, len(sources)), at, tone))
			}
		}
		for j, destination := range f.Destinations {
			if slices.Contains(rule.To, destination.Name) {
				f.Outbound = append(f.Outbound, connect(at, middle(j, len(destinations)), tone+" "+destination.State))
			}
		}
	}
	return f
}

// takenBy says which events a rule takes.
func takenBy(rule *rules.Rule) string {
	if rule.When != nil {
		return cmp.Or(strings.Join(rule.Events, ", "), "any type") + ", on a condition"
	}
	return cmp.Or(strings.Join(rule.Events, ", "), "every event")
}

// centreOf returns the mean place of the rules that lead to a destination.
func centreOf(drawn []*rules.Rule, destination string) float64 {
	var sum, n float64
	for i, rule := range drawn {
		if slices.Contains(rule.To, destination) {
			sum, n = sum+float64(i), n+1
		}
	}
	return sum / n
}

func countsOf(named map[string]*history.Counts, name string) *history.Counts {
	return cmp.Or(named[name], &history.Counts{})
}

// include adds the names that a column lacks, while it has room.
func include(column []string, names ...string) []string {
	for _, name := range names {
		if len(column) < maxFlowNodes && !slices.Contains(column, name) {
			column = append(column, name)
		}
	}
	return column
}

func sourceNode(name string, counts *history.Counts) node {
	n := node{Name: name, URL: sourcePath(name), Count: counts.Accepted, Detail: count(counts.Duplicate, "duplicate")}
	if name == rules.AlertSource {
		n.Detail = "the relay's own alerts"
	} else if counts.Rejected > 0 {
		n.Detail += " · " + humanize.Comma(counts.Rejected) + " rejected"
	}
	return n
}

func destinationNode(name string, to health.Destination, counts *history.Counts) node {
	var details []string
	if to.Pending > 0 {
		details = append(details, humanize.Comma(to.Pending)+" waiting")
	}
	if to.Failed > 0 {
		details = append(details, humanize.Comma(to.Failed)+" failed")
	}
	if len(counts.Latency) > 0 {
		details = append(details, "median "+under(counts.Latency, 0.5))
	}
	return node{
		Name: name, URL: destinationPath(name), Count: counts.Delivered, State: string(to.State), Shared: to.Shared,
		Detail: cmp.Or(strings.Join(details, " · "), "nothing waiting"),
	}
}

// middle is where the stylesheet's space-around puts the centre of a column's ith node, in percent.
func middle(i, of int) float64 { return (float64(i) + 0.5) / float64(of) * 100 }

func connect(from, to float64, tone string) wire {
	return wire{fmt.Sprintf("M0 %.2fC50 %.2[1]f 50 %.2f 100 %.2[2]f", from, to), tone}
}
