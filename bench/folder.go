package main

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const rulesPerFile = 20

// newFolderSite has a folder "rules" with count rules, in a file for each team, which also has a destination.
// One rule matches the loads. All others are on its source, and are told apart by their events.
func (b *bench) newFolderSite(count int) *site {
	s := b.newSite("")
	check(os.Mkdir(filepath.Join(s.dir, "rules"), 0o700))
	s.writeRules("main", b.rules(setup{}))
	for first := 1; first < count; first += rulesPerFile {
		team := fmt.Sprint("team", first)
		rules := strings.NewReplacer("r#", team+"-#", "type#", team+"type#", "to: sink", "to: "+team).Replace(typedRule)
		s.writeRules(team, fmt.Sprintf("destinations:\n  %s: {url: %q}\nrules:\n%s", team, b.sink.url, repeat(min(rulesPerFile, count-first), "%s", rules)))
	}
	return s
}

func (s *site) writeRules(name, text string) {
	check(os.WriteFile(filepath.Join(s.dir, "rules", name+".yaml"), []byte(text), 0o600))
}

func rulesFolder(b *bench) {
	small := scaled(500)
	onFolder := func(count int, measure func(*site) cost) cost {
		s := b.newFolderSite(count)
		defer s.remove()
		return measure(s)
	}
	serving := func(measure func(*relay) cost) func(count int) cost {
		return func(count int) cost {
			return onFolder(count, func(s *site) cost {
				r := s.start("--rules", "rules")
				defer r.stop(syscall.SIGTERM)
				return measure(r)
			})
		}
	}
	b.growth("relay check", small, "rules", func(count int) cost {
		return onFolder(count, func(s *site) cost { return s.costOfCommand("check", "rules") })
	})
	b.growth("from start to ready", small, "rules", serving(func(r *relay) cost {
		return cost{seconds: r.startup.Seconds(), memory: r.memory("VmHWM")}
	}))
	b.growth("from SIGHUP until a new source is served", small, "rules", serving(func(r *relay) cost { return r.costOf(r.addSource) }))

	l := load{count: scaled(10_000)}
	relaying := serving(func(r *relay) cost { return r.costOf(func() { b.sink.relayAll(l.to(r.hook)) }) })
	m := medians(func() []float64 {
		plain, large := relaying(1), relaying(10*small)
		return append([]float64{float64(l.count) / large.seconds, 100 * plain.seconds / large.seconds}, growthFigures(relaying(small), large)...)
	})
	b.reportGrowth("relaying "+events(l.count), small, "rules", m[2:])
	b.report("relaying "+events(l.count), "%.0f/s through the larger folder, %.0f%% of plain", m[0], m[1])
}

func (r *relay) addSource() {
	r.writeRules("added", "sources:\n  added: {verify: none, id: none}\n")
	check(r.cmd.Process.Signal(syscall.SIGHUP))
	from := sender{url: must(url.Parse(r.origin + "/hooks/added"))}
	defer from.close()
	for began := time.Now(); must(from.post("", []byte("{}"))) == http.StatusNotFound; time.Sleep(2 * time.Millisecond) {
		expect(time.Since(began) < patience, "the relay did not load the new source")
	}
}

// costOfCommand watches the command's memory as it runs. The peak that Linux reports at the exit would include this program's.
func (s *site) costOfCommand(args ...string) (c cost) {
	var said bytes.Buffer
	command, ended := s.command(args...), make(chan error)
	command.Stdout, command.Stderr = &said, &said
	began := time.Now()
	check(command.Start())
	go func() { ended <- command.Wait() }()
	for ticks := time.Tick(2 * time.Millisecond); ; {
		select {
		case <-ticks:
			c.memory = max(c.memory, process{command}.memory("VmHWM"))
		case err := <-ended:
			c.seconds = time.Since(began).Seconds()
			expect(err == nil, "%s: %s", command, &said)
			return c
		}
	}
}
