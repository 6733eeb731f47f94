package store

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"weir/store/disk"
)

// blockName is the name of an outbox file. It says enough to open a long backlog without reading it, and to do so
// when the database is lost. One lane's names sort in the order of the queue.
type blockName struct {
	destination string
	lane        int
	last        uint64
	count       int64
	generation  uint64 // in which it was written
}

const blockPattern = "%x-%d-%016x-%d-%016x"

func (n blockName) String() string {
	return fmt.Sprintf(blockPattern, "@"+n.destination, n.lane, n.last, n.count, n.generation)
}

func parseBlockName(name string) (n blockName, ok bool) {
	if _, err := fmt.Sscanf(name, blockPattern, &n.destination, &n.lane, &n.last, &n.count, &n.generation); err != nil {
		return n, false
	}
	n.destination = n.destination[1:]
	return n, n.String() == name && (n.lane == routine || n.lane == urgent) && n.count > 0
}

// spill writes a full block to a file, without a sync, and frees its memory unless it is being read.
func (o *Outbox) spill(lane int, b *block, generation uint64) error {
	path := filepath.Join(o.folder, blockName{o.name, lane, b.last, b.count, generation}.String())
	if err := o.disk.WriteFile(path, b.data[b.head:]); err != nil {
		_ = o.disk.Remove(path) // or else the next checkpoint does
		return err
	}
	b.file = path
	if b.sent == b.head {
		if open := o.lanes[lane].open(); open.data == nil {
			open.data = b.data[:0]
		}
		b.data, b.head, b.sent = nil, 0, 0
	}
	return nil
}

// adopt puts a file that an earlier run wrote at the end of its lane.
func (o *Outbox) adopt(n blockName, size int64, synced bool) {
	l := &o.lanes[n.lane]
	b := &block{file: filepath.Join(o.folder, n.String()), last: n.last, synced: synced}
	l.blocks = slices.Insert(l.blocks, len(l.blocks)-1, b)
	l.account(b, n.count, size)
	l.last, o.last = n.last, max(o.last, n.last)
}

// load reads a block that is only in its file. Packets that are no longer there are counted as discarded.
func (o *Outbox) load(l *lane, b *block) {
	if b.data != nil || b.file == "" {
		return
	}
	stored, _ := os.ReadFile(b.file)
	b.data = make([]byte, 0, len(stored))
	var count int64
	packets(stored, func(p packet) {
		b.data = append(b.data, p...)
		count++
	})
	l.discarded += b.count - count
	o.damaged += b.count - count
	l.account(b, count-b.count, int64(len(b.data))-b.bytes)
}

// remove drops a block and its file. An open block gives way to an empty one.
func (o *Outbox) remove(l *lane, at int) {
	b := l.blocks[at]
	l.account(b, -b.count, -b.bytes)
	if b == l.open() {
		*b = block{}
		return
	}
	l.blocks = slices.Delete(l.blocks, at, at+1)
	if b.file != "" {
		_ = o.disk.Remove(b.file) // or else the next checkpoint does
	}
}

// save makes the whole outbox durable, for a checkpoint: full blocks in their files, which it adds to keep, and
// the rest in the database.
func (o *Outbox) save(w *databaseWriter, generation uint64, keep map[string]bool) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.recorded = o.delivered.Load()
	w.put(markItem, o.name, o.recorded, nil)
	var batch []byte
	for p := range o.retained.all() {
		if batch = append(batch, p...); len(batch) >= itemSize {
			w.put(retainedItem, o.name, 0, batch)
			batch = batch[:0]
		}
	}
	w.put(retainedItem, o.name, 0, batch)
	for i := range o.lanes {
		l := &o.lanes[i]
		for _, b := range l.blocks[:len(l.blocks)-1] {
			if b.file == "" {
				if err := o.spill(i, b, generation); err != nil {
					return err
				}
			}
			// A file that has vanished is counted when its turn comes.
			if !b.synced && disk.Exists(b.file) {
				if err := o.disk.SyncFile(b.file); err != nil {
					return err
				}
			}
			b.synced, keep[b.file] = true, true
		}
		if b := l.open(); b.count > 0 {
			w.put(queueItem, o.name, 0, b.data[b.head:])
		}
	}
	return nil
}
