package conformance

import (
	"context"
	"encoding/json"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/gateway-api/conformance/utils/roundtripper"

	"flowd.dev/flowd/testscripts/internal/bigip"
)

const (
	nodeName = "stand-in"
	// echoPort is where the suite's Pods take HTTP/1.1.
	echoPort = 3000
)

// pods plays the scheduler, the kubelet and the suite's echo servers.
type pods struct {
	cluster kubernetes.Interface

	mu        sync.Mutex
	last      netip.Addr
	byAddress map[netip.Addr]*corev1.Pod
}

func runPods(t *testing.T, cluster kubernetes.Interface) *pods {
	// The endpointslice controller leaves out a Pod that is on no Node.
	_, err := cluster.CoreV1().Nodes().Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}, metav1.CreateOptions{})
	require.NoError(t, err)
	p := &pods{cluster: cluster, last: netip.MustParseAddr("10.1.0.0"), byAddress: map[netip.Addr]*corev1.Pod{}}
	go wait.UntilWithContext(t.Context(), p.advance, 250*time.Millisecond)
	return p
}

// advance takes each Pod that is not running a step further. What fails is tried again in the next round.
func (p *pods) advance(ctx context.Context) {
	pending, err := p.cluster.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
	if err != nil {
		return
	}
	for _, pod := range pending.Items {
		api := p.cluster.CoreV1().Pods(pod.Namespace)
		if pod.Spec.NodeName == "" {
			_ = api.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: nodeName}}, metav1.CreateOptions{})
			continue
		}
		address := p.place(&pod).String()
		pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodRunning, address, []corev1.PodIP{{IP: address}}
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
		_, _ = api.UpdateStatus(ctx, &pod, metav1.UpdateOptions{})
	}
}

func (p *pods) place(pod *corev1.Pod) netip.Addr {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = p.last.Next()
	p.byAddress[p.last] = pod.DeepCopy()
	return p.last
}

// answer describes the request as the Pod at ADDRESS:PORT would. ok is false if nothing listens there.
func (p *pods) answer(endpoint string, request bigip.Request) (headers []bigip.Header, body []byte, ok bool) {
	socket, err := netip.ParseAddrPort(endpoint)
	p.mu.Lock()
	pod := p.byAddress[socket.Addr()]
	p.mu.Unlock()
	if err != nil || pod == nil || socket.Port() != echoPort {
		return nil, nil, false
	}
	received := http.Header{}
	for _, header := range request.Headers {
		received.Add(header.Name, header.Value)
	}
	host := received.Get("Host")
	received.Del("Host")
	body, err = json.Marshal(roundtripper.CapturedRequest{
		Path: request.URI, Host: host, Method: request.Method, Protocol: "HTTP/1.1", Headers: received, Namespace: pod.Namespace, Pod: pod.Name,
	})
	return append(askedHeaders(received), bigip.Header{Name: "Content-Type", Value: "application/json"}), body, err == nil
}

// askedHeaders are those that the suite tells a Pod to answer with.
func askedHeaders(received http.Header) (headers []bigip.Header) {
	for pair := range strings.SplitSeq(strings.Join(received.Values("X-Echo-Set-Header"), ","), ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(pair), ":")
		headers = append(headers, bigip.Header{Name: name, Value: value})
	}
	return slices.DeleteFunc(headers, func(header bigip.Header) bool { return header.Name == "" })
}
