package mqtt

import (
	"net"
	"syscall"
)

// promptAcks returns a function that has TCP acknowledge what conn has received
// now, and not in 40 ms. A broker that uses Nagle's algorithm, as Mosquitto
// does by default, holds back its next message until then.
func promptAcks(conn net.Conn) func() {
	for { // through WebSockets and TLS
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			break
		}
		conn = wrapper.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return func() {}
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return func() {}
	}
	set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}
