//go:build unix

package install

// ConfigPath returns where the service's weir.yaml is.
func ConfigPath() string { return "/etc/weir/weir.yaml" }

// runManaged has nothing to do: these service managers run a foreground process.
func runManaged(Main) (managed bool, err error) { return false, nil }
