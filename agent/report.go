package agent

import (
	"time"

	"weir/engine"
)

// Report is all that the agent can say about itself, for weir status and /metrics. Counts are since it started.
type Report struct {
	Status
	Warnings []string       `json:"warnings,omitempty"`
	Uptime   float64        `json:"uptime_seconds"`
	Brokers  []BrokerReport `json:"brokers"`
	Inputs   []InputReport  `json:"inputs"`
	Rules    []RuleReport   `json:"rules"`
	Store    StoreReport    `json:"store"`
}

// BrokerReport describes a connection and its outbox.
type BrokerReport struct {
	Name        string  `json:"name"`
	URL         string  `json:"url"`
	Protocol    string  `json:"protocol"`
	Connected   bool    `json:"connected"`
	Connections int64   `json:"connections"`
	Gaps        int64   `json:"gaps"`
	Received    int64   `json:"received"`
	Redelivered int64   `json:"redelivered"`
	Oversized   int64   `json:"oversized"`
	Published   int64   `json:"published"`
	Refused     int64   `json:"refused"`
	Discarded   int64   `json:"discarded"`
	OutboxDepth int64   `json:"outbox_depth"`
	OutboxBytes int64   `json:"outbox_bytes"`
	OutboxAge   float64 `json:"outbox_age_seconds"`
}

// InputReport counts what an input has read.
type InputReport struct {
	Name            string `json:"name"`
	Messages        int64  `json:"messages"`
	Events          int64  `json:"events"`
	Bad             int64  `json:"bad"`
	Duplicates      int64  `json:"duplicates"`
	RetainedRepeats int64  `json:"retained_repeats"`
	UnknownAliases  int64  `json:"unknown_aliases"`
	LastError       string `json:"last_error,omitempty"`
}

// RuleReport counts what a rule has done, and what it holds.
type RuleReport struct {
	Name    string `json:"name"`
	Events  int64  `json:"events"`
	Results int64  `json:"results"`
	Keys    int    `json:"keys"`
	Bytes   int    `json:"memory_bytes"`
	// Counts are by the name of each engine.Cause.
	Counts    map[string]int64 `json:"counts"`
	LastError string           `json:"last_error,omitempty"`
}

// StoreReport describes the state folder.
type StoreReport struct {
	Durable         bool  `json:"durable"`
	JournalBytes    int64 `json:"journal_bytes"`
	CheckpointBytes int64 `json:"checkpoint_bytes"`
	Syncs           int64 `json:"syncs"`
	Checkpoints     int64 `json:"checkpoints"`
}

func (a *Agent) report() *Report {
	stats, stored := a.machine.runner.Engine.Stats(), a.store.Health()
	problems, warnings := a.problems(stats)
	r := &Report{
		Status: a.status(problems), Warnings: warnings, Uptime: seconds(a.now.Sub(a.started)), Inputs: []InputReport{}, Rules: []RuleReport{},
		Store: StoreReport{stored.Fault == nil, stored.JournalBytes, stored.CheckpointBytes, stored.Syncs, stored.Checkpoints},
	}
	for _, b := range a.brokers {
		link, backlog := b.link.Status(), b.outbox.Backlog()
		broker := BrokerReport{
			Name: b.name, URL: link.URL, Protocol: link.Protocol.String(), Connected: link.Up, Connections: link.Connections, Gaps: link.Gaps,
			Received: b.received, Redelivered: b.redelivered, Oversized: b.oversized, Published: b.published.Load(), Refused: b.refused.Load(),
			Discarded: backlog.Discarded, OutboxDepth: backlog.Depth, OutboxBytes: backlog.Bytes,
		}
		if backlog.Depth > 0 {
			broker.OutboxAge = seconds(max(0, a.now.Sub(backlog.Oldest)))
		}
		r.Brokers = append(r.Brokers, broker)
	}
	for _, in := range stats.Inputs {
		r.Inputs = append(r.Inputs, InputReport{in.Name, in.Messages, in.Events, in.Bad, in.Duplicates, in.Ignored, in.UnknownAliases, in.LastError})
	}
	for _, rule := range stats.Rules {
		counts := map[string]int64{}
		for cause := range engine.Causes {
			counts[cause.Name()] = rule.Counts[cause]
		}
		r.Rules = append(r.Rules, RuleReport{rule.Name, rule.Events, rule.Results, rule.Keys, rule.Bytes, counts, rule.LastError})
	}
	return r
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
