package mqtt

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/url"
	"time"

	paho3 "github.com/eclipse/paho.mqtt.golang"

	"weir/mqtt/topic"
)

// client311 speaks MQTT 3.1.1.
type client311 struct {
	wire *wire
	paho paho3.Client
}

func (c *client311) connect(h hello) (time.Duration, error) {
	options := paho3.NewClientOptions().
		AddBroker("tcp://wire").
		SetCustomOpenConnectionFn(func(*url.URL, paho3.ClientOptions) (net.Conn, error) { return c.wire, nil }).
		SetProtocolVersion(4).
		SetClientID(h.ClientID).
		SetUsername(h.username).
		SetPassword(h.password).
		SetCleanSession(h.CleanSession).
		SetKeepAlive(h.KeepAlive).
		SetPingTimeout(math.MaxInt64). // the wire judges silence
		SetWriteTimeout(time.Second).  // frees a call that races with the connection's end
		SetAutoReconnect(false).       // it would reorder resends, and complete them unacknowledged
		SetLogger(slog.New(slog.DiscardHandler))
	if h.StatusTopic != "" {
		options.SetBinaryWill(h.StatusTopic, h.Offline, 1, true)
	}
	c.paho = paho3.NewClient(options)
	return h.KeepAlive, c.wait(c.paho.Connect())
}

func (c *client311) subscribe(sub topic.Subscription, _ bool) (byte, error) {
	token := c.paho.Subscribe(sub.Filter, sub.QoS, nil)
	if err := c.wait(token); err != nil {
		return 0, err
	}
	// The one result is not filed under a shared filter's own name.
	for _, code := range token.(*paho3.SubscribeToken).Result() {
		if reason(code) >= firstReason5 {
			return 0, refusal{reason(code)}
		}
		return code, nil
	}
	return 0, errMalformed
}

func (c *client311) unsubscribe(filter string) error { return c.wait(c.paho.Unsubscribe(filter)) }

func (c *client311) publish(p *Publication) (func() error, error) {
	token := c.paho.Publish(p.Topic, p.QoS, p.Retain, p.Payload)
	if p.QoS == 0 {
		return nil, c.wait(token)
	}
	return func() error { return c.wait(token) }, token.Error()
}

// wait also watches the wire, as a token may outlive its connection.
func (c *client311) wait(token paho3.Token) error {
	select {
	case <-token.Done():
		return token.Error()
	case <-c.wire.ctx.Done():
		return context.Cause(c.wire.ctx)
	}
}
