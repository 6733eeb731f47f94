package mqtt

import (
	"context"
	"errors"
	"fmt"
	"time"

	"weir/mqtt/topic"
)

// A client speaks one version of MQTT over a wire, for one connection.
// Its methods return a refusal if the broker says no; any other error means
// that the connection is of no further use.
type client interface {
	connect(h hello) (keepAlive time.Duration, err error)
	// subscribe asks for the retained messages, unless the filter is known to have brought them already.
	subscribe(sub topic.Subscription, known bool) (granted byte, err error)
	unsubscribe(filter string) error
	// publish puts p on the wire, in the order of the calls. Unless it fails or
	// p is at QoS 0, it returns a function that waits for the broker's answer.
	publish(p *Publication) (answer func() error, err error)
}

// hello is what a client tells the broker on connecting.
type hello struct {
	*Config
	username, password string
}

// answerTimeout bounds the wait for the answer to a subscription or a
// publication, on a connection that is otherwise alive.
const answerTimeout = 2 * time.Minute

// A connection is a client and its wire, after the broker has accepted it.
type connection struct {
	*wire
	client
	endpoint *endpoint
}

// connect tries e once for each version of MQTT that is worth trying.
func (l *Link) connect(ctx context.Context, e *endpoint) (*connection, error) {
	if l.config.Protocol != Auto {
		c, _, err := l.connectAs(ctx, e, l.config.Protocol)
		return c, err
	}
	c, reached, err := l.connectAs(ctx, e, V5)
	if !reached {
		return nil, err
	}
	// Some old brokers just hang up on MQTT 5. From one that spoke it last
	// time, that is more likely a bad link, which must not cost us its window.
	code, answered := errors.AsType[reason](err)
	tooOld := answered && (code < firstReason5 || code == unsupportedVersion) || !answered && err != nil && !e.spoke5
	e.spoke5 = err == nil
	if tooOld {
		c, _, err = l.connectAs(ctx, e, V311)
	}
	return c, err
}

func (l *Link) connectAs(ctx context.Context, e *endpoint, protocol Protocol) (c *connection, reached bool, err error) {
	h := hello{Config: &l.config}
	if h.username, h.password, err = l.config.credentials(e); err != nil {
		return nil, false, err
	}
	conn, err := l.config.dial(ctx, e)
	if err != nil {
		return nil, false, err
	}
	w := newWire(ctx, conn, protocol, &l.config, l.inbox)
	c = &connection{wire: w, client: &client311{wire: w}, endpoint: e}
	if protocol == V5 {
		c.client = &client5{wire: w}
	}
	greeted := make(chan struct{})
	go func() {
		defer close(greeted)
		w.receiveGreeting()
	}()
	keepAlive, err := c.connect(h)
	if err != nil {
		w.fail(err)
	}
	<-greeted
	if w.ctx.Err() != nil {
		return nil, true, connectError(context.Cause(w.ctx))
	}
	w.setKeepAlive(keepAlive)
	return c, true, nil
}

func connectError(err error) error {
	if _, ok := errors.AsType[reason](err); ok {
		return fmt.Errorf("the broker refused the connection: %w", err)
	}
	if errors.Is(err, errClosed) {
		return fmt.Errorf("%w; check the url's scheme and port, and any client certificate", err)
	}
	return err
}

// check ends the connection if err calls for it, and reports whether it goes on.
func (c *connection) check(err error) bool {
	if _, refused := errors.AsType[refusal](err); err == nil || refused {
		return true
	}
	c.fail(err)
	return false
}

// expectAnswer ends the connection unless the timer is stopped in time.
func (c *connection) expectAnswer() *time.Timer {
	return time.AfterFunc(answerTimeout, func() { c.fail(errSilent) })
}
