package plan

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"

	"weir/engine/value"
)

// Print is the fingerprint of an expression or a node, with all that feeds it. Checkpoints name state by it,
// so how it is computed is part of the state format.
type Print struct {
	// Exact is equal for things that compute the same.
	Exact uint64
	// Loose leaves out variables and the constants of comparisons. A reload keeps state whose Loose is equal.
	Loose uint64
}

// PrintOf combines a label with the prints of some parts.
func PrintOf(label string, parts ...Print) Print {
	seed := xxhash.Sum64String(label)
	p := Print{seed, seed}
	for _, part := range parts {
		p = Print{mix(p.Exact, part.Exact), mix(p.Loose, part.Loose)}
	}
	return p
}

func mix(a, b uint64) uint64 {
	var pair [16]byte
	binary.LittleEndian.PutUint64(pair[:], a)
	binary.LittleEndian.PutUint64(pair[8:], b)
	return xxhash.Sum64(pair[:])
}

func number[T ~int | ~int64](n T) Print { return Print{uint64(n), uint64(n)} }

func flag(set bool) Print { return number(value.Bit(set).Int()) }

// incidental makes a print count for Exact alone.
func incidental(p Print) Print { return Print{Exact: p.Exact} }

// PrintAll combines expressions, any of which may be nil.
func PrintAll(list ...*Expr) Print {
	parts := make([]Print, len(list))
	for i, e := range list {
		if e != nil {
			parts[i] = e.Print
		}
	}
	return PrintOf("", parts...)
}
