//go:build unix

package agent

import "os"

// bootID changes when the machine starts. Where it is empty, a power cut looks like a crash.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return string(id)
}
