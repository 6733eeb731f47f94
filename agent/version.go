package agent

import (
	"cmp"
	"runtime/debug"
)

// The Makefile sets these when it links.
var version, commit string

// Version gives the release and the commit that this program was built from.
func Version() (release, revision string) {
	revision = "unknown"
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				revision = setting.Value[:min(7, len(setting.Value))]
			}
		}
	}
	return cmp.Or(version, "devel"), cmp.Or(commit, revision)
}
