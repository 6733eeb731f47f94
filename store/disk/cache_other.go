//go:build !linux

package disk

import "os"

func syncData(f *os.File) error { return f.Sync() }

func uncache(*os.File) {}
