//go:build linux

package node

import (
	"context"
	"crypto/rand"
	"strings"
)

// startKind returns when kind's node is ready and has the images.
func (h host) startKind(kubeconfig string) {
	h.need("kind")
	images := h.images()
	name := "--name=flowd-" + strings.ToLower(rand.Text()[:8])
	h.Cleanup(func() {
		host{h.T, context.Background()}.run("kind", "delete", "cluster", name, "--kubeconfig", kubeconfig)
	})
	h.timed("start kind", func() {
		h.run("kind", "create", "cluster", name, "--kubeconfig", kubeconfig, "--wait", patience.String())
		for _, image := range images {
			h.run("kind", "load", "image-archive", name, image)
		}
	})
}
