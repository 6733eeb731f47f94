package topic

import (
	"fmt"
	"slices"
	"strings"
)

// A Subscription is what a client asks of a broker.
type Subscription struct {
	Filter string // as from [Filter.String]
	QoS    byte   // 0 or 1
}

// Reduce returns subscriptions, sorted by filter, that cover every topic of
// subs and of which no two overlap, since a broker may deliver a message once
// for each subscription that it matches. Filters that overlap give way to the
// narrowest one that covers both, at the higher QoS: a/+/c and a/b/+ to a/+/+.
//
// A shared filter that overlaps one outside its group is an error: nothing
// would tell the two deliveries apart.
func Reduce(subs []Subscription) ([]Subscription, error) {
	type entry struct {
		Filter
		qos byte
	}
	var disjoint []entry
	for _, sub := range subs {
		f, err := ParseFilter(sub.Filter)
		if err != nil {
			return nil, err
		}
		next := entry{f, sub.QoS}
		for {
			i := slices.IndexFunc(disjoint, func(e entry) bool { return e.Overlaps(next.Filter) })
			if i < 0 {
				break
			}
			if disjoint[i].group != next.group {
				return nil, fmt.Errorf("topics %q and %q overlap, so a message could arrive twice; put both in the same $share group, or neither",
					disjoint[i].Filter, next.Filter)
			}
			next = entry{cover(disjoint[i].Filter, next.Filter), max(disjoint[i].qos, next.qos)}
			disjoint = slices.Delete(disjoint, i, i+1)
		}
		disjoint = append(disjoint, next)
	}
	reduced := make([]Subscription, len(disjoint))
	for i, e := range disjoint {
		reduced[i] = Subscription{e.String(), e.qos}
	}
	slices.SortFunc(reduced, func(a, b Subscription) int { return strings.Compare(a.Filter, b.Filter) })
	return reduced, nil
}

// cover returns the narrowest filter that matches all that f or g does.
func cover(f, g Filter) Filter {
	c := Filter{group: f.group}
	for a, b := f.levels, g.levels; len(a) > 0 || len(b) > 0; a, b = a[1:], b[1:] {
		switch {
		case matchesNoLevels(a) || matchesNoLevels(b):
			c.levels = append(c.levels, "#")
			return c
		case a[0] == b[0]:
			c.levels = append(c.levels, a[0])
		default:
			c.levels = append(c.levels, "+")
		}
	}
	return c
}
