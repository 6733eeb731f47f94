package agent

import (
	"net"
	"strings"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"
)

func pipeName(state string) string { return `\\.\pipe\` + controlName(strings.ToLower(state)) }

// listenControl opens a named pipe for the agent's own account, the system and administrators.
func listenControl(state string) (net.Listener, error) {
	user, err := windows.GetCurrentProcessToken().GetTokenUser()
	if err != nil {
		return nil, err
	}
	return winio.ListenPipe(pipeName(state), &winio.PipeConfig{
		SecurityDescriptor: "D:P(A;;GA;;;SY)(A;;GA;;;BA)(A;;GA;;;" + user.User.Sid.String() + ")",
	})
}

func dialControl(state string) (net.Conn, error) {
	conn, err := winio.DialPipe(pipeName(state), nil)
	if err != nil {
		return nil, unreachable(state, err)
	}
	return conn, nil
}

// isOwner has nothing to add to the pipe's access list.
func isOwner(net.Conn, string) bool { return true }
