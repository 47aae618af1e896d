// Command bench times the built relay from the outside, on each database. It
// plays the providers and the services, on loopback. See docs/performance.md.
package main

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	binary      = flag.String("relay", "bin/relay", "the binary to time")
	only        = flag.String("only", "", "regular expression for the scenarios or groups to run: targets, kinds, features, core, cluster (default all)")
	databases   = flag.String("db", "sqlite,postgres", "databases to run on; PostgreSQL is the server in RELAY_TEST_POSTGRES")
	runs        = flag.Int("runs", 3, "how many runs a median is taken of")
	scale       = flag.Float64("scale", 1, "factor on every count of events")
	other       = flag.String("url", "", "compare with another relay instead, which takes GitHub's webhooks at this loopback URL and sends them to -sink")
	baseline    = flag.String("against", "", "another binary of this relay, such as an earlier release, for the scenarios against-*, which are then the default")
	sinkAddress = flag.String("sink", "127.0.0.1:0", "loopback address of the services")
	payloads    = flag.String("payloads", "../shared/payloads/github", "folder of real payloads")
)

type scenario struct {
	name string
	run  func(*bench)
}

// groups can be named in -only, as their scenarios can.
var groups = []struct {
	name      string
	scenarios []scenario
}{
	{"targets", []scenario{
		{"relay", plainRelay}, {"against-latency", latencyAgainst}, {"transform", transforms}, {"claims", manyClaims},
		{"retries", riverRetries}, {"jetstream", once(againstJetStream)},
	}},
	{"kinds", []scenario{
		{"kafka", once(toKafka)}, {"nats", once(toNATS)}, {"amqp", once(toRabbitMQ)}, {"sqs", once(toSQS)}, {"river", once(toRiver)},
		{"pull", pullToService}, {"pull-latency", pullLatency}, {"pull-others", once(pullByOthers)}, {"http-options", once(httpOptions)},
	}},
	{"features", []scenario{
		{"jwt", once(webTokens)}, {"xml", once(xmlBodies)}, {"recover", missedEvents}, {"search", textSearch}, {"folder", once(rulesFolder)},
		{"encryption", encryption}, {"role-keys", roleKeys}, {"audit", auditTrail},
	}},
	{"core", []scenario{
		{"against-relay", throughputAgainst}, {"latency", latency}, {"sizes", bodySizes}, {"schemes", schemes}, {"keys", fetchedKeys},
		{"rules", manyRules}, {"retention", retention}, {"batch", batches}, {"fanout", fanOut}, {"order", ordering}, {"slow", slowService},
		{"dead", deadDestination}, {"idle", idle}, {"retry", retryPrecision}, {"crash", crashRecovery},
		{"drain", drainBacklog}, {"replay", bulkReplay}, {"history", largeHistory}, {"pages", pages}, {"offline", once(offlineCommands)},
		{"storm", retryStorm}, {"large-fanout", largeFanOut}, {"recovery", recoveryTogether}, {"restart", restartGap},
	}},
	{"cluster", []scenario{
		{"nodes", twoNodes}, {"link-1ms", answersAcross(time.Millisecond)}, {"link-5ms", answersAcross(5 * time.Millisecond)},
		{"link-slow-node", slowNode}, {"link-top-speed", topSpeed}, {"link-hot-key", hotKey},
	}},
}

// once keeps a scenario whose figures do not depend on the database to the first.
func once(run func(*bench)) func(*bench) {
	return func(b *bench) {
		if b.database == usableDatabases()[0] {
			run(b)
		}
	}
}

func usableDatabases() []string {
	return slices.DeleteFunc(strings.Split(*databases, ","), func(name string) bool { return name == "postgres" && os.Getenv(postgresVariable) == "" })
}

// bench is one scenario on one database.
type bench struct {
	scenario, database string
	sink               *sink
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	sink := startSink()
	if *other != "" {
		scenario{"other", otherRelay}.runOnEach(sink)
		return
	}
	if *baseline != "" {
		*only = cmp.Or(*only, "against-.*")
	}
	wanted, found := must(regexp.Compile("^("+cmp.Or(*only, ".*")+")$")), false
	for _, group := range groups {
		for _, s := range group.scenarios {
			if wanted.MatchString(s.name) || wanted.MatchString(group.name) {
				s.runOnEach(sink)
				found = true
			}
		}
	}
	expect(found, "no scenario or group is named %s", *only)
}

func (s scenario) runOnEach(sink *sink) {
	began, all := time.Now(), &bench{scenario: s.name}
	defer func() {
		switch cause := recover().(type) {
		case nil:
			all.report("took", "%s", time.Since(began).Round(time.Second))
		case notRun:
			all.report("not run", "%s", cause)
		default:
			stopAll()
			panic(cause)
		}
	}()
	for _, database := range usableDatabases() {
		s.run(&bench{s.name, database, sink})
	}
}

func (b *bench) report(what, format string, args ...any) {
	fmt.Printf("%-15s %-9s %-48s %s\n", b.scenario, b.database, what, fmt.Sprintf(format, args...))
}

// medians runs measure several times, and returns the median of each of its figures.
func medians(measure func() []float64) []float64 {
	var figures [][]float64
	for range *runs {
		for i, value := range measure() {
			if i == len(figures) {
				figures = append(figures, nil)
			}
			figures[i] = append(figures[i], value)
		}
	}
	result := make([]float64, len(figures))
	for i, values := range figures {
		result[i] = quantile(values, .5)
	}
	return result
}

func quantile(values []float64, q float64) float64 {
	slices.Sort(values)
	return values[int(q*float64(len(values)-1))]
}

func scaled(count int) int { return max(1, int(float64(count)**scale)) }

// check ends the program on an error, since a figure would mean nothing after one.
func check(err error) {
	if err != nil {
		stopAll()
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
