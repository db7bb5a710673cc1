package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/version"
)

// WholeDiscovery is the media type in which a server describes all its groups at once.
const WholeDiscovery = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// ServerVersion asks for the server's version, such as v1.34.3.
func (c *Client) ServerVersion(ctx context.Context) (string, error) {
	var info version.Info
	if err := c.getJSON(ctx, "/version", &info); err != nil {
		return "", fmt.Errorf("ask for the server's version: %w", err)
	}
	return info.GitVersion, nil
}

// Served lists each apiVersion that the server has, and each kind as apiVersion/kind, sorted.
func (c *Client) Served(ctx context.Context) (served []string, err error) {
	for _, root := range []string{"/api", "/apis"} {
		var list apidiscoveryv2.APIGroupDiscoveryList
		body, err := send(ctx, c.rest.Get().AbsPath(root).SetHeader("Accept", WholeDiscovery))
		if err == nil {
			err = json.Unmarshal(body, &list)
		}
		if err == nil && list.Kind != "APIGroupDiscoveryList" {
			err = errors.New("it is older than Kubernetes 1.30")
		}
		if err != nil {
			return nil, fmt.Errorf("ask which kinds the server has: %w", err)
		}
		for _, group := range list.Items {
			for _, in := range group.Versions {
				served = append(served, servedIn(path.Join(group.Name, in.Version), in.Resources)...)
			}
		}
	}
	slices.Sort(served)
	return slices.Compact(served), nil
}

func servedIn(apiVersion string, resources []apidiscoveryv2.APIResourceDiscovery) []string {
	served := []string{apiVersion}
	for _, resource := range resources {
		if resource.ResponseKind != nil {
			served = append(served, path.Join(apiVersion, resource.ResponseKind.Kind))
		}
		for _, sub := range resource.Subresources {
			if sub.ResponseKind != nil {
				served = append(served, path.Join(apiVersion, sub.ResponseKind.Kind))
			}
		}
	}
	return served
}
