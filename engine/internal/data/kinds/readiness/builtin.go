package readiness

import (
	"cmp"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

func deployment(obj map[string]any) string {
	if progressing := object.Condition(obj, "Progressing"); progressing["reason"] == "ProgressDeadlineExceeded" {
		return describe(progressing)
	}
	wanted := replicas(obj)
	return cmp.Or(
		shortfall(obj, "updatedReplicas", wanted, "replicas are updated"),
		surplus(obj, wanted),
		shortfall(obj, "availableReplicas", wanted, "replicas are available"),
	)
}

func statefulSet(obj map[string]any) string {
	wanted := replicas(obj)
	toUpdate := wanted - count(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
	if updatesOnDelete(obj) {
		toUpdate = 0
	}
	return cmp.Or(
		shortfall(obj, "readyReplicas", wanted, "replicas are ready"),
		shortfall(obj, "updatedReplicas", toUpdate, "replicas are updated"),
		surplus(obj, wanted),
	)
}

func daemonSet(obj map[string]any) string {
	wanted := count(obj, "status", "desiredNumberScheduled")
	toUpdate := wanted
	if updatesOnDelete(obj) {
		toUpdate = 0
	}
	return cmp.Or(
		shortfall(obj, "updatedNumberScheduled", toUpdate, "Pods are updated"),
		shortfall(obj, "numberAvailable", wanted, "Pods are available"),
	)
}

func replicaSet(obj map[string]any) string {
	wanted := replicas(obj)
	return cmp.Or(shortfall(obj, "availableReplicas", wanted, "replicas are available"), surplus(obj, wanted))
}

func disruptionBudget(obj map[string]any) string {
	return shortfall(obj, "currentHealthy", count(obj, "status", "desiredHealthy"), "Pods are healthy")
}

func job(obj map[string]any) string {
	if failed := object.Condition(obj, "Failed"); status(failed) == "True" {
		return describe(failed)
	}
	if status(object.Condition(obj, "Complete")) != "True" {
		return "it has not completed"
	}
	return ""
}

func pod(obj map[string]any) string {
	switch phase := value.String(obj, "status", "phase"); {
	case phase == "Succeeded":
		return ""
	case phase == "Failed", phase == "Pending" && object.Condition(obj, "Ready") == nil:
		return "its phase is " + phase
	default:
		return conditionIs("Ready")(obj)
	}
}

func service(obj map[string]any) string {
	if value.String(obj, "spec", "type") == "LoadBalancer" && len(value.List(obj, "status", "loadBalancer", "ingress")) == 0 {
		return "its load balancer has no address"
	}
	return ""
}

func snapshot(obj map[string]any) string {
	if value.At(obj, "status", "readyToUse") == true {
		return ""
	}
	if message := value.String(obj, "status", "error", "message"); message != "" {
		return "it is not ready to use: " + message
	}
	return "it is not ready to use"
}

func signingRequest(obj map[string]any) string {
	if value.String(obj, "status", "certificate") == "" {
		return "no certificate has been issued"
	}
	return ""
}

func attachment(obj map[string]any) string {
	if value.At(obj, "status", "attached") != true {
		return "it is not attached"
	}
	return ""
}

func replicas(obj map[string]any) int64 {
	if n, found := integer(obj, "spec", "replicas"); found {
		return n
	}
	return 1
}

func updatesOnDelete(obj map[string]any) bool {
	return value.String(obj, "spec", "updateStrategy", "type") == "OnDelete"
}

func shortfall(obj map[string]any, statusField string, wanted int64, what string) string {
	if have := count(obj, "status", statusField); have < wanted {
		return fmt.Sprintf("%d of %d %s", have, wanted, what)
	}
	return ""
}

func surplus(obj map[string]any, wanted int64) string {
	if count(obj, "status", "replicas") > wanted {
		return "old replicas have yet to stop"
	}
	return ""
}
