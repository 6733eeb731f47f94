package install

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/kardianos/service"
	"golang.org/x/sys/windows/svc"
)

// runManaged runs main as a Windows service, if that is how the process was started.
func runManaged(asService bool, main Main) (managed bool, err error) {
	if !asService && service.Interactive() {
		return false, nil
	}
	p := &program{main: main, done: make(chan struct{}), ended: make(chan error, 2)}
	s, err := service.New(p, &service.Config{Name: name})
	if err != nil {
		return true, err
	}
	go func() { p.ended <- svc.Run(name, s.(svc.Handler)) }()
	return true, <-p.ended
}

// program adapts a Main to the service manager's calls.
type program struct {
	main  Main
	stop  context.CancelFunc
	done  chan struct{} // closed when main has returned
	ended chan error    // the process is to exit
}

// Start returns at once, so that the service is running whatever the disk is doing.
func (p *program) Start(s service.Service) error {
	ctx, stop := context.WithCancel(context.Background())
	p.stop = stop
	go func() {
		defer close(p.done)
		log := slog.New(slog.DiscardHandler) // alarms matter more than a log
		if events, err := s.SystemLogger(nil); err == nil {
			log = slog.New(slog.NewTextHandler(eventLog{events}, &slog.HandlerOptions{ReplaceAttr: omitTime}))
		}
		err := p.main(ctx, log)
		if err != nil {
			log.Error("stopped", "error", err)
		}
		if ctx.Err() == nil {
			// To exit without reporting a stop counts as a crash, which is always restarted.
			p.ended <- cmp.Or(err, errors.New("the agent stopped unasked"))
		}
	}()
	return nil
}

// Stop also serves for a shutdown of the machine.
func (p *program) Stop(service.Service) error {
	p.stop()
	<-p.done
	return nil
}

// eventLog files each line of a text handler as an event of the line's level.
type eventLog struct{ events service.Logger }

func (e eventLog) Write(line []byte) (int, error) {
	level, text, _ := bytes.Cut(bytes.TrimSpace(line), []byte(" "))
	report := e.events.Info
	switch string(level) {
	case "level=ERROR":
		report = e.events.Error
	case "level=WARN":
		report = e.events.Warning
	}
	return len(line), report(string(text))
}
