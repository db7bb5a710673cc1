package eval

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
)

// A Subject names an object as kubectl does. Among files, each field may be empty for any.
type Subject struct{ Kind, Namespace, Name string }

// InCluster reads the live object.
func (s Subject) InCluster(ctx context.Context, client *kube.Client) (map[string]any, error) {
	resource, err := client.FindKind(ctx, s.Kind)
	if err != nil {
		return nil, err
	}
	key := resource.Key(s.Namespace, s.Name)
	found, err := client.Get(ctx, resource, key)
	switch {
	case err != nil:
		return nil, err
	case found == nil:
		return nil, fmt.Errorf("%s does not exist", key)
	}
	return found.Content(), nil
}

// Among returns the one document that it names, without the managedFields that no run sees.
func (s Subject) Among(documents []objectfile.Document) (map[string]any, error) {
	var found []map[string]any
	for _, document := range documents {
		content, err := document.Object()
		if err != nil {
			return nil, err
		}
		if s.names(kube.KeyOf(content)) {
			found = append(found, content)
		}
	}
	switch len(found) {
	case 0:
		return nil, fmt.Errorf("none of the %d objects that --objects gives is the subject", len(documents))
	case 1:
		delete(found[0]["metadata"].(map[string]any), "managedFields")
		return found[0], nil
	}
	first := lo.Map(found[:2], func(content map[string]any, _ int) string { return kube.KeyOf(content).String() })
	return nil, fmt.Errorf("%d objects could be the subject, such as %s; name one as KIND/NAME, with -n if need be",
		len(found), strings.Join(first, " and "))
}

func (s Subject) names(key kube.Key) bool {
	isKind := s.Kind == "" || strings.EqualFold(s.Kind, key.Kind) || strings.EqualFold(s.Kind, key.Kind+"."+key.Group)
	return isKind && (s.Name == "" || s.Name == key.Name) && (s.Namespace == "" || key.Namespace == "" || s.Namespace == key.Namespace)
}
