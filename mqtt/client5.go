package mqtt

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"net"
	"time"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/log"
	"github.com/eclipse/paho.golang/paho/session"
	"github.com/eclipse/paho.golang/paho/session/state"

	"weir/mqtt/topic"
)

// client5 speaks MQTT 5.
type client5 struct {
	wire    *wire
	paho    *paho.Client
	session *answerKeeper
	broker  paho.ConnackProperties
}

func (c *client5) connect(h hello) (time.Duration, error) {
	c.session = &answerKeeper{SessionManager: state.NewInMemory()}
	c.paho = paho.NewClient(paho.ClientConfig{Conn: c.wire, Session: c.session, PingHandler: noPinger{}, PacketTimeout: answerTimeout})
	request := &paho.Connect{
		ClientID:     h.ClientID,
		Username:     h.username,
		UsernameFlag: h.username != "",
		Password:     []byte(h.password),
		PasswordFlag: h.password != "",
		CleanStart:   h.CleanSession,
		KeepAlive:    uint16(h.KeepAlive / time.Second),
		Properties:   &paho.ConnectProperties{ReceiveMaximum: new(uint16(window5)), RequestProblemInfo: true},
	}
	if !h.CleanSession {
		request.Properties.SessionExpiryInterval = new(uint32(math.MaxUint32))
	}
	if h.StatusTopic != "" {
		request.WillMessage = &paho.WillMessage{Topic: h.StatusTopic, Payload: h.Offline, QoS: 1, Retain: true}
	}
	answer, err := c.paho.Connect(c.wire.ctx, request)
	if err != nil {
		return 0, err
	}
	c.broker = *answer.Properties
	if seconds := c.broker.ServerKeepAlive; seconds != nil && *seconds > 0 {
		return min(h.KeepAlive, time.Duration(*seconds)*time.Second), nil
	}
	return h.KeepAlive, nil
}

func (c *client5) subscribe(sub topic.Subscription, known bool) (byte, error) {
	request := &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: sub.Filter, QoS: sub.QoS}}}
	if known {
		request.Subscriptions[0].RetainHandling = 1 // only if the session lacks the filter
	}
	if c.broker.SubIDAvailable {
		// It tells twins apart, takes three bytes, and is the same in every run.
		id := 1 + int(crc32.ChecksumIEEE([]byte(sub.Filter))>>12)
		request.Properties = &paho.SubscribeProperties{SubscriptionIdentifier: &id}
	}
	answer, err := c.paho.Subscribe(c.wire.ctx, request)
	switch {
	case answer == nil:
		return 0, refusalIfUnsupported(err)
	case len(answer.Reasons) != 1:
		return 0, errMalformed
	case err != nil:
		return 0, refusal{reason(answer.Reasons[0])}
	}
	return answer.Reasons[0], nil
}

func (c *client5) unsubscribe(filter string) error {
	answer, err := c.paho.Unsubscribe(c.wire.ctx, &paho.Unsubscribe{Topics: []string{filter}})
	if err != nil && answer != nil {
		return refusal{err}
	}
	return err
}

func (c *client5) publish(p *Publication) (func() error, error) {
	if limit := c.broker.MaximumPacketSize; limit != nil && publishSize(p) > int64(*limit) {
		return nil, refusal{fmt.Errorf("it takes %d bytes, and the broker's maximum packet size is %d", publishSize(p), *limit)}
	}
	message := &paho.Publish{Topic: p.Topic, Payload: p.Payload, QoS: p.QoS, Retain: p.Retain}
	if _, err := c.paho.PublishWithOptions(c.wire.ctx, message, paho.PublishOptions{Method: paho.PublishMethod_AsyncSend}); err != nil || p.QoS == 0 {
		return nil, refusalIfUnsupported(err)
	}
	answer := c.session.lastPublish
	return func() error { return c.wait(answer) }, nil
}

func (c *client5) wait(answer <-chan packets.ControlPacket) error {
	select {
	case packet := <-answer:
		ack, ok := packet.Content.(*packets.Puback)
		if !ok {
			return errClosed
		}
		switch code := reason(ack.ReasonCode); {
		case code < firstReason5:
			return nil
		case code.passing():
			return fmt.Errorf("the broker takes no messages for now: %w", code)
		default:
			return refusal{code}
		}
	case <-c.wire.ctx.Done():
		return context.Cause(c.wire.ctx)
	}
}

// publishSize is the length of p's packet.
func publishSize(p *Publication) int64 {
	body := int64(2 + len(p.Topic) + 2*int(p.QoS) + 1 + len(p.Payload))
	header := int64(2)
	for n := body; n >= 0x80; n >>= 7 {
		header++
	}
	return header + body
}

// refusalIfUnsupported recognises a request for something that the broker said it lacks.
func refusalIfUnsupported(err error) error {
	if errors.Is(err, paho.ErrInvalidArguments) {
		return refusal{err}
	}
	return err
}

// An answerKeeper keeps the channel on which the answer to a publication will
// come. The client drops it when it publishes without waiting, and publishing
// from many goroutines instead would lose the order.
type answerKeeper struct {
	session.SessionManager
	lastPublish <-chan packets.ControlPacket
}

func (k *answerKeeper) AddToSession(ctx context.Context, packet session.Packet) (<-chan packets.ControlPacket, error) {
	answer, err := k.SessionManager.AddToSession(ctx, packet)
	if packet.Type() == packets.PUBLISH {
		k.lastPublish = answer
	}
	return answer, err
}

// noPinger leaves the keep-alive to the wire.
type noPinger struct{}

func (noPinger) Run(context.Context, net.Conn, uint16) error { return nil }
func (noPinger) PacketSent()                                 {}
func (noPinger) PacketReceived()                             {}
func (noPinger) PingResp()                                   {}
func (noPinger) SetDebug(log.Logger)                         {}
