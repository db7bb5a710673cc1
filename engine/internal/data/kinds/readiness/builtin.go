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
	partition := count(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
	return cmp.Or(
		shortfall(obj, "readyReplicas", wanted, "replicas are ready"),
		shortfall(obj, "updatedReplicas", toUpdate(obj, wanted-partition), "replicas are updated"),
		surplus(obj, wanted),
	)
}

func daemonSet(obj map[string]any) string {
	wanted := count(obj, "status", "desiredNumberScheduled")
	return cmp.Or(
		shortfall(obj, "updatedNumberScheduled", toUpdate(obj, wanted), "Pods are updated"),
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
	return require(status(object.Condition(obj, "Complete")) == "True", "it has not completed")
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
	hasAddress := len(value.List(obj, "status", "loadBalancer", "ingress")) > 0
	return require(hasAddress || value.String(obj, "spec", "type") != "LoadBalancer", "its load balancer has no address")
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
	return require(value.String(obj, "status", "certificate") != "", "no certificate has been issued")
}

func attachment(obj map[string]any) string {
	return require(value.At(obj, "status", "attached") == true, "it is not attached")
}

func replicas(obj map[string]any) int64 {
	if n, found := integer(obj, "spec", "replicas"); found {
		return n
	}
	return 1
}

// toUpdate is how many of some Pods must be updated. None must if that waits until someone deletes them.
func toUpdate(obj map[string]any, pods int64) int64 {
	if value.String(obj, "spec", "updateStrategy", "type") == "OnDelete" {
		return 0
	}
	return pods
}

func shortfall(obj map[string]any, statusField string, wanted int64, what string) string {
	if have := count(obj, "status", statusField); have < wanted {
		return fmt.Sprintf("%d of %d %s", have, wanted, what)
	}
	return ""
}

func surplus(obj map[string]any, wanted int64) string {
	return require(count(obj, "status", "replicas") <= wanted, "old replicas have yet to stop")
}

func require(holds bool, whyNot string) string {
	if holds {
		return ""
	}
	return whyNot
}
