package agent

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path/filepath"
	"time"
)

const (
	controlTimeout = time.Minute
	maxRequest     = 4 << 20
)

// A request is one line of JSON on the control socket, and is answered by one reply.
type request struct {
	Command string        `json:"command"`
	Rule    string        `json:"rule,omitempty"`
	Key     string        `json:"key,omitempty"`
	Length  time.Duration `json:"length,omitempty"`
	File    []byte        `json:"file,omitempty"`
}

type reply[T any] struct {
	Answer T      `json:"answer"`
	Error  string `json:"error,omitempty"`
}

// answer runs on the loop. What it gives must share no memory with the machine.
func (a *Agent) answer(r *request) (any, error) {
	switch r.Command {
	case "status":
		return a.report(), nil
	case "alarms":
		return a.alarms(), nil
	case "shelve":
		return nil, a.command(shelveEntry, r)
	case "forget":
		return nil, a.command(forgetEntry, r)
	case "bundle":
		return a.applyBundle(r.File)
	case "explain":
		return a.explain(r.Rule, r.Key)
	}
	return nil, fmt.Errorf("the running agent does not know the command %q\nrestart it, so that it is the same version as this program", r.Command)
}

// serveControl answers requests until the listener is closed.
func (a *Agent) serveControl(ctx context.Context) {
	for {
		conn, err := a.control.Accept()
		if ctx.Err() != nil || errors.Is(err, net.ErrClosed) {
			if err == nil {
				conn.Close()
			}
			return
		}
		if err != nil {
			time.Sleep(time.Second) // out of file descriptors, most likely
			continue
		}
		go a.converse(ctx, conn)
	}
}

func (a *Agent) converse(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	var r request
	if !isOwner(conn, a.config.State) || conn.SetDeadline(time.Now().Add(controlTimeout)) != nil ||
		json.NewDecoder(io.LimitReader(conn, maxRequest)).Decode(&r) != nil {
		return
	}
	var out reply[any]
	var err error
	if a.call(ctx, func() { out.Answer, err = a.answer(&r) }) != nil {
		err = errors.New("the agent is stopping")
	}
	if err != nil {
		out = reply[any]{Error: err.Error()}
	}
	_ = json.NewEncoder(conn).Encode(out) // whoever asked has gone
}

// A Client asks the agent that runs on a state folder.
type Client struct {
	State string
}

func ask[T any](c Client, r request) (answer T, err error) {
	conn, err := dialControl(c.State)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	var in reply[T]
	if err = errors.Join(conn.SetDeadline(time.Now().Add(controlTimeout)), json.NewEncoder(conn).Encode(r)); err == nil {
		err = json.NewDecoder(conn).Decode(&in)
	}
	switch {
	case err != nil:
		return answer, fmt.Errorf("the agent did not answer: %w\nit answers only its own user and administrators; if you are one, see its log", err)
	case in.Error != "":
		return answer, errors.New(in.Error)
	}
	return in.Answer, nil
}

// unreachable explains why dialling failed.
func unreachable(state string, err error) error {
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("not allowed to ask the agent in %s\nrun this as the agent's user, or as root or an administrator", state)
	}
	return fmt.Errorf("the agent is not running on the state folder %s\nstart it with weir run or weir service start, or name its weir.yaml with --config", state)
}

// controlName stands for a state folder where the socket cannot be a file inside it.
func controlName(state string) string {
	state, _ = filepath.Abs(state) // it fails only without a working folder, when a relative state is unusable anyway
	if resolved, err := filepath.EvalSymlinks(state); err == nil {
		state = resolved
	}
	sum := sha256.Sum256([]byte(state))
	return fmt.Sprintf("weir-%x", sum[:12])
}

// Status describes the agent.
func (c Client) Status() (*Report, error) { return ask[*Report](c, request{Command: "status"}) }

// Alarms lists the alarms that are raised or shelved.
func (c Client) Alarms() ([]Alarm, error) { return ask[[]Alarm](c, request{Command: "alarms"}) }

// Shelve holds back a key's raises and reminders for a time. Zero ends that.
func (c Client) Shelve(rule, key string, length time.Duration) error {
	_, err := ask[any](c, request{Command: "shelve", Rule: rule, Key: key, Length: length})
	return err
}

// Forget clears a key's alarms and drops them.
func (c Client) Forget(rule, key string) error {
	_, err := ask[any](c, request{Command: "forget", Rule: rule, Key: key})
	return err
}

// Explain says why a rule did or did not fire for a key, or for any if that is empty.
func (c Client) Explain(rule, key string) (*Explanation, error) {
	return ask[*Explanation](c, request{Command: "explain", Rule: rule, Key: key})
}
