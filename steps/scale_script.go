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

	// runAsAnnotation is on the ConfigMap, since it is the script that needs a certain user.
	runAsAnnotation = "flowd.dev/run-as"
	runAsImage      = "image"
	defaultUser     = "65532"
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
	user, err := userFor(scripts)
	if err != nil {
		return nil, err
	}
	namespace = textAt(scripts, "metadata", "namespace")
	output := []any{map[string]any{"name": name, "namespace": namespace, "previous": nil, "replicas": replicas}}
	call.Foresee(output)
	_, err = call.Apply(ctx, []step.Object{s.pod(call, namespace, name, replicas, user)}, step.ApplyOptions{Update: "never"})
	return output, err
}

// userFor is nil for scripts that leave the user to the image.
func userFor(scripts step.Object) (*int64, error) {
	text := cmp.Or(textAt(scripts, "metadata", "annotations", runAsAnnotation), defaultUser)
	if text == runAsImage {
		return nil, nil
	}
	user, err := strconv.ParseInt(text, 10, 32)
	if err != nil || user < 1 {
		return nil, step.Terminal("InvalidScript", fmt.Errorf("%s: the annotation %s is %q, and must be a user ID above 0, or %q for the image's own user, which may be root",
			step.Describe(scripts), runAsAnnotation, text, runAsImage))
	}
	return &user, nil
}

func (s scaleScript) pod(call *step.Call, namespace, name string, replicas int64, user *int64) step.Object {
	container := map[string]any{
		"name":         cmp.Or(s.Container, "scale-container"),
		"image":        s.Image,
		"command":      []any{scriptFolder + scriptKey, name, strconv.FormatInt(replicas, 10)},
		"volumeMounts": []any{map[string]any{"name": scriptVolume, "mountPath": scriptFolder}},
	}
	spec := map[string]any{
		"restartPolicy": "Never",
		"containers":    []any{container},
		"volumes": []any{map[string]any{
			"name":      scriptVolume,
			"configMap": map[string]any{"name": s.ConfigMap, "defaultMode": int64(0o777)},
		}},
	}
	if user != nil {
		// The restricted level of Pod Security asks for these. Without runAsUser a kubelet would refuse an image that names root.
		spec["securityContext"] = map[string]any{"runAsNonRoot": true, "runAsUser": *user, "seccompProfile": map[string]any{"type": "RuntimeDefault"}}
		container["securityContext"] = map[string]any{"allowPrivilegeEscalation": false, "capabilities": map[string]any{"drop": []any{"ALL"}}}
		// The image has no home for this user, and tools such as kubectl write a cache there.
		container["env"] = []any{map[string]any{"name": "HOME", "value": "/tmp"}}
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
