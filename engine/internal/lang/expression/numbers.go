package expression

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

// parseEffort is the steps that a simple parser takes for each byte.
const parseEffort = 20

var numberOrText = param{"a number or a string", func(v any) (any, bool) {
	_, isText := v.(string)
	return v, isText || isNumber(v)
}}

var numberFunctions = map[string]function{
	"int":    {params: []param{numberOrText}, effort: parseEffort, derives: true, run: parseInt},
	"float":  {params: []param{numberOrText}, effort: parseEffort, derives: true, run: parseFloat},
	"abs":    {params: []param{anything}, derives: true, run: absolute},
	"ceil":   rounding(math.Ceil),
	"floor":  rounding(math.Floor),
	"round":  rounding(math.Round),
	"max":    extreme(1),
	"min":    extreme(-1),
	"mean":   {params: []param{aList}, effort: 4, derives: true, run: ofFirst(mean)},
	"median": {params: []param{aList}, derives: true, run: median},

	"formatNumber": {params: []param{aNumber, aString}, effort: parseEffort, derives: true, run: formatNumber},
}

var sum = function{params: []param{aList}, effort: 4, derives: true, run: ofFirst(total)}

func parseInt(_ *evaluation, args []any) (any, error) {
	text, isText := args[0].(string)
	if !isText {
		return truncate(args[0])
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if errors.Is(err, strconv.ErrRange) {
		return nil, errOverflow
	} else if err != nil {
		return nil, unreadable{text: text, want: aWhole.name}
	}
	return n, nil
}

func parseFloat(_ *evaluation, args []any) (any, error) {
	if f, ok := value.Float(args[0]); ok {
		return f, nil
	}
	text := args[0].(string)
	f, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil {
		return nil, unreadable{text: text, want: aNumber.name}
	}
	return f, nil
}

var numberLayout = lazyregexp.New(`^(0{1,40})(?:\.(0{1,40}))?$`)

// formatNumber rounds the number as it prints, so 2.675 gives 2.68 although the nearest float is just below that.
func formatNumber(e *evaluation, args []any) (any, error) {
	layout := numberLayout.FindStringSubmatch(args[1].(string))
	if layout == nil {
		return nil, mistake(`the layout must be like "000" or "0.00", with up to 40 zeros on each side of the point`)
	}
	text, _ := value.Text(args[0]) // It is a number.
	exact, _ := new(big.Rat).SetString(text)
	digits, negative := strings.CutPrefix(exact.FloatString(len(layout[2])), "-")
	whole, _, _ := strings.Cut(digits, ".")
	digits = layout[1][min(len(whole), len(layout[1])):] + digits
	if negative && strings.Trim(digits, "0.") != "" {
		digits = "-" + digits
	}
	return digits, e.spend(10*callSteps + itemSteps*len(text))
}

func absolute(e *evaluation, args []any) (any, error) {
	negated, err := negate(args[0])
	if err != nil {
		return nil, err
	}
	if order, err := e.compare(args[0], negated, 0); order >= 0 {
		return args[0], err
	}
	return negated, nil
}

func rounding(round func(float64) float64) function {
	return function{params: []param{aNumber}, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		if f, ok := args[0].(float64); ok {
			return truncate(round(f))
		}
		return args[0], nil
	}}
}

// extreme makes max (direction 1) or min (-1), of the arguments and of the items of any that is a list. It skips nil.
func extreme(direction int) function {
	return function{params: []param{anything}, variadic: true, reach: few, run: func(e *evaluation, args []any) (any, error) {
		var best any
		for _, arg := range args {
			candidates, isList := arg.([]any)
			if !isList {
				candidates = []any{arg}
			}
			for _, candidate := range candidates {
				order, err := e.compare(candidate, best, 0)
				if err != nil {
					return nil, err
				}
				if !value.IsNil(candidate) && (best == nil || order*direction > 0) {
					best = candidate
				}
			}
		}
		return best, nil
	}}
}

// total adds numbers or durations.
func total(list []any) (any, error) {
	var result any
	for _, item := range list {
		if item == value.Omit {
			continue
		}
		item, err := normal(item)
		if err != nil {
			return nil, err
		}
		if _, isText := item.(string); isText {
			return nil, mistake("each item must be a number, not a string; convert it with int() or quantity()")
		}
		if _, isDuration := toDuration(item); !isDuration && !isNumber(item) {
			return nil, wrongType("each item", aNumber.name, item)
		}
		if result == nil {
			result = item
		} else if result, err = add(result, item); err != nil {
			return nil, err
		}
	}
	return cmp.Or(result, any(int64(0))), nil
}

func mean(list []any) (any, error) {
	if len(list) == 0 {
		return nil, nil
	}
	all, err := total(list)
	if err != nil {
		return nil, err
	}
	return divide(all, int64(len(list)))
}

func median(e *evaluation, args []any) (any, error) {
	list := args[0].([]any)
	sorted, err := e.sortByKeys(list, list, "asc")
	if err != nil || len(sorted) == 0 {
		return nil, err
	}
	if sorted[0] == nil {
		return nil, wrongType("each item", aNumber.name, nil)
	}
	return mean(sorted[(len(sorted)-1)/2 : len(sorted)/2+1])
}
