package mqtt

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"weir/mqtt/topic"
)

// A refused request is made again after a pause that doubles between these.
const (
	minResubscribe = time.Second
	maxResubscribe = time.Minute
)

// requestsAtOnce keeps thousands of subscriptions quick on a slow link.
const requestsAtOnce = 32

// subscriptions makes a session hold the wanted filters and no others.
type subscriptions struct {
	inbox   *inbox
	health  *health
	changed chan struct{}

	mu     sync.Mutex
	wanted []topic.Subscription

	// Only one goroutine at a time reconciles, and it owns the rest.
	held     map[string]holding // every filter that the session may have
	endpoint *endpoint          // where that was learnt
	refused  []string
	retry    bool
}

// A holding is what is known of a filter in the session.
type holding struct {
	known          bool // this run has had its retained messages
	sure           bool // the broker has granted it, to this run
	asked, granted byte
}

// newSubscriptions is sure of nothing saved, as a crash may have come between
// a change at the broker and the saving of it.
func newSubscriptions(wanted []topic.Subscription, saved []string, in *inbox, h *health) *subscriptions {
	s := &subscriptions{inbox: in, health: h, changed: make(chan struct{}, 1), wanted: slices.Clone(wanted), held: map[string]holding{}}
	for _, filter := range saved {
		s.held[filter] = holding{}
	}
	return s
}

func (s *subscriptions) want(subs []topic.Subscription) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted = slices.Clone(subs)
	signal(s.changed)
}

// begin starts a connection, and reports whether subscriptions were lost before it.
func (s *subscriptions) begin(c *connection) (gap bool) {
	gap = !c.resumed && len(s.held) > 0
	if !c.resumed {
		clear(s.held)
	}
	// On MQTT 3.1.1, asking again makes the broker resend its retained messages.
	// On MQTT 5 it is free, and mends a session restored from an old save.
	if c.protocol == V5 || c.endpoint != s.endpoint {
		for filter, h := range s.held {
			s.held[filter] = holding{known: h.known}
		}
	}
	s.endpoint = c.endpoint
	return gap
}

// maintain follows changes and retries refusals until the connection ends.
func (s *subscriptions) maintain(c *connection) {
	for pause := minResubscribe; ; pause = min(2*pause, maxResubscribe) {
		var retry <-chan time.Time
		if s.retry {
			retry = time.After(pause)
		}
		select {
		case <-c.ctx.Done():
			return
		case <-s.changed:
			pause = minResubscribe / 2
			s.reconcile(c)
		case <-retry:
			if before := s.refused; s.request(c) && !slices.Equal(before, s.refused) {
				s.report()
			}
		}
	}
}

// reconcile reports whether the connection lasted.
func (s *subscriptions) reconcile(c *connection) bool {
	if !s.request(c) {
		return false
	}
	s.report()
	return true
}

func (s *subscriptions) report() {
	s.health.subscribed(s.refused)
	s.inbox.note(Event{Kind: Subscribed, Held: slices.Sorted(maps.Keys(s.held))})
}

// request subscribes before it unsubscribes, so that a topic which moves from
// one filter to another is never without one.
func (s *subscriptions) request(c *connection) bool {
	s.mu.Lock()
	wanted := s.wanted
	s.mu.Unlock()

	var missing []topic.Subscription
	unwanted := maps.Clone(s.held)
	for _, sub := range wanted {
		delete(unwanted, sub.Filter)
		if h := s.held[sub.Filter]; !h.sure || h.asked != sub.QoS {
			missing = append(missing, sub)
		}
	}
	stale := slices.Collect(maps.Keys(unwanted))
	c.twins.changing.Store(slices.ContainsFunc(missing, func(sub topic.Subscription) bool { return len(overlapping(stale, sub.Filter)) > 0 }))
	defer c.twins.changing.Store(false)

	s.refused, s.retry = nil, false
	for _, filter := range s.subscribe(c, missing) {
		for _, standIn := range overlapping(stale, filter) {
			delete(unwanted, standIn) // it is better than nothing
		}
	}
	s.unsubscribe(c, slices.Collect(maps.Keys(unwanted)))
	for _, sub := range wanted {
		if h := s.held[sub.Filter]; h.sure && h.granted < sub.QoS {
			s.refused = append(s.refused, fmt.Sprintf("the broker granted %s only at QoS 0, so messages may be lost; raise its maximum QoS, or set qos to 0", sub.Filter))
		}
	}
	return c.ctx.Err() == nil
}

// subscribe returns the filters that were not granted.
func (s *subscriptions) subscribe(c *connection, subs []topic.Subscription) (failed []string) {
	granted := make([]byte, len(subs))
	errs := askAll(c, len(subs), func(i int) (err error) {
		granted[i], err = c.subscribe(subs[i], s.held[subs[i].Filter].known)
		return err
	})
	for i, sub := range subs {
		if errs[i] == nil {
			s.held[sub.Filter] = holding{known: true, sure: true, asked: sub.QoS, granted: granted[i]}
			continue
		}
		if c.ctx.Err() != nil {
			s.held[sub.Filter] = holding{} // only the answer may have been lost
		}
		s.refused = append(s.refused, fmt.Sprintf("the broker refused the subscription to %s: %v", sub.Filter, errs[i]))
		failed, s.retry = append(failed, sub.Filter), true
	}
	return failed
}

func (s *subscriptions) unsubscribe(c *connection, filters []string) {
	for i, err := range askAll(c, len(filters), func(i int) error { return c.unsubscribe(filters[i]) }) {
		if err == nil {
			delete(s.held, filters[i])
		} else {
			s.held[filters[i]], s.retry = holding{}, true
		}
	}
}

// askAll makes n requests, several at a time, and returns the outcome of each.
func askAll(c *connection, n int, ask func(i int) error) []error {
	errs := make([]error, n)
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i := range n {
		group.Go(func() error {
			defer c.expectAnswer().Stop()
			if errs[i] = c.ctx.Err(); errs[i] == nil {
				errs[i] = ask(i)
				c.check(errs[i])
			}
			return nil
		})
	}
	_ = group.Wait()
	return errs
}

// overlapping returns those of filters that share a topic with filter.
func overlapping(filters []string, filter string) (found []string) {
	f, err := topic.ParseFilter(filter)
	if err != nil {
		return nil
	}
	for _, other := range filters {
		if g, err := topic.ParseFilter(other); err == nil && f.Overlaps(g) {
			found = append(found, other)
		}
	}
	return found
}
