package script

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// expectations has the commands that look at objects.
type expectations struct{ objects }

// all waits for one target after another.
func (c expectations) all(targets []target, check func(target) error) error {
	for _, m := range targets {
		if err := c.eventually(func() error { return check(m) }); err != nil {
			return err
		}
	}
	return nil
}

func (c expectations) expect() error {
	targets, err := c.targetsWithContent()
	if err != nil {
		return err
	}
	for _, m := range targets {
		c.ts.Check(checkPattern(m.content))
	}
	err = c.all(targets, func(m target) error {
		live, err := c.live(m)
		if err != nil || m.content == nil {
			return err
		}
		if difference := mismatch(m.content, live.Content()); difference != "" {
			return fmt.Errorf("%s does not match:\n%s", m.key, difference)
		}
		return nil
	})
	if err == nil || c.negated || c.updater() == nil || targets[0].content == nil {
		return err
	}
	if why := c.update(targets); why != nil {
		return fmt.Errorf("%w\nnot updated: %w", err, why)
	}
	return nil
}

func (c expectations) expectAbsent() error {
	return c.all(c.targets(c.args), func(m target) error {
		live, err := c.client.Get(c.ctx, m.resource, m.key)
		switch {
		case live == nil:
			return err
		case live.Terminating():
			return fmt.Errorf("%s still exists, held by the finalizers %v", m.key, live.Finalizers())
		}
		return fmt.Errorf("%s exists", m.key)
	})
}

func (c expectations) list(resource kube.Resource, options metav1.ListOptions) ([]*kube.Object, error) {
	list, err := c.client.List(c.ctx, resource, "", options)
	return list.Objects, err
}

// selection reads KIND [-l SELECTOR], and returns the arguments after that.
func (c expectations) selection() (resource kube.Resource, selector string, rest []string) {
	resource, rest = c.kind(c.args[0]), c.args[1:]
	if len(rest) >= 2 && rest[0] == "-l" {
		selector, rest = rest[1], rest[2:]
	}
	return resource, selector, rest
}

// keys names the objects that a label selector picks, in the server's order.
func (c expectations) keys(resource kube.Resource, selector string) (keys []string, err error) {
	objects, err := c.list(resource, metav1.ListOptions{LabelSelector: selector})
	for _, o := range objects {
		keys = append(keys, o.Key.String())
	}
	return keys, err
}

func (c expectations) expectCount() error {
	resource, selector, rest := c.selection()
	want, err := strconv.Atoi(strings.Join(rest, " "))
	if err != nil {
		return errUsage
	}
	return c.eventually(func() error {
		have, err := c.keys(resource, selector)
		if err != nil || len(have) == want {
			return err
		}
		return fmt.Errorf("there are %d:\n%s", len(have), indented(have[:min(len(have), 20)]))
	})
}

func (c expectations) expectList() error {
	resource, selector, names := c.selection()
	want := lo.Map(names, func(name string, _ int) string { return named(resource, name).key.String() })
	return c.eventually(func() error {
		have, err := c.keys(resource, selector)
		if err != nil || sortedLines(want) == sortedLines(have) {
			return err
		}
		return errors.New("the list does not match:\n" + difference(sortedLines(want), sortedLines(have)))
	})
}

func sortedLines(items []string) string {
	return strings.Join(append(slices.Sorted(slices.Values(items)), ""), "\n")
}

func (c expectations) expectEvent() error {
	// A workflow that runs from a file has events, though the server has no such kind.
	resource := kube.Resource{Namespaced: true}
	if resource.Kind = c.args[0]; resource.Kind != "Workflow" {
		resource = c.kind(c.args[0])
	}
	key, reason, message := named(resource, c.args[1]).key, c.args[2], c.regexp(strings.Join(c.args[3:], ""))
	about := fmt.Sprintf("involvedObject.kind=%s,involvedObject.namespace=%s,involvedObject.name=%s", key.Kind, key.Namespace, key.Name)
	return c.eventually(func() error {
		events, err := c.list(kube.Events, metav1.ListOptions{FieldSelector: about})
		if err != nil {
			return err
		}
		var others []string
		for _, event := range events {
			its, text := value.String(event.Content(), "reason"), value.String(event.Content(), "message")
			if its == reason && message.MatchString(text) {
				return nil
			}
			others = append(others, its+": "+text)
		}
		if len(others) == 0 {
			return fmt.Errorf("%s has no events", key)
		}
		return fmt.Errorf("%s has only these events:\n%s", key, indented(others))
	})
}

func (c expectations) get() error {
	var objects []*kube.Object
	var err error
	if len(c.args) == 1 {
		objects, err = c.list(c.kind(c.args[0]), metav1.ListOptions{})
	} else {
		objects = make([]*kube.Object, 1)
		objects[0], err = c.live(named(c.kind(c.args[0]), c.args[1]))
	}
	if err != nil {
		return err
	}
	documents := lo.Map(objects, func(o *kube.Object, _ int) string { return asYAML(o.Content()) })
	_, err = fmt.Fprint(c.ts.Stdout(), strings.Join(documents, "---\n"))
	return err
}

func (c expectations) save() error {
	m := named(c.kind(c.args[1]), c.args[2])
	return c.eventually(func() error {
		live, err := c.live(m)
		if err != nil {
			return err
		}
		found := fieldAt(live.Content(), c.args[3])
		if found == nil {
			return fmt.Errorf("%s has no %s", m.key, c.args[3])
		}
		text, err := value.Text(found)
		if err != nil {
			return fmt.Errorf("%s of %s is %s", c.args[3], m.key, value.TypeName(found))
		}
		c.ts.Setenv(c.args[0], text)
		return nil
	})
}

// fieldAt follows a path of keys and list positions, joined by dots. It gives nil if that leads nowhere.
func fieldAt(v any, path string) any {
	for part := range strings.SplitSeq(path, ".") {
		items, _ := v.([]any)
		if i, err := strconv.Atoi(part); err == nil && i >= 0 && i < len(items) {
			v = items[i]
		} else {
			v = value.At(v, part)
		}
	}
	return v
}
