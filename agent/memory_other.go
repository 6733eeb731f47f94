//go:build !linux

package agent

import "math"

func releaseProgram() {}

// installedMemory is taken to be ample: only Linux runs on the small gateways.
func installedMemory() Size { return math.MaxInt64 }
