package expr

import (
	"errors"
	"strings"
	"unicode/utf8"
)

// A like is a T-SQL pattern, cut at each %. Every segment takes a fixed number of characters, so the
// earliest place for each is always the best, and matching never goes back.
type like []segment

type segment []atom

// An atom is literal text or, with none, one character from a set. _ is the negated empty set.
type atom struct {
	literal string
	ranges  [][2]rune
	negated bool
}

func compileLike(pattern, escape string) (like, error) {
	l := like{nil}
	for pattern != "" {
		last := &l[len(l)-1]
		escaped := escape != "" && strings.HasPrefix(pattern, escape)
		if escaped {
			pattern = pattern[len(escape):]
			if pattern == "" {
				return nil, errors.New("the pattern ends with its escape character")
			}
		}
		char, rest := split(pattern, 1)
		switch {
		case char == "%" && !escaped:
			if len(l) == 1 || len(*last) > 0 {
				l = append(l, nil)
			}
		case char == "_" && !escaped:
			*last = append(*last, atom{negated: true})
		case char == "[" && !escaped:
			set, after, closed := strings.Cut(rest, "]")
			if !closed {
				return nil, errors.New("the pattern has a [ with no ]")
			}
			*last, rest = append(*last, compileSet(set)), after
		case len(*last) > 0 && (*last)[len(*last)-1].literal != "":
			(*last)[len(*last)-1].literal += char
		default:
			*last = append(*last, atom{literal: char})
		}
		pattern = rest
	}
	return l, nil
}

func compileSet(set string) (a atom) {
	set, a.negated = strings.CutPrefix(set, "^")
	for chars := []rune(set); len(chars) > 0; chars = chars[1:] {
		low := chars[0]
		if len(chars) > 2 && chars[1] == '-' {
			chars = chars[2:]
		}
		a.ranges = append(a.ranges, [2]rune{low, chars[0]})
	}
	return a
}

// find gives the offset of what follows a leading %, 0 if there is no such %, and -1 if s does not match.
func (l like) find(s string) int {
	rest, ok := l[0].cut(s)
	if !ok || len(l) == 1 && rest != "" {
		return -1
	}
	found := 0
	for i, seg := range l[1:] {
		var from string
		if i+2 < len(l) {
			from, rest, ok = seg.search(rest)
		} else {
			from, ok = seg.suffix(rest)
		}
		if !ok {
			return -1
		}
		if i == 0 && len(l[0]) == 0 && len(seg) > 0 {
			found = len(s) - len(from)
		}
	}
	return found
}

// cut takes the segment from the front of s.
func (seg segment) cut(s string) (rest string, ok bool) {
	for i := range seg {
		a := &seg[i]
		if a.literal != "" {
			s, ok = strings.CutPrefix(s, a.literal)
		} else {
			r, size := utf8.DecodeRuneInString(s)
			s, ok = s[size:], size > 0 && a.holds(r)
		}
		if !ok {
			return "", false
		}
	}
	return s, true
}

func (a *atom) holds(r rune) bool {
	for _, span := range a.ranges {
		if span[0] <= r && r <= span[1] {
			return !a.negated
		}
	}
	return a.negated
}

// search gives s from the start of the segment's first match, and from its end.
func (seg segment) search(s string) (from, rest string, ok bool) {
	for s != "" {
		skip := strings.Index(s, seg[0].literal)
		if skip < 0 {
			break
		}
		if rest, ok := seg.cut(s[skip:]); ok {
			return s[skip:], rest, true
		}
		_, s = split(s[skip:], 1)
	}
	return "", "", false
}

// suffix gives the end of s, if the segment matches there.
func (seg segment) suffix(s string) (from string, ok bool) {
	start := len(s)
	for i := len(seg) - 1; i >= 0 && start >= 0; i-- {
		size := len(seg[i].literal)
		if size == 0 {
			_, size = utf8.DecodeLastRuneInString(s[:start])
		}
		start -= size
	}
	from = s[max(start, 0):]
	rest, ok := seg.cut(from)
	return from, ok && rest == ""
}
