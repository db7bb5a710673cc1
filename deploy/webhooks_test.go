package deploy

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
)

func TestWebhooksAreOffByDefault(t *testing.T) {
	needHelm(t)
	for _, object := range objectsIn(lo.Must(template("flowd", ""))) {
		text := string(lo.Must(object.MarshalJSON()))
		if object.GetName() == "flowd-webhooks" || strings.Contains(text, "--webhook-listen") {
			t.Errorf("by default the chart has %s", text)
		}
	}
}

// Each object leads to the next, from the Ingress to the port that flowd listens on.
func TestWebhooksAreExposed(t *testing.T) {
	needHelm(t)
	const values = `webhooks:
  enabled: true
  port: 9000
  service: {annotations: {a: b}}
  ingress: {enabled: true, host: hooks.example.com}
  httpRoute: {enabled: true, parentRefs: [{name: edge}]}
  networkPolicy: {enabled: true, from: [{ipBlock: {cidr: 192.0.2.0/24}}]}
`
	byName := map[string]map[string]any{}
	for _, object := range objectsIn(lo.Must(template("flowd", values))) {
		byName[object.GetKind()+" "+object.GetName()] = object.Object
	}
	ingress := as[networkingv1.Ingress](byName["Ingress flowd-webhooks"])
	backend := ingress.Spec.Rules[0].HTTP.Paths[0].Backend.Service
	service := as[corev1.Service](byName["Service "+backend.Name])
	container := as[appsv1.Deployment](byName["Deployment flowd"]).Spec.Template.Spec.Containers[0]
	port, _ := lo.Find(container.Ports, func(p corev1.ContainerPort) bool { return p.Name == service.Spec.Ports[0].TargetPort.StrVal })
	policy := as[networkingv1.NetworkPolicy](byName["NetworkPolicy flowd-webhooks"]).Spec.Ingress
	for claim, holds := range map[string]bool{
		"the Ingress has TLS":                      len(ingress.Spec.TLS) == 1,
		"the Ingress names the Service's port":     backend.Port.Name == service.Spec.Ports[0].Name,
		"only the Service has its annotations":     service.Annotations["a"] == "b" && len(ingress.Annotations) == 0,
		"the Service leads to where flowd listens": port.ContainerPort == 9000 && slices.Contains(container.Args, "--webhook-listen=:9000"),
		"the policy guards that port":              policy[0].Ports[0].Port.IntVal == 9000 && len(policy[0].From) == 1,
		"the policy leaves the metrics open":       policy[1].Ports[0].Port.IntVal == 8080 && len(policy[1].From) == 0,
		"there is an HTTPRoute":                    byName["HTTPRoute flowd-webhooks"] != nil,
	} {
		if !holds {
			t.Errorf("it is not so that %s", claim)
		}
	}
}

func TestBadWebhookValuesAreRefused(t *testing.T) {
	needHelm(t)
	for set, want := range map[string]string{
		"webhooks.ingress.enabled=true":                             "needs webhooks.enabled",
		"webhooks.enabled=true,webhooks.port=8080":                  "must differ",
		"webhooks.enabled=true,webhooks.ingress.enabled=true":       "set webhooks.ingress.host",
		"webhooks.enabled=true,webhooks.httpRoute.enabled=true":     "set webhooks.httpRoute.parentRefs",
		"webhooks.enabled=true,webhooks.networkPolicy.enabled=true": "set webhooks.networkPolicy.from",
		"webhooks.enabeld=true":                                     "enabeld",
	} {
		if _, err := template("flowd", "", "--set", set); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--set %s: got %v, want an error about %s", set, err, want)
		}
	}
}
