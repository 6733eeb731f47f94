package expr

import (
	"slices"

	"weir/engine/value"
)

func logicOperators() []Func {
	return []Func{
		lazy("AND", 2, -1, func(env *Env, args []Operand) Eval { return junction(env, false, args) }),
		lazy("OR", 2, -1, func(env *Env, args []Operand) Eval { return junction(env, true, args) }),
		lazy("NOT", 1, 1, bindNot),
		lazy("IS NULL", 1, 1, bindIsNull),
		lazy("CASE", 3, -1, bindCase).integerIf(branchesAre),
		lazy("CASE OF", 4, -1, bindCaseOf).integerIf(func(args []bool) bool { return branchesAre(args[1:]) }),
	}
}

func choiceFuncs() []Func {
	return []Func{
		lazy("COALESCE", 1, -1, bindCoalesce).integerIf(everyIs),
		lazy("NULLIF", 2, 2, bindNullIf).integerIf(firstIs),
		lazy("ISNULL", 2, 2, bindCoalesce).integerIf(everyIs).extension(),
		lazy("IIF", 3, 3, bindCase).integerIf(branchesAre).extension(),
	}
}

// lazy makes a function that computes its own arguments, as far as it needs them, and sees their NULLs.
func lazy(name string, least, most int, bind func(env *Env, args []Operand) Eval) Func {
	return Func{Name: name, Min: least, Max: most, Bind: func(env *Env, args []Operand) (Eval, error) {
		return bind(env, slices.Clone(args)), nil
	}}
}

// truth gives a condition as a bit or NULL.
func (env *Env) truth(v value.Value) value.Value {
	if v.Kind() <= value.KindBit {
		return v
	}
	return env.convertTruth(v)
}

func (env *Env) convertTruth(v value.Value) value.Value {
	if set, ok := v.AsBit(); ok {
		return value.Bit(set)
	}
	return env.fail("neither true nor false", v)
}

// junction is AND or OR: it stops at the first operand that is decisive.
func junction(env *Env, decisive bool, args []Operand) Eval {
	return func() value.Value {
		result := value.Bit(!decisive)
		for i := range args {
			if v := env.truth(args[i].get()); v.IsNull() {
				result = v
			} else if v.Bit() == decisive {
				return v
			}
		}
		return result
	}
}

func bindNot(env *Env, args []Operand) Eval {
	return func() value.Value {
		v := env.truth(args[0].get())
		if v.IsNull() {
			return v
		}
		return value.Bit(!v.Bit())
	}
}

func bindIsNull(_ *Env, args []Operand) Eval {
	return func() value.Value { return value.Bit(args[0].get().IsNull()) }
}

func branchesAre(args []bool) bool {
	for i := 1; i < len(args); i += 2 {
		if !args[i] {
			return false
		}
	}
	return args[len(args)-1]
}

func bindCase(env *Env, args []Operand) Eval {
	return func() value.Value {
		for i := 0; i+1 < len(args); i += 2 {
			if env.truth(args[i].get()).Bit() {
				return args[i+1].get()
			}
		}
		return args[len(args)-1].get()
	}
}

func bindCaseOf(env *Env, args []Operand) Eval {
	return func() value.Value {
		subject := args[0].get()
		for i := 1; i+1 < len(args); i += 2 {
			if env.equal(&args[0], &args[i], subject, args[i].get()) {
				return args[i+1].get()
			}
		}
		return args[len(args)-1].get()
	}
}

func bindCoalesce(_ *Env, args []Operand) Eval {
	return func() value.Value {
		for i := range args {
			if v := args[i].get(); !v.IsNull() {
				return v
			}
		}
		return value.Value{}
	}
}

func bindNullIf(env *Env, args []Operand) Eval {
	return func() value.Value {
		if v := args[0].get(); !env.equal(&args[0], &args[1], v, args[1].get()) {
			return v
		}
		return value.Value{}
	}
}
