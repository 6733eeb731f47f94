//go:build unix

package disktest

import (
	"encoding/json"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"weir/store/disk"
)

const variable = "WEIR_DISK_FAULTS"

// Faults is how the disk of a binary built with the torture tag misbehaves.
type Faults struct {
	// Undo, if set, is the Folder of a Recorder.
	Undo string
	// SyncDelay is added to each sync.
	SyncDelay time.Duration
	// LeastJournal, if set, makes checkpoints come after fewer bytes than usual.
	LeastJournal int64
	// KillAt makes the process kill itself before its nth change to the disk.
	KillAt int64

	changes  atomic.Int64
	recorder Recorder
}

// Environment gives the setting that passes f to another process.
func (f *Faults) Environment() string {
	text, _ := json.Marshal(f)
	return variable + "=" + string(text)
}

// FromEnvironment gives the Faults that this process was started with.
func FromEnvironment() *Faults {
	f := new(Faults)
	_ = json.Unmarshal([]byte(os.Getenv(variable)), f)
	f.recorder.Folder = f.Undo
	return f
}

// Before is for disk.Disk.Before.
func (f *Faults) Before(op disk.Op) error {
	if f.changes.Add(1) == f.KillAt {
		_ = syscall.Kill(os.Getpid(), syscall.SIGKILL)
		select {}
	}
	if op.Kind == disk.Sync || op.Kind == disk.SyncFolder {
		time.Sleep(f.SyncDelay)
	}
	if f.Undo == "" {
		return nil
	}
	return f.recorder.Before(op)
}
