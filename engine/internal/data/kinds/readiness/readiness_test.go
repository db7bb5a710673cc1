package readiness

import (
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func parse(t *testing.T, text string) any {
	t.Helper()
	v, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestReady(t *testing.T) {
	const (
		three   = "spec: {replicas: 3}, "
		isReady = `conditions: [{type: Ready, status: "True"}]`
	)
	for _, c := range []struct{ kind, fields, why string }{
		{"v1 ConfigMap", "", ""},
		{"v1 ConfigMap", "metadata: {deletionTimestamp: 2026-01-01T00:00:00Z}", "it is being deleted"},
		{"rbac.authorization.k8s.io/v1 Role", "", ""},
		{"batch/v1 CronJob", "status: {}", ""},
		{"apps/v1 Deployment", "spec: {replicas: 0}, status: {}", whyNoStatus},
		{"apps/v1 Deployment", "spec: {replicas: 0}, status: {observedGeneration: 2}", ""},
		{"apps/v1 Deployment", "status: {observedGeneration: 1, updatedReplicas: 1, availableReplicas: 1}", whyStale},
		{"apps/v1 Deployment", three + "status: {observedGeneration: 2, updatedReplicas: 1, availableReplicas: 3}", "1 of 3 replicas are updated"},
		{"apps/v1 Deployment", three + "status: {observedGeneration: 2, replicas: 4, updatedReplicas: 3, availableReplicas: 3}", "old replicas have yet to stop"},
		{"apps/v1 Deployment", three + "status: {observedGeneration: 2, updatedReplicas: 3}", "0 of 3 replicas are available"},
		{"apps/v1 Deployment", three + "status: {observedGeneration: 2, replicas: 3, updatedReplicas: 3, availableReplicas: 3}", ""},
		{"apps/v1 Deployment", `status: {observedGeneration: 2, conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`, "Progressing is False (ProgressDeadlineExceeded)"},
		{"apps/v1 StatefulSet", three + "status: {observedGeneration: 2, readyReplicas: 2}", "2 of 3 replicas are ready"},
		{"apps/v1 StatefulSet", three + "status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1}", "1 of 3 replicas are updated"},
		{"apps/v1 StatefulSet", "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}, status: {observedGeneration: 2, readyReplicas: 3, updatedReplicas: 1}", ""},
		{"apps/v1 StatefulSet", "spec: {updateStrategy: {type: OnDelete}}, status: {observedGeneration: 2, readyReplicas: 1}", ""},
		{"apps/v1 DaemonSet", "status: {desiredNumberScheduled: 0}", whyNoStatus},
		{"apps/v1 DaemonSet", "status: {observedGeneration: 2, desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}", "1 of 2 Pods are available"},
		{"apps/v1 ReplicaSet", "status: {observedGeneration: 2, replicas: 1}", "0 of 1 replicas are available"},
		{"policy/v1 PodDisruptionBudget", "status: {observedGeneration: 2, currentHealthy: 1, desiredHealthy: 2}", "1 of 2 Pods are healthy"},
		{"batch/v1 Job", "status: {active: 1}", "it has not completed"},
		{"batch/v1 Job", `status: {conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]}`, "Failed is True (BackoffLimitExceeded)"},
		{"batch/v1 Job", `status: {conditions: [{type: Complete, status: "True"}]}`, ""},
		{"v1 Pod", "status: {phase: Pending}", "its phase is Pending"},
		{"v1 Pod", "status: {phase: Running}", "it has no Ready condition yet"},
		{"v1 Pod", "status: {phase: Running, " + isReady + "}", ""},
		{"v1 Pod", "status: {phase: Failed, " + isReady + "}", "its phase is Failed"},
		{"v1 Pod", "status: {phase: Succeeded}", ""},
		{"v1 PersistentVolumeClaim", "status: {phase: Pending}", "its phase is Pending"},
		{"v1 PersistentVolume", "status: {phase: Available}", ""},
		{"v1 Namespace", "status: {phase: Active}", ""},
		{"v1 Node", "status: {conditions: [{type: Ready, status: Unknown}]}", "Ready is Unknown"},
		{"v1 Service", "spec: {type: ClusterIP}", ""},
		{"v1 Service", "spec: {type: LoadBalancer}, status: {loadBalancer: {}}", "its load balancer has no address"},
		{"v1 Service", "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}", ""},
		{"apiextensions.k8s.io/v1 CustomResourceDefinition", "status: {storedVersions: [v1]}", "it has no Established condition yet"},
		{"apiregistration.k8s.io/v1 APIService", `status: {conditions: [{type: Available, status: "True"}]}`, ""},
		{"snapshot.storage.k8s.io/v1 VolumeSnapshot", "status: {readyToUse: false}", "it is not ready to use"},
		{"snapshot.storage.k8s.io/v1 VolumeSnapshot", "status: {readyToUse: true}", ""},
		{"example.k8s.io/v1 App", "", whyNoStatus},
		{"example.com/v1 App", `status: {conditions: [{type: Accepted, status: "False"}]}`, "Accepted is False"},
		{"example.com/v1 App", `status: {conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "False"}]}`, "Programmed is False"},
		{"example.com/v1 App", `status: {conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: Unknown}]}`, "Programmed is Unknown"},
		{"example.com/v1 App", `status: {phase: Pending, conditions: [{type: Accepted, status: "True"}]}`, "its phase is Pending"},
		{"example.com/v1 Service", "", whyNoStatus},
		{"example.com/v1 App", `status: {parents: [], url: "", conditions: [{type: Synced, status: Unknown}]}`, whyNoStatus},
		{"example.com/v1 App", `status: {conditions: [{type: Accepted, status: "True"}]}`, ""},
		{"example.com/v1 App", "status: {phase: Pending}", "its phase is Pending"},
		{"example.com/v1 App", "status: {}", whyNoStatus},
		{"example.com/v1 App", "status: {conditions: []}", whyNoStatus},
		{"example.com/v1 App", "status: {observedGeneration: -1}", whyStale},
		{"example.com/v1 App", `status: {observedGeneration: "1", ` + isReady + "}", whyStale},
		{"example.com/v1 App", "status: {url: x}", ""},
		{"example.com/v1 App", "status: {ready: false}", "status.ready is false"},
		{"example.com/v1 App", "status: {" + isReady + "}", ""},
		{"example.com/v1 App", `status: {conditions: [{type: Available, status: "False"}]}`, "Available is False"},
		{"example.com/v1 App", `status: {conditions: [{type: Reconciling, status: "True"}]}`, "Reconciling is True"},
	} {
		obj := value.Merge(map[string]any{"metadata": map[string]any{"generation": int64(2)}}, parse(t, "{"+c.fields+"}").(map[string]any))
		obj["apiVersion"], obj["kind"], _ = strings.Cut(c.kind, " ")
		if ok, why := Of(obj); why != c.why || ok != (c.why == "") {
			t.Errorf("%s {%s}: got %v, %q; want %q", c.kind, c.fields, ok, why, c.why)
		}
	}
	if ok, why := Of(nil); ok || why != whyAbsent {
		t.Errorf("nil: got %v, %q", ok, why)
	}
}

func TestConditionTrue(t *testing.T) {
	for status, want := range map[string]string{
		`conditions: [7, {type: Synced, status: "True"}]`:                                            "",
		`conditions: [{type: Synced, status: "True", observedGeneration: 1}], observedGeneration: 2`: whyStale,
		`conditions: [{type: Synced, status: "True", observedGeneration: 2}], observedGeneration: 1`: "",
		`conditions: [{type: Synced, status: "True"}], observedGeneration: 1`:                        whyStale,
		`conditions: [{type: Synced, status: "False", reason: Denied, message: at 12h}]`:             "Synced is False (Denied)",
		`conditions: {}`: "it has no Synced condition yet",
	} {
		obj := parse(t, "{metadata: {generation: 2}, status: {"+status+"}}").(map[string]any)
		if ok, why := ConditionTrue(obj, "Synced"); why != want || ok != (want == "") {
			t.Errorf("%s: got %v, %q", status, ok, why)
		}
	}
}
