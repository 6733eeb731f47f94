//go:build torture

package store

import (
	"cmp"

	"weir/store/disk/disktest"
)

func (s *Store) injectFaults() {
	faults := disktest.FromEnvironment()
	s.disk.Before, s.leastJournal = faults.Before, cmp.Or(faults.LeastJournal, s.leastJournal)
}
