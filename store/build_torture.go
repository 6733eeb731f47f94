//go:build torture

package store

import (
	"weir/store/disk"
	"weir/store/disk/disktest"
)

// leastJournal is small, so that many kills land in checkpoints.
const leastJournal = 16 << 10

func chooseDisk(disk.Disk) disk.Disk { return disk.Disk{Before: disktest.FromEnvironment().Before} }
