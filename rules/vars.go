package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"weir/engine"
	"weir/engine/value"
)

func (l *loader) bindVars(defaults map[string]value.Value) {
	vars, declared := map[string]value.Value{}, map[string]string{}
	for _, name := range names(l.doc, "vars", defaults) {
		vars[name], declared[strings.ToLower(name)] = defaults[name], name
	}
	for _, override := range slices.Sorted(maps.Keys(l.Vars)) {
		name, isDeclared := declared[strings.ToLower(override)]
		if !isDeclared {
			name = override
			if !slices.ContainsFunc(l.set.spec.Rules, func(rule engine.Rule) bool { return mentions(rule.File.Text, name) }) {
				l.set.UnusedVars = append(l.set.UnusedVars, name)
			}
		}
		if kind := vars[name].Kind(); kind == value.KindInt || kind == value.KindFloat {
			if _, isNumber := l.Vars[override].Number(); !isNumber {
				l.doc.Fault(fmt.Sprintf("@%s is a number here, but is overridden with %s", name, value.AppendJSON(nil, l.Vars[override])),
					"override it with a number, such as 90.5", "vars", name)
			}
		}
		vars[name] = l.Vars[override]
	}
	for name, v := range vars {
		if v.IsNull() {
			l.doc.Fault(fmt.Sprintf("@%s has no value, so no condition on it could pass", name), "give it one under vars, here or in weir.yaml", "vars", name)
		}
	}
	l.set.spec.Vars = vars
}

// mentions reports whether a rule's text has @name as a whole word.
func mentions(text, name string) bool {
	endsName := func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	return slices.ContainsFunc(strings.Split(text, "@")[1:], func(after string) bool {
		return strings.EqualFold(after[:strings.IndexFunc(after+" ", endsName)], name)
	})
}
