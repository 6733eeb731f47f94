package mqtt

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// The most that a link holds of publications that are not yet done.
const (
	maxQueued      = 256
	maxQueuedBytes = 1 << 20
)

// MQTT 3.1.1 refuses a publication by hanging up, and a bad link does the same
// by chance. To tell them apart, one that has been on two broken connections
// is sent alone. If that breaks too, it is put on trial: sent alone on a
// connection that has just proved itself. It is given up only if several such
// connections in a row last until it is sent, and no longer.
const (
	aloneAfter    = 2 // losses
	trialPings    = 8
	trialPause    = 40 * time.Millisecond // before each ping
	trialsToBlame = 4
)

var errHangsUp = errors.New("the broker closes the connection each time it is sent; check its access list and its size limit")

// A pending is a publication that is not yet done.
type pending struct {
	Publication
	status bool  // it is the link's own, and not for Done
	weight int64 // of the outbox's room
	answer func() error

	losses  int  // connections that broke after it was sent
	onTrial bool // one broke when it was sent alone
	strikes int  // trials in a row that it failed
}

// An outbox sends publications in order, over one connection after another.
type outbox struct {
	done   func(tag uint64, refusal error)
	health *health
	room   *semaphore.Weighted
	queue  chan *pending

	statusMu sync.Mutex
	status   chan *pending // the latest, if it is unsent
	noStatus bool          // the link is closing, or the broker hangs up on it

	// Only the link's own goroutine uses these.
	unsettled []*pending // left by earlier connections, so losses never rise along it
	accused   bool       // a publication sent alone may be what broke this connection
}

func newOutbox(done func(uint64, error), h *health) *outbox {
	return &outbox{
		done:   done,
		health: h,
		room:   semaphore.NewWeighted(maxQueuedBytes),
		queue:  make(chan *pending, maxQueued),
		status: make(chan *pending, 1),
	}
}

func (o *outbox) add(ctx context.Context, p *pending) error {
	if p.status && !o.endStatus() {
		return nil
	}
	p.weight = int64(min(max(len(p.Topic)+len(p.Payload), maxQueuedBytes/maxQueued), maxQueuedBytes))
	if err := o.room.Acquire(ctx, p.weight); err != nil {
		return err
	}
	p.Topic, p.Payload = strings.Clone(p.Topic), slices.Clone(p.Payload)
	o.queue <- p
	return nil
}

// drain waits until every publication is done.
func (o *outbox) drain(ctx context.Context) error {
	if err := o.room.Acquire(ctx, maxQueuedBytes); err != nil {
		return err
	}
	o.room.Release(maxQueuedBytes)
	return nil
}

func (o *outbox) setStatus(p *pending) {
	o.statusMu.Lock()
	defer o.statusMu.Unlock()
	o.dropStatus()
	if !o.noStatus {
		o.status <- p
	}
}

// endStatus makes setStatus do nothing from now on, and reports whether it worked until now.
func (o *outbox) endStatus() bool {
	o.statusMu.Lock()
	defer o.statusMu.Unlock()
	o.dropStatus()
	worked := !o.noStatus
	o.noStatus = true
	return worked
}

func (o *outbox) dropStatus() {
	select {
	case <-o.status:
	default:
	}
}

// deliver sends publications until the connection ends.
func (o *outbox) deliver(c *connection) {
	for len(o.unsettled) > 0 && o.unsettled[0].losses >= aloneAfter {
		if o.sendAlone(c); c.ctx.Err() != nil {
			return
		}
	}
	o.pipeline(c)
}

// pipeline sends without waiting, while a second goroutine takes the answers in order.
func (o *outbox) pipeline(c *connection) {
	var lost []*pending
	var settler sync.WaitGroup
	sent := make(chan *pending, maxQueued)
	settler.Go(func() {
		for p := range sent {
			if len(lost) > 0 || !o.settle(c, p) {
				p.losses++
				lost = append(lost, p)
			}
		}
	})
	for p := o.next(c.ctx); p != nil; p = o.next(c.ctx) {
		send(c, p)
		sent <- p
	}
	close(sent)
	settler.Wait()
	o.unsettled = append(lost, o.unsettled...)
}

// next returns nil when ctx ends.
func (o *outbox) next(ctx context.Context) (p *pending) {
	switch {
	case ctx.Err() != nil:
	case len(o.unsettled) > 0:
		p, o.unsettled = o.unsettled[0], o.unsettled[1:]
	default:
		select {
		case p = <-o.status:
		case p = <-o.queue:
		case <-ctx.Done():
		}
	}
	return p
}

// sendAlone sends the first unsettled publication, and waits for the outcome.
func (o *outbox) sendAlone(c *connection) {
	p := o.unsettled[0]
	if p.onTrial && !proveSteady(c) {
		p.strikes = 0
		return
	}
	if send(c, p); o.settle(c, p) {
		o.unsettled = o.unsettled[1:]
		return
	}
	cause := context.Cause(c.ctx)
	code, _ := errors.AsType[reason](cause)
	o.accused = errors.Is(cause, errClosed) && !code.passing()
	switch {
	case !o.accused:
		p.strikes = 0
	case p.onTrial:
		p.strikes++
	default:
		p.onTrial = true
	}
	if p.strikes < trialsToBlame {
		return
	}
	o.unsettled = o.unsettled[1:]
	if p.status { // the next would fare no better
		o.endStatus()
		o.unsettled = slices.DeleteFunc(o.unsettled, func(p *pending) bool { return p.status })
	}
	o.finish(p, errHangsUp)
}

func proveSteady(c *connection) bool {
	for range trialPings {
		if time.Sleep(trialPause); !c.ping() {
			return false
		}
	}
	return true
}

func send(c *connection, p *pending) {
	answer, err := c.publish(&p.Publication)
	switch {
	case err != nil:
		c.check(err)
		p.answer = func() error { return err }
	case p.QoS == 0:
		p.answer = c.flush
	default:
		p.answer = answer
	}
}

// settle waits for the answer to p, and reports whether one came.
func (o *outbox) settle(c *connection, p *pending) bool {
	defer c.expectAnswer().Stop()
	err := p.answer()
	if !c.check(err) {
		return false
	}
	o.finish(p, err)
	return true
}

func (o *outbox) finish(p *pending, refusal error) {
	if p.status {
		o.health.statusSettled(refusal)
	} else if o.done != nil {
		o.done(p.Tag, refusal)
	}
	o.room.Release(p.weight)
}
