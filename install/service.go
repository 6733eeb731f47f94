package install

import (
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/kardianos/service"
)

// State is what the service manager says of the service.
type State string

// The states, as they are shown.
const (
	NotInstalled State = "not installed"
	Stopped      State = "stopped"
	Running      State = "running"
)

// Service is weir as this machine's service manager knows it.
type Service struct {
	manager service.Service
	program string
}

// Open finds the service manager. The service need not be installed.
func Open() (*Service, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	config, err := describe(service.Platform(), program)
	if err != nil {
		return nil, err
	}
	manager, err := service.New(nil, config)
	return &Service{manager, program}, err
}

// Install creates the account, the folders and a first config, then registers the service to
// start at boot, and starts it. It leaves alone whichever of these exist, and reports whether
// it wrote the config. check judges a config file before it takes its place.
func (s *Service) Install(first FirstConfig, check func(path string) error) (wrote bool, err error) {
	state, err := s.prepareFor("install")
	if err != nil {
		return false, err
	}
	if state == NotInstalled {
		if err := checkProgram(s.program); err != nil {
			return false, err
		}
	}
	if err := makeHome(); err != nil {
		return false, fmt.Errorf("cannot create the account and folders: %w", err)
	}
	if wrote, err = first.write(ConfigPath(), stateFolder(), check); err != nil {
		return false, err
	}
	if state == NotInstalled {
		if err := s.manager.Install(); err != nil {
			return wrote, fmt.Errorf("cannot register the service: %w", err)
		}
	}
	if err := restartOnFailure(); err != nil {
		return wrote, fmt.Errorf("cannot have the service restarted after a failure: %w", err)
	}
	return wrote, s.Start()
}

// Uninstall stops and unregisters the service. Config, state and the account stay.
func (s *Service) Uninstall() error {
	state, err := s.prepareFor("uninstall")
	if err != nil || state == NotInstalled {
		return err
	}
	if packaged() {
		return errors.New("the service belongs to the weir package\nremove the package instead")
	}
	if err := s.Stop(); err != nil {
		return err
	}
	if err := s.unregister(); err != nil {
		return fmt.Errorf("cannot unregister the service: %w", err)
	}
	return nil
}

// Start starts the service unless it is running.
func (s *Service) Start() error {
	return s.control("start", map[State]func() error{Stopped: s.manager.Start})
}

// Stop stops the service if it is running.
func (s *Service) Stop() error {
	return s.control("stop", map[State]func() error{Running: s.manager.Stop})
}

// Restart leaves a new agent running, whether or not there was an old one.
func (s *Service) Restart() error {
	return s.control("restart", map[State]func() error{Stopped: s.manager.Start, Running: s.manager.Restart})
}

// control does what the present state calls for, if anything.
func (s *Service) control(verb string, actions map[State]func() error) error {
	state, err := s.prepareFor(verb)
	switch {
	case err != nil:
		return err
	case state == NotInstalled:
		return errors.New("the service is not installed\nrun: weir service install")
	case actions[state] == nil:
		return nil
	}
	if err := actions[state](); err != nil {
		return fmt.Errorf("cannot %s the service: %w\nrun weir check --config %s, and see the system log", verb, err, ConfigPath())
	}
	return nil
}

// prepareFor returns the state, if the user may change it.
func (s *Service) prepareFor(verb string) (State, error) {
	if !privileged() {
		return "", fmt.Errorf("only %s can %s the service", superuser, verb)
	}
	return s.State()
}

// State asks the service manager.
func (s *Service) State() (State, error) {
	if scriptMissing() {
		return NotInstalled, nil
	}
	const lsbNotRunning = 3
	status, err := s.manager.Status()
	exit, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case errors.Is(err, service.ErrNotInstalled):
		return NotInstalled, nil
	case status == service.StatusRunning:
		return Running, nil
	case err == nil, exited && exit.ExitCode() == lsbNotRunning,
		err.Error() == "service in failed state": // the library has no value for this one
		return Stopped, nil
	}
	return "", fmt.Errorf("cannot ask %s about the service: %w", service.Platform(), err)
}
