package topic

import "strings"

// A Trie finds the filters that match a topic, in a time that depends on the
// topic and not on how many filters there are. The zero value is empty.
type Trie[T any] struct {
	literal map[string]*Trie[T]
	plus    *Trie[T]
	here    []T // filters that end at this level
	below   []T // filters that go on with #
}

// Add files v under f.
func (t *Trie[T]) Add(f Filter, v T) {
	for _, level := range f.levels {
		if level == "#" {
			t.below = append(t.below, v)
			return
		}
		t = t.child(level)
	}
	t.here = append(t.here, v)
}

func (t *Trie[T]) child(level string) *Trie[T] {
	if level == "+" {
		if t.plus == nil {
			t.plus = new(Trie[T])
		}
		return t.plus
	}
	if t.literal == nil {
		t.literal = map[string]*Trie[T]{}
	}
	if t.literal[level] == nil {
		t.literal[level] = new(Trie[T])
	}
	return t.literal[level]
}

// Match appends to dst the value of each filter that matches topic, once per
// Add, in an order that depends only on the Adds. It allocates only to grow dst.
func (t *Trie[T]) Match(dst []T, topic string) []T {
	return t.match(dst, topic, true, !system(topic))
}

func (t *Trie[T]) match(dst []T, rest string, more, wildcards bool) []T {
	if wildcards {
		dst = append(dst, t.below...)
	}
	if !more {
		return append(dst, t.here...)
	}
	level, rest, more := strings.Cut(rest, "/")
	if next := t.literal[level]; next != nil {
		dst = next.match(dst, rest, more, true)
	}
	if t.plus != nil && wildcards {
		dst = t.plus.match(dst, rest, more, true)
	}
	return dst
}
