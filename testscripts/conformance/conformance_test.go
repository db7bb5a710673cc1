// Package conformance runs Gateway API's own suite against the flowd binary, with stand-ins for the device and the Pods.
// It is a module of its own, so that flowd does not depend on the suite.
package conformance

import (
	"encoding/pem"
	"flag"
	"fmt"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/conformance"
	reports "sigs.k8s.io/gateway-api/conformance/apis/v1"
	"sigs.k8s.io/gateway-api/conformance/tests"
	"sigs.k8s.io/gateway-api/conformance/utils/kubernetes"
	"sigs.k8s.io/gateway-api/conformance/utils/suite"
	"sigs.k8s.io/gateway-api/pkg/features"

	"flowd.dev/flowd/internal/need"
	"flowd.dev/flowd/testscripts/internal/bigip"
)

const (
	className             = "bigip"
	leastExtendedFeatures = 14
)

var flowd = flag.String("flowd", filepath.Join("..", "..", "bin", "flowd"), "the binary to test")

func TestGatewayHTTPProfile(t *testing.T) {
	need.Program(t, "tclsh")
	// The suite and flowd both find the sandbox by this, and so never another cluster.
	t.Setenv("KUBECONFIG", startSandbox(t))
	options := conformance.DefaultOptions(t)
	installCRDs(t, options.Client)
	pods := runPods(t, options.Clientset)
	device := bigip.New()
	t.Cleanup(device.Close)
	serveClass(t, options, device)

	options.GatewayClassName = className
	options.ConformanceProfiles = []suite.ConformanceProfileName{suite.GatewayHTTPConformanceProfileName}
	options.RoundTripper = newRoundTripper(options.TimeoutConfig, device, pods)
	options.WebSocketDialer = noWebSockets{}
	options.UsableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "198.51.100.1"}}
	options.UnusableNetworkAddresses = []gatewayv1.GatewaySpecAddress{{Type: new(gatewayv1.IPAddressType), Value: "0.0.0.0"}}
	options.CleanupBaseResources = false // They go with the sandbox.

	// The suite takes the features to test from the class's status.
	official, err := suite.NewConformanceTestSuite(options)
	require.NoError(t, err)
	t.Run("suite", func(t *testing.T) {
		official.Setup(t, tests.ConformanceTests)
		require.NoError(t, official.Run(t, tests.ConformanceTests))
	})
	require.Empty(t, device.Mistakes())
	report, err := official.Report()
	require.NoError(t, err)
	checkReport(t, report, official.SupportedFeatures)
}

func serveClass(t *testing.T, options suite.ConformanceOptions, device *bigip.Device) {
	management := httptest.NewTLSServer(device)
	t.Cleanup(management.Close)
	require.NoError(t, options.Client.Create(t.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "bigip-login"},
		StringData: map[string]string{"password": bigip.Password},
	}))
	require.NoError(t, options.Client.Create(t.Context(), &gatewayv1.GatewayClass{
		ObjectMeta: metav1.ObjectMeta{Name: className},
		Spec:       gatewayv1.GatewayClassSpec{ControllerName: "f5.io/gateway-controller-name"},
	}))
	startFlowd(t, nil, "run", "builtin:gateway-class",
		"--param", fmt.Sprintf("bigips=[%q]", management.URL),
		"--param", "ca="+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: management.Certificate().Raw})),
		"--param", "addressPool=[192.0.2.0/24]",
		// The default would add a second to each of the suite's changes.
		"--param", "debounce=50ms")
	kubernetes.GWCMustHaveAcceptedConditionTrue(t, options.Client, options.TimeoutConfig, className)
}

func checkReport(t *testing.T, report *reports.ConformanceReport, claimed suite.FeaturesSet) {
	require.Len(t, report.ProfileReports, 1)
	core, extended := report.ProfileReports[0].Core, report.ProfileReports[0].Extended
	require.NotNil(t, extended)
	fmt.Printf("Gateway API %s, %s: Core %+v, Extended %+v, with these %d features: %s\n", report.GatewayAPIVersion, report.ProfileReports[0].Name,
		core.Statistics, extended.Statistics, len(extended.SupportedFeatures), strings.Join(extended.SupportedFeatures, " "))

	coreTests, tested := 0, sets.New[features.FeatureName]()
	for _, test := range tests.ConformanceTests {
		if suite.GatewayHTTPConformanceProfile.CoreFeatures.HasAll(test.Features...) {
			coreTests++
		}
		if claimed.HasAll(test.Features...) {
			tested.Insert(test.Features...)
		}
	}
	require.Equal(t, reports.Statistics{Passed: uint32(coreTests)}, core.Statistics, "every Core test must pass")
	require.Equal(t, reports.Success, extended.Result)
	require.GreaterOrEqual(t, len(extended.SupportedFeatures), leastExtendedFeatures)
	require.Empty(t, sets.List(claimed.Difference(tested)), "the class claims features that no test has tried")
}
