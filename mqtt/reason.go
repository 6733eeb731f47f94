package mqtt

import (
	"errors"
	"fmt"
	"io"
	"net"
)

// Why a connection ends.
var (
	errClosed    = errors.New("the broker closed the connection")
	errSilent    = errors.New("the broker has stopped answering")
	errMalformed = errors.New("the answer is not MQTT; check the url's scheme and port")
	errLeft      = errors.New("closed")
)

// networkError names a failure to read or write. It leaves out the local port,
// so that the same failure always reads the same.
func networkError(err error) error {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return errSilent
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errClosed
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		err = op.Err
	}
	return fmt.Errorf("%w: %w", errClosed, err)
}

// A refusal is the broker's "no" to one subscription or publication, on a connection that goes on.
type refusal struct{ error }

// A reason is a code by which a broker says no.
// Those below firstReason5 are MQTT 3.1.1's answers to a connection.
type reason byte

const (
	firstReason5       reason = 0x80
	unsupportedVersion reason = 0x84
	serverBusy         reason = 0x89
	shuttingDown       reason = 0x8B
	takenOver          reason = 0x8E
	rateTooHigh        reason = 0x96
	quotaExceeded      reason = 0x97
)

// passing reports a reason that is about the broker's state, and not about what it was sent.
func (r reason) passing() bool {
	return r == serverBusy || r == shuttingDown || r == takenOver || r == rateTooHigh || r == quotaExceeded
}

func (r reason) Error() string {
	switch r {
	case 1, unsupportedVersion:
		return "it does not speak this version of MQTT; set protocol to auto"
	case 2, 0x85:
		return "the client id is not allowed; set client_id"
	case 3, 0x88, serverBusy:
		return "it is busy or unavailable"
	case 4, 0x86:
		return "wrong username or password"
	case 5, 0x87:
		return "not authorized; check the username, the password and the broker's access list"
	case firstReason5:
		return "it gave no reason; check its access list and its log"
	case shuttingDown:
		return "it is shutting down"
	case takenOver:
		return "another client took over the session"
	case 0x8F, 0x90:
		return "the topic is not allowed"
	case 0x95:
		return "the packet is too large"
	case rateTooHigh, quotaExceeded:
		return "a quota is used up"
	case 0x9A, 0x9B:
		return "it has no retained messages or no QoS 1, which the status needs; set status to false"
	}
	return fmt.Sprintf("MQTT reason code 0x%02X", byte(r))
}
