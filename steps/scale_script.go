package steps

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"flowd.dev/flowd/engine/step"
)

const (
	scriptKey    = "scale.sh"
	scriptFolder = "/scripts/"
	scriptVolume = "scale-script"
)

type scaleScript struct {
	ConfigMap          string            `json:"configMap" required:"true" nonempty:"true" doc:"A ConfigMap with the key scale.sh, in the Pod's namespace. It is waited for, and mounted at /scripts/."`
	Image              string            `json:"image" required:"true" nonempty:"true" doc:"An image with the tools that the script uses."`
	ServiceAccountName string            `json:"serviceAccountName" doc:"The Pod's identity. The default is the namespace's."`
	PodPrefix          string            `json:"podPrefix" doc:"Start of the Pod's name. The default is scale-pod."`
	Container          string            `json:"container" doc:"Name of the container. The default is scale-container."`
	Labels             map[string]string `json:"labels" doc:"The Pod's labels. The default is app: scale-pod."`
}

// start makes the Pod, which the subject owns, and does not wait for it.
func (s scaleScript) start(ctx context.Context, call *step.Call, namespace, name string, replicas int64) (any, error) {
	address := step.Address{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: s.ConfigMap}
	scripts, err := call.Read(ctx, address)
	if err != nil {
		return nil, err
	}
	if scripts == nil {
		return nil, waitToExist(address)
	}
	_, isText := step.Field(scripts, "data", scriptKey)
	if _, isBinary := step.Field(scripts, "binaryData", scriptKey); !isText && !isBinary {
		return nil, step.Terminal("ScriptMissing", fmt.Errorf("%s has no key %s", step.Describe(scripts), scriptKey))
	}
	namespace = textAt(scripts, "metadata", "namespace")
	output := []any{map[string]any{"name": name, "namespace": namespace, "previous": nil, "replicas": replicas}}
	call.Foresee(output)
	_, err = call.Apply(ctx, []step.Object{s.pod(call, namespace, name, replicas)}, step.ApplyOptions{Update: "never"})
	return output, err
}

func (s scaleScript) pod(call *step.Call, namespace, name string, replicas int64) step.Object {
	spec := map[string]any{
		"restartPolicy": "Never",
		"containers": []any{map[string]any{
			"name":         cmp.Or(s.Container, "scale-container"),
			"image":        s.Image,
			"command":      []any{scriptFolder + scriptKey, name, strconv.FormatInt(replicas, 10)},
			"volumeMounts": []any{map[string]any{"name": scriptVolume, "mountPath": scriptFolder}},
		}},
		"volumes": []any{map[string]any{
			"name":      scriptVolume,
			"configMap": map[string]any{"name": s.ConfigMap, "defaultMode": int64(0o777)},
		}},
	}
	if s.ServiceAccountName != "" {
		spec["serviceAccountName"] = s.ServiceAccountName
	}
	if s.Labels == nil {
		s.Labels = map[string]string{"app": "scale-pod"}
	}
	podName := nameFor(call, cmp.Or(s.PodPrefix, "scale-pod"))
	return step.Object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata(namespace, podName, s.Labels), "spec": spec}
}
