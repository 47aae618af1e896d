package rules

import (
	"cmp"
	"context"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// PollInterval is how often a server should have [Live.Watch] read the files.
const PollInterval = 500 * time.Millisecond

const (
	// A change counts once this many polls after the first have seen it.
	settlingPolls = 1
	// The loss of a file takes longer, since a deploy may delete the old files well before it has written all the new ones.
	settlingPollsAfterLoss = 4
	// filesPerInterval keeps the cost of watching a large folder low: the wait between idle polls grows by one interval for that many files.
	filesPerInterval = 500
)

// Live holds the rules in force, and replaces them when their files change.
// It is safe for concurrent use.
type Live struct {
	path  string
	opts  Options
	state atomic.Pointer[State]

	mu          sync.Mutex // one reload at a time, with its subscribers
	subscribers []func(State)
	// loaded has the files as the last load saw them, and polled as the last poll did.
	loaded, polled inputs
	// unchanged counts the polls in a row that have found polled again.
	unchanged int
}

// State is the outcome of the latest load.
type State struct {
	// Set is in force. After a failure it is the one from before.
	Set *Set
	// LoadedAt is when Set was loaded.
	LoadedAt time.Time
	// Err says why the files are not in force, and is nil if they are. It holds no secret.
	Err error
	// FailingSince is when the first load failed after the last that worked.
	FailingSince time.Time
}

// NewLive loads the rules at path, as [Load] does.
func NewLive(path string, opts Options) (*Live, error) {
	loaded := inputs{}
	set, err := read(path, loaded).load(opts, loaded)
	if err != nil {
		return nil, err
	}
	live := &Live{path: path, opts: opts, loaded: loaded}
	live.state.Store(&State{Set: set, LoadedAt: time.Now()})
	return live, nil
}

// Current returns the rules in force. Take them once for each request or attempt.
func (l *Live) Current() *Set { return l.state.Load().Set }

// State returns the outcome of the latest load.
func (l *Live) State() State { return *l.state.Load() }

// Subscribe has notify called after each later reload that works, once the new
// rules are current, and once for each new way in which a reload fails.
// Calls come one at a time and in order. They must not reload or subscribe.
func (l *Live) Subscribe(notify func(State)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.subscribers = append(l.subscribers, notify)
}

// Reload loads the files now, changed or not. After an error the old rules stay in force.
func (l *Live) Reload() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	files := inputs{}
	return l.reload(read(l.path, files), files)
}

// Watch reloads on each of the requests, which may be nil, when a file of rules comes or goes, and when
// the content of one, or of a file that it names, has changed. It returns when ctx ends.
//
// It compares content, read by path at each interval, so renames, symlink swaps
// and restored times make no difference.
func (l *Live) Watch(ctx context.Context, interval time.Duration, requests <-chan os.Signal) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-requests:
			_ = l.Reload() // the subscribers hear of an error
		case <-ticker.C:
			ticker.Reset(interval * time.Duration(l.poll()))
		}
	}
}

// poll acts only on content that several polls in a row have seen: the first half of a file that is being written,
// or of a folder, may well be valid, and lack its last rules. It returns how many intervals to wait for the next.
func (l *Live) poll() (intervals int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := make(inputs, len(l.loaded))
	for path, before := range l.loaded {
		now[path] = before.reread(path)
	}
	found := read(l.path, now)
	if l.unchanged++; !now.equal(l.polled) {
		l.unchanged = 0
	}
	l.polled = now
	if now.equal(l.loaded) {
		return 1 + len(now)/filesPerInterval
	}
	needed := settlingPolls
	if found.isFolder && slices.ContainsFunc(l.Current().Files, func(path string) bool { return !now[path].used || now[path].err != nil }) {
		needed = settlingPollsAfterLoss
	}
	if l.unchanged >= needed {
		_ = l.reload(found, now) // the subscribers hear of an error
	}
	return 1
}

// reload prefers what files holds to the disk, where the next write may have begun.
func (l *Live) reload(found reading, files inputs) error {
	set, err := found.load(l.opts, files)
	l.loaded, l.polled = files.used(), nil
	state := State{Set: set, LoadedAt: time.Now()}
	if err != nil {
		if state = l.State(); sameError(state.Err, err) {
			return err
		}
		state.Err, state.FailingSince = err, cmp.Or(state.FailingSince, time.Now())
	}
	l.state.Store(&state)
	for _, notify := range l.subscribers {
		notify(state)
	}
	return err
}
