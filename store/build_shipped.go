//go:build !torture

package store

import "weir/store/disk"

// leastJournal is how much is journalled between checkpoints, however small they are.
const leastJournal = 2 << 20

func chooseDisk(d disk.Disk) disk.Disk { return d }
