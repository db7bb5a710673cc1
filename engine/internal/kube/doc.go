// Package kube is the layer that talks to API servers. It knows no workflow.
//
// A Client sends requests to one server as one identity, and keeps no objects. It returns each as an Object, which
// holds the JSON text and decodes it on demand. Above it, package cache watches what runs read and wakes them on a
// change. Package compare tells, without a request, whether a write would change anything, and package fieldset reads
// managedFields. Package dialer opens the connections to everything else: other clusters and outside services.
package kube
