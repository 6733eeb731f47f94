// Package install makes weir a system service: it runs the agent under whichever service
// manager started it, and registers it with systemd, OpenRC, procd, SysV init or Windows.
// The packages that dist builds carry the same scripts.
package install

import (
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
)

// name is that of the service, its account and its folders.
const name = "weir"

// Main is the work of the service. It returns nil after a clean stop, which ctx asks for.
type Main func(ctx context.Context, log *slog.Logger) error

// Run runs main until it returns. Call it before any slow work, even reading the config:
// Windows gives up on a service that does not answer in time.
//
// The caller must exit with a non-zero status if Run fails. That is what makes every
// service manager start the agent again.
//
// The log goes to stderr, or for a Windows service to the Event Log. asService says that the
// process is one, which it cannot always tell by itself.
func Run(stderr io.Writer, asService bool, main Main) error {
	if managed, err := runManaged(asService, main); managed {
		return err
	}
	signal.Ignore(syscall.SIGHUP) // people send it to ask for a reload, which happens unasked
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	var options slog.HandlerOptions
	if os.Getenv("JOURNAL_STREAM") != "" && os.Getenv("NOTIFY_SOCKET") != "" {
		options.ReplaceAttr = omitTime
	}
	return main(ctx, slog.New(slog.NewTextHandler(stderr, &options)))
}

// omitTime suits a log that dates its own entries.
func omitTime(groups []string, a slog.Attr) slog.Attr {
	if len(groups) == 0 && a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
		return slog.Attr{}
	}
	return a
}
