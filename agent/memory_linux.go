package agent

import (
	"fmt"
	"math"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// releaseProgram gives up the pages of the program file. Most were needed only to start, for the command line, YAML
// and compiling; the kernel maps again those that are used, from its cache, and may reclaim the others first.
func releaseProgram() {
	program, _ := os.Readlink("/proc/self/exe")
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		if program != "" && strings.HasSuffix(line, " "+program+"\n") {
			var access string
			if _, err := fmt.Sscanf(line, "%x-%x %s", &start, &end, &access); err != nil || strings.Contains(access, "w") {
				start, end = 0, 0
			}
		} else if changed, ok := strings.CutPrefix(line, "Anonymous:"); ok {
			// A page that was changed, as by relocation, could not be read from the file again.
			if end > start && strings.TrimSpace(changed) == "0 kB" {
				_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
			}
			start, end = 0, 0
		}
	}
}

// installedMemory gives the size of the machine's RAM.
func installedMemory() Size {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxInt64
	}
	return Size(info.Totalram) * Size(info.Unit)
}
