package store

import (
	"errors"
	"fmt"
	"iter"
)

// Blobs reads the named values of the last checkpoint. One that was damaged is left out.
func (s *Store) Blobs() map[string][]byte {
	blobs, pieces := map[string][]byte{}, map[string][]byte{}
	for it := range s.savedItems() {
		if it.Kind != blobItem {
			break
		}
		name := string(it.Name)
		if pieces[name] = append(pieces[name], it.Data...); uint64(len(pieces[name])) == it.Number {
			blobs[name] = pieces[name]
		}
	}
	return blobs
}

// savedItems gives as much of the last checkpoint as can be read, and reports the rest.
func (s *Store) savedItems() iter.Seq[item] {
	return func(yield func(item) bool) {
		for it, err := range s.db.items() {
			if err != nil {
				s.report("part of %s is lost: %v", s.db.path, err)
			} else if !yield(it) {
				return
			}
		}
	}
}

// Recover gives the last checkpoint's chunks, then every input committed since, in order; each is borrowed. An
// error from either function is listed in Health.Damage, and the rest goes on. One that crashes the process in two
// recoveries is skipped in the third. Recover takes over the runtime's crash output while it runs.
func (s *Store) Recover(restore, replay func([]byte) error) {
	g := openGuard(s.path(guardName), s.found.generation)
	step := func(what string, apply func([]byte) error, data []byte) {
		if !g.enter() {
			s.report("%s was skipped, because it crashed recovery twice; please report this, with the log", what)
		} else if err := apply(data); err != nil {
			s.report("%s could not be used: %v", what, err)
		}
	}
	for it := range s.savedItems() {
		if it.Kind == stateItem {
			step("a part of the saved state", restore, it.Data)
		}
	}
	journal, done, _ := scanFile(s.path(journalName)) // Open has reported any error
	defer done()
	for e := range s.found.records(journal, inputEntry) {
		step("a record in the journal", replay, e.data)
	}
	g.close() // not deferred: a panic must find the guard in place
}

// Reread is Recover for a running Store, unsynced inputs included. It stops at the first error, and fails
// while the Store is not durable.
func (s *Store) Reread(restore, replay func([]byte) error) error {
	if s.journal != nil {
		s.check(s.journal.flush())
	}
	if s.journal == nil {
		return errors.New("the journal is not being written")
	}
	db := inspectDatabase(s.db.path)
	if db.damage != nil {
		return fmt.Errorf("%s is damaged: %w", db.path, db.damage)
	}
	for it, err := range db.items() {
		if err == nil && it.Kind == stateItem {
			err = restore(it.Data)
		}
		if err != nil {
			return err
		}
	}
	journal, done, err := scanFile(s.path(journalName))
	defer done()
	if err != nil {
		return err
	}
	found := surveyJournal(journal, db.generation)
	for e := range found.records(journal, inputEntry) {
		if err := replay(e.data); err != nil {
			return err
		}
	}
	return nil
}
