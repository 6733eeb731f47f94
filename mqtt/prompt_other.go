//go:build !linux

package mqtt

import "net"

// promptAcks does nothing where TCP's acknowledgements cannot be hurried.
func promptAcks(net.Conn) func() { return func() {} }
