package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/step"
)

// secretText is an input that is either text, or says where a Secret has it.
type secretText struct {
	Text      string `json:"text,omitempty" oneof:"source" nonempty:"true" shorthand:"true" doc:"The text itself."`
	Secret    string `json:"secret,omitempty" oneof:"source" nonempty:"true" written:"true" doc:"A Secret that holds it."`
	Namespace string `json:"namespace,omitempty" written:"true" doc:"The Secret's namespace. The default is the workflow's."`
	Key       string `json:"key,omitempty" written:"true" doc:"The key in the Secret. The default is its only one."`
}

// read takes the usual key if none is given and the Secret has several.
func (t secretText) read(ctx context.Context, call *step.Call, usualKey string) (string, error) {
	if t.Secret == "" {
		return t.Text, nil
	}
	values, err := call.Secret(ctx, t.Namespace, t.Secret)
	if err != nil {
		return "", err
	}
	if _, hasUsual := values[usualKey]; t.Key == "" && !hasUsual {
		if len(values) != 1 {
			return "", step.Terminal("", fmt.Errorf("key must say which value of Secret %s is meant; %s", t.Secret, listKeys(values)))
		}
		usualKey = slices.Collect(maps.Keys(values))[0]
	}
	err = secretKey{cmp.Or(t.Key, usualKey), &t.Text, true}.take(call, t.Secret, values)
	return t.Text, err
}

// A secretKey is a key of a Secret, and where its value goes.
type secretKey struct {
	name     string
	into     *string
	required bool
}

// readKeys does nothing if no Secret is named.
func readKeys(ctx context.Context, call *step.Call, namespace, name string, keys ...secretKey) error {
	if name == "" {
		return nil
	}
	values, err := call.Secret(ctx, namespace, name)
	for _, key := range keys {
		if err == nil {
			err = key.take(call, name, values)
		}
	}
	return err
}

// take drops the line break at the end that a value has if it was made with echo or from a file.
func (k secretKey) take(call *step.Call, secret string, values map[string]string) error {
	text, found := values[k.name]
	switch trimmed := strings.TrimRight(text, "\r\n"); {
	case trimmed != "":
		call.Conceal(trimmed, text)
		*k.into = trimmed
	case k.required && found:
		return step.Terminal("", fmt.Errorf("the key %s of Secret %s is empty", k.name, secret))
	case k.required:
		return step.Terminal("", fmt.Errorf("there is no key %s in Secret %s; %s", k.name, secret, listKeys(values)))
	}
	return nil
}

func listKeys(values map[string]string) string {
	return "it has " + cmp.Or(strings.Join(slices.Sorted(maps.Keys(values)), ", "), "none")
}

func needSecret(n *step.Needs, namespace, name string) {
	if name != "" {
		n.Secret(namespace, name)
	}
}
