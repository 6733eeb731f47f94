package agent

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"

	"weir/engine"
	"weir/rules"
)

// reload runs what the watcher found, or leaves the last good rules running and says why.
func (a *Agent) reload(found folder) {
	a.stand("watch", "")
	if found.blind != nil {
		a.stand("watch", "changes to the rules will not be noticed until a restart: "+brief(found.blind))
	}
	a.stand("config", "")
	if found.configErr != nil {
		a.stand("config", "nothing is reloaded, and a restart would fail: "+brief(found.configErr))
		return
	}
	running, edited := *a.config, *found.config
	running.Vars, edited.Vars = nil, nil
	if !reflect.DeepEqual(running, edited) {
		a.stand("config", a.config.Path+" has changed in more than its vars; restart the agent to apply that")
	}
	a.vars = found.config.Vars
	a.runRules(found.files, found.err)
}

// runRules runs the bundle in force, or else this reading of the folder.
func (a *Agent) runRules(files rules.Files, err error) {
	files, err = a.bundled(files, err)
	dir := a.config.Rules
	if err == nil && len(files) == 0 && len(a.machine.set.Rules) > 0 {
		// This is how every copy of a folder starts, and no reason to drop state and clear alarms.
		err = fmt.Errorf("%s is empty\nto stop every rule, leave an empty %s in it", dir, rules.StreamsFile)
	}
	if err == nil {
		err = a.adopt(files)
	}
	if keeper := a.bundles.keeper; err != nil && keeper != nil && keeper.Disowns(a.machine.set.Hash) {
		_ = a.adopt(nil) // having no rules cannot fail
	}
	switch idle := len(a.machine.set.Rules) == 0; {
	case err != nil && idle:
		a.stand("rules", "no rules are running: "+brief(err))
	case err != nil:
		a.stand("rules", "the last good rules are still running: "+brief(err))
	case idle:
		a.stand("rules", fmt.Sprintf("there are no rules; put a .sql file in %s, and it loads when it is saved", dir))
	default:
		a.stand("rules", "")
	}
}

// adopt puts files in force, with all the state that still fits them, or changes nothing. The checkpoint is what
// makes the change durable, together with the clears of any alarms that it ends.
func (a *Agent) adopt(files rules.Files) error {
	options := a.config.RuleOptions()
	options.Vars = a.vars
	unknownBroker := slices.ContainsFunc(a.machine.set.Brokers, func(name string) bool { return a.config.Brokers[name] == nil })
	if bytes.Equal(identify(files, options), a.machine.identity) && !unknownBroker {
		return nil
	}
	s, err := newSetup(files, options)
	if err != nil {
		return err
	}
	next, err := newMachine(s, &a.origin, a.hooks())
	if err != nil {
		return err
	}
	carried := next.takeOver(a.machine)
	a.machine = next
	a.waiting.forgo()
	a.checkpoint()
	a.resubscribe()
	a.resetKeepAlives()
	a.endRuleIncidents()
	a.reviewBy(a.now)
	a.logRules("reloaded")
	a.logCarried(carried)
	return nil
}

// mostLines bounds what one reload logs of each kind, with thousands of rules too.
const mostLines = 20

func (a *Agent) logRules(event string) {
	set := a.machine.set
	a.log.Info(event, "rules", len(set.Rules), "hash", set.Hash)
	for _, warning := range set.Warnings[:min(len(set.Warnings), mostLines)] {
		a.log.Warn("a rule may not do what was meant", "warning", brief(warning))
	}
}

func (a *Agent) logCarried(carried []engine.Carried) {
	for _, outcome := range []struct {
		kept    bool
		message string
	}{{true, "state kept"}, {false, "state reset"}} {
		var lines, more int
		for _, c := range carried {
			switch {
			case c.Kept != outcome.kept:
			case lines < mostLines:
				lines++
				a.log.Info(outcome.message, "rule", c.Rule, "operator", c.Operator, "keys", c.Keys)
			default:
				more++
			}
		}
		if more > 0 {
			a.log.Info(outcome.message, "more_operators", more)
		}
	}
}
