package expression

import (
	"fmt"
	"math"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

const (
	errOverflow = mistake("the result does not fit in 64 bits")
	errByZero   = mistake("division by zero")
)

func add(a, b any) (any, error) {
	if x, y, ok := both[int64](a, b); ok {
		return checkedAdd(x, y)
	}
	if x, y, ok := pair(a, b, value.Float, value.Float); ok {
		return x + y, nil
	}
	if _, ok := b.(time.Time); ok {
		a, b = b, a
	}
	if t, d, ok := pair(a, b, toTime, toDuration); ok {
		return t.Add(d), nil
	}
	if x, y, ok := pair(a, b, toDuration, toDuration); ok {
		return checkedAdd(x, y)
	}
	return nil, mismatch(a, b)
}

func subtract(a, b any) (any, error) {
	if x, y, ok := both[int64](a, b); ok {
		return checkedSubtract(x, y)
	}
	if x, y, ok := pair(a, b, value.Float, value.Float); ok {
		return x - y, nil
	}
	if x, y, ok := pair(a, b, toTime, toTime); ok {
		if gap := x.Sub(y); y.Add(gap).Equal(x) {
			return gap, nil
		}
		return nil, mistake("the times are more than 292 years apart")
	}
	if t, d, ok := pair(a, b, toTime, toDuration); ok {
		return t.Add(-d), nil
	}
	if x, y, ok := pair(a, b, toDuration, toDuration); ok {
		return checkedSubtract(x, y)
	}
	return nil, mismatch(a, b)
}

func multiply(a, b any) (any, error) {
	if x, y, ok := both[int64](a, b); ok {
		return checkedMultiply(x, y)
	}
	if x, y, ok := pair(a, b, value.Float, value.Float); ok {
		return x * y, nil
	}
	if _, ok := b.(time.Duration); ok {
		a, b = b, a
	}
	if d, ok := a.(time.Duration); ok && isNumber(b) {
		return toNanoseconds(multiply(int64(d), b))
	}
	return nil, mismatch(a, b)
}

func divide(a, b any) (any, error) {
	if b == int64(0) {
		return nil, errByZero
	}
	if x, y, ok := both[int64](a, b); ok && x%y == 0 {
		if y == -1 {
			return negate(x)
		}
		return x / y, nil
	}
	if x, y, ok := pair(a, b, value.Float, value.Float); ok {
		return x / y, nil
	}
	if x, y, ok := pair(a, b, toDuration, toDuration); ok {
		return divide(int64(x), int64(y))
	}
	if d, ok := a.(time.Duration); ok && isNumber(b) {
		return toNanoseconds(divide(int64(d), b))
	}
	return nil, mismatch(a, b)
}

func remainder(a, b any) (any, error) {
	x, y, ok := both[int64](a, b)
	switch {
	case !ok && isNumber(a) && isNumber(b):
		return nil, mistake("needs whole numbers")
	case !ok:
		return nil, mismatch(a, b)
	case y == 0:
		return nil, errByZero
	}
	return x % y, nil
}

func power(a, b any) (any, error) {
	if base, exponent, ok := both[int64](a, b); ok && exponent >= 0 {
		// Past 63 every base overflows but 0, 1 and -1, for which only the parity matters.
		result := int64(1)
		for range min(exponent, 64+exponent%2) {
			var err error
			if result, err = checkedMultiply(result, base); err != nil {
				return nil, err
			}
		}
		return result, nil
	}
	if x, y, ok := pair(a, b, value.Float, value.Float); ok {
		return math.Pow(x, y), nil
	}
	return nil, mismatch(a, b)
}

func negate(v any) (any, error) {
	switch v := v.(type) {
	case int64:
		return checkedSubtract(0, v)
	case time.Duration:
		return checkedSubtract(0, v)
	case float64:
		return -v, nil
	}
	return nil, wrongType("the value", "a number or a duration", v)
}

func checkedAdd[T ~int64](x, y T) (T, error) {
	if total := x + y; (total > x) == (y > 0) {
		return total, nil
	}
	return 0, errOverflow
}

func checkedSubtract[T ~int64](x, y T) (T, error) {
	if difference := x - y; (difference < x) == (y > 0) {
		return difference, nil
	}
	return 0, errOverflow
}

func checkedMultiply(x, y int64) (int64, error) {
	product := x * y
	if x != 0 && (product/x != y || x == -1 && y == math.MinInt64) {
		return 0, errOverflow
	}
	return product, nil
}

// truncate drops the fraction of a number.
func truncate(number any) (int64, error) {
	f, isFloat := number.(float64)
	if !isFloat {
		return number.(int64), nil
	}
	if f >= math.MinInt64 && f < math.MaxInt64 {
		return int64(f), nil
	}
	return 0, errOverflow
}

func toNanoseconds(number any, err error) (any, error) {
	if err != nil {
		return nil, err
	}
	if f, isFloat := number.(float64); isFloat {
		number = math.Round(f)
	}
	n, err := truncate(number)
	return time.Duration(n), err
}

func mismatch(a, b any) error {
	hint := nilHint(a, b)
	_, aIsText := a.(string)
	if _, bIsText := b.(string); aIsText && isNumber(b) || bIsText && isNumber(a) {
		hint = "; convert one with string() or int()"
	} else if _, _, lists := both[[]any](a, b); lists {
		hint = "; join lists with concat()"
	}
	return mistake(fmt.Sprintf("cannot combine %s and %s%s", value.TypeName(a), value.TypeName(b), hint))
}

func both[T any](a, b any) (x, y T, ok bool) {
	x, xOK := a.(T)
	y, yOK := b.(T)
	return x, y, xOK && yOK
}

// pair converts two operands, and reports whether both could be.
func pair[X, Y any](a, b any, toX func(any) (X, bool), toY func(any) (Y, bool)) (x X, y Y, ok bool) {
	if x, ok = toX(a); ok {
		y, ok = toY(b)
	}
	return x, y, ok
}

func isNumber(v any) bool {
	_, ok := value.Float(v)
	return ok
}
