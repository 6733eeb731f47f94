package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"iter"
	"maps"
	"runtime"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"go.etcd.io/bbolt"

	"weir/store/disk"
)

// The database is a numbered sequence of items, each a frame of CBOR whose tag is the generation. They are grouped
// in parts, a bucket each, because bbolt holds a transaction in memory and mapped pages stay resident until it is
// closed: one part is written per transaction and read per opening. After bbolt's last page comes a label with the
// CRC of all that is before it.
type item struct {
	_     struct{} `cbor:",toarray"`
	Index uint64
	Kind  itemKind
	Name  cbor.ByteString // of a blob or a destination
	// Number is the whole size of a blob, or the Seq up to which a destination is delivered.
	Number uint64
	Data   []byte
}

type itemKind uint8

// Items are in this order, except that those of one destination are together.
const (
	blobItem     itemKind = iota + 1 // a piece of a blob
	markItem                         // a Number
	retainedItem                     // packets
	queueItem                        // packets that are in no outbox file
	stateItem                        // a chunk
)

const (
	itemSize = 64 << 10
	partSize = 256 << 10
)

func key(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

// databaseWriter makes a new database. After an error it does nothing, and finish gives that error.
type databaseWriter struct {
	disk       disk.Disk
	path       string
	generation uint64
	db         *bbolt.DB
	err        error

	part         []frame
	frames       bytes.Buffer // which part points into
	parts, items uint64       // written so far
	written      int64
}

func createDatabase(d disk.Disk, path string, generation uint64) *databaseWriter {
	w := &databaseWriter{disk: d, path: path, generation: generation}
	options := &bbolt.Options{NoSync: true, NoGrowSync: true, PageSize: pageSize}
	if runtime.GOOS != "windows" { // where the file would be made this large
		options.InitialMmapSize = 64 << 20 // each time that the map grows, bbolt copies all that it holds
	}
	if w.err = d.WriteFile(path, nil); w.err == nil {
		w.db, w.err = bbolt.Open(path, 0o600, options)
	}
	return w
}

func (w *databaseWriter) put(kind itemKind, name string, number uint64, data []byte) {
	if w.err != nil {
		return
	}
	start, index := w.frames.Len(), w.items+uint64(len(w.part))
	w.frames.Write(beginFrame(nil))
	w.err = cbor.MarshalToBuffer(item{Index: index, Kind: kind, Name: cbor.ByteString(name), Number: number, Data: data}, &w.frames)
	w.part = append(w.part, frame(w.frames.Bytes()[start:]).seal(w.generation))
	if w.frames.Len() >= partSize {
		w.flush()
	}
}

func (w *databaseWriter) fail(err error) { w.err = cmp.Or(w.err, err) }

func (w *databaseWriter) flush() {
	if w.err != nil {
		return
	}
	w.err = w.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucket(key(w.parts))
		if err != nil {
			return err
		}
		bucket.FillPercent = 1
		for _, f := range w.part {
			if err := bucket.Put(key(w.items), f); err != nil {
				return err
			}
			w.items++
		}
		return nil
	})
	w.written += int64(w.frames.Len())
	w.parts, w.part = w.parts+1, nil
	w.frames.Reset()
}

// finish labels the file and syncs it.
func (w *databaseWriter) finish() error {
	if w.flush(); w.db != nil {
		w.fail(w.db.Close())
	}
	if w.err != nil {
		return w.err
	}
	s, done, err := scanFile(w.path)
	defer done()
	if err != nil {
		return err
	}
	sum, err := checksum(s.file, s.size)
	if err != nil {
		return err
	}
	f, err := w.disk.Open(w.path)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := f.Write(newLabel(w.generation, Format, sum), s.size); err != nil {
		return err
	}
	w.written = s.size + labelSize
	return f.Sync()
}

func checksum(file io.ReaderAt, size int64) (uint32, error) {
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(file, 0, size))
	return sum.Sum32(), err
}

// database is a checkpoint that can be read.
type database struct {
	path       string
	size       int64
	format     uint32 // zero if the label is gone
	generation uint64 // zero if nothing is left
	// damage says why it is not whole. It is then never given to bbolt, which can crash or loop on a bad page.
	damage error
	// salvage has the offset of each item that survives the damage.
	salvage []int64
}

func inspectDatabase(path string) database {
	s, done, err := scanFile(path)
	defer done()
	db := database{path: path, size: s.size, damage: err}
	if err != nil {
		return db
	}
	var want uint32
	if db.generation, db.format, want = s.label(s.size - labelSize); db.format == 0 {
		db.damage = errors.New("its end is missing")
	} else if sum, err := checksum(s.file, s.size-labelSize); err != nil {
		db.damage = err
	} else if sum != want {
		db.damage = errors.New("its checksum is wrong")
	} else if _, db.damage = db.part(0); db.damage == nil { // bbolt refuses a file of another byte order
		return db
	}
	places := map[uint64]int64{}
	for at, f := range s.frames(0) {
		// The packets inside a damaged item are frames too, but they are not CBOR of this shape.
		if it, ok := decodeItem(f); ok && (db.generation == 0 || db.generation == f.tag()) {
			db.generation, places[it.Index] = f.tag(), at
		}
	}
	for _, index := range slices.Sorted(maps.Keys(places)) {
		db.salvage = append(db.salvage, places[index])
	}
	return db
}

func decodeItem(f frame) (it item, ok bool) {
	ok = f.intact() && cbor.Unmarshal(f.body(), &it) == nil
	return it, ok
}

// items gives the items in order, and ends with an error if the file can no longer be read.
func (db *database) items() iter.Seq2[item, error] {
	return func(yield func(item, error) bool) {
		read := db.part
		if db.damage != nil {
			read = db.salvaged
		}
		for n := 0; ; n++ {
			items, err := read(n)
			for _, it := range items {
				if !yield(it, nil) {
					return
				}
			}
			if err != nil {
				yield(item{}, err)
			}
			if err != nil || len(items) == 0 {
				return
			}
		}
	}
}

func (db *database) part(n int) (items []item, err error) {
	bolt, err := bbolt.Open(db.path, 0o600, &bbolt.Options{ReadOnly: true})
	if err != nil {
		return nil, err
	}
	defer bolt.Close()
	err = bolt.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket(key(uint64(n)))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(_, value []byte) error {
			it, ok := decodeItem(value)
			if !ok {
				return errChanged
			}
			items = append(items, it)
			return nil
		})
	})
	return items, err
}

func (db *database) salvaged(n int) ([]item, error) {
	if n == len(db.salvage) {
		return nil, nil
	}
	s, done, err := scanFile(db.path)
	defer done()
	it, ok := decodeItem(s.frameAt(db.salvage[n]))
	if !ok {
		return nil, cmp.Or(err, errChanged)
	}
	return []item{it}, nil
}

var errChanged = errors.New("it changed while it was being read")
