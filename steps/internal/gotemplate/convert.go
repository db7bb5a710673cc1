package gotemplate

import (
	"fmt"
	"math"
	"strconv"

	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// These replace conversions of Sprig's that meet bad input with 0, nil or the error's text, and go on.

func decoder(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		decoded, err := decode(text)
		return string(decoded), err
	}
}

// fromJSON also keeps whole numbers exact.
func fromJSON(text string) (v any, err error) {
	err = kubejson.Unmarshal([]byte(text), &v)
	return v, err
}

// toFloat64 takes an absent value for 0, as Kubernetes leaves out many fields that are.
func toFloat64(v any) (float64, error) {
	if v == nil {
		return 0, nil
	}
	number, err := strconv.ParseFloat(fmt.Sprint(v), 64)
	if err != nil || math.IsNaN(number) {
		return 0, fmt.Errorf("%q is not a number", fmt.Sprint(v))
	}
	return number, nil
}

func toInt64(v any) (int64, error) {
	if exact, err := strconv.ParseInt(fmt.Sprint(v), 10, 64); err == nil {
		return exact, nil
	}
	number, err := toFloat64(v)
	if math.Abs(number) >= math.MaxInt64 {
		return 0, fmt.Errorf("%v is too large for a whole number", v)
	}
	return int64(number), err
}

func toInt(v any) (int, error) {
	number, err := toInt64(v)
	return int(number), err
}
