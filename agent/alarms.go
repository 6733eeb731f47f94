package agent

import (
	"encoding/json"
	"fmt"
	"strings"

	"weir/engine/value"
)

// Alarm is a raised or shelved alarm.
type Alarm struct {
	Rule   string `json:"rule"`
	Output string `json:"output"`
	Key    string `json:"key"`
	Raised bool   `json:"raised"`
	// Since and ShelvedUntil are times as results have them, or empty.
	Since        string `json:"since,omitempty"`
	ShelvedUntil string `json:"shelved_until,omitempty"`
	// Row is the key's latest.
	Row json.RawMessage `json:"row"`
}

func (a *Agent) alarms() []Alarm {
	alarms := []Alarm{}
	for _, found := range a.machine.runner.Engine.Alarms() {
		alarm := Alarm{Rule: found.Rule, Output: found.Output, Key: strings.Clone(found.Key), Raised: found.Raised, Row: value.AppendJSON(nil, value.Record(found.Fields))}
		if found.Raised {
			alarm.Since = found.Since.String()
		}
		if found.ShelvedUntil != 0 {
			alarm.ShelvedUntil = found.ShelvedUntil.String()
		}
		alarms = append(alarms, alarm)
	}
	return alarms
}

// command applies an operator's command, and makes it durable before the operator hears that it is done.
func (a *Agent) command(kind entryKind, r *request) error {
	if err := a.record(&entry{kind: kind, subject: r.Rule, name: r.Key, length: value.DurationOf(r.Length)}); err != nil {
		return err
	}
	a.log.Info("operator's command", "command", r.Command, "rule", r.Rule, "key", r.Key, "for", r.Length)
	if err := a.store.Sync(); err != nil {
		return fmt.Errorf("done, but a restart would undo it, since the state cannot be saved: %w", err)
	}
	return nil
}
