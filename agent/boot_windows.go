package agent

import (
	"strconv"

	"golang.org/x/sys/windows/registry"
)

// bootID changes when the machine starts. Where it is empty, a power cut looks like a crash.
func bootID() string {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management\PrefetchParameters`, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	id, _, _ := key.GetIntegerValue("BootId")
	return strconv.FormatUint(id, 10)
}
