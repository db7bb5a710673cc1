package typecheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
)

// A stray is a name that is met nowhere else, in a map that may have any key. This file tells by its letters alone
// whether it is a slip from another. Many real words are one letter apart, so each rule is narrow.

// conventionalKeys are keys of labels, annotations and data that mean something to Kubernetes or to flowd.
var conventionalKeys = []string{
	"app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/version", "app.kubernetes.io/component",
	"app.kubernetes.io/part-of", "app.kubernetes.io/managed-by", "kubectl.kubernetes.io/restartedAt",
	"pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/warn",
	corev1.LabelMetadataName, corev1.LabelHostname, corev1.LabelTopologyZone, corev1.LabelTopologyRegion,
	corev1.LabelInstanceTypeStable, corev1.LabelArchStable, corev1.ServiceAccountNameKey,
	corev1.TLSCertKey, corev1.TLSPrivateKeyKey, corev1.ServiceAccountRootCAKey, corev1.DockerConfigJsonKey, corev1.SSHAuthPrivateKey,
	appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.DefaultDeploymentUniqueLabelKey,
	batchv1.JobNameLabel, "job-name", discoveryv1.LabelServiceName, discoveryv1.LabelManagedBy,
	"flowd.dev/keep", "flowd.dev/paused", "flowd.dev/owner", "flowd.dev/workflow",
	// Many programs want these, which would otherwise look like slips from tls.crt and ca.crt.
	"tls.cert", "ca.cert",
}

// shortestStumble is the length of a name from which a swapped or doubled letter hardly ever makes another word.
const shortestStumble = 5

// strayedFrom returns the name that a stray was likely meant to be, or "".
func (c *Checker) strayedFrom(name string) string {
	if len(name) < shortestStumble || len(name) > longestName || len(c.spelt[name]) > 1 ||
		slices.Contains(conventionalKeys, name) || !c.spend(len(name)*len(name)) {
		return ""
	}
	meant, _ := lo.Find(conventionalKeys, func(key string) bool { return isSlipInWord(name, key, 0) })
	if meant == "" {
		meant = c.unstumbled(name)
	}
	if meant == "" && strings.Contains(name, "/") && c.spend(len(c.spelt)) {
		meant, _ = lo.Find(slices.Sorted(maps.Keys(c.spelt)), func(key string) bool { return isSlipInWord(name, key, shortestStumble+1) })
	}
	if meant == "" || c.isWord(name) || c.isKind(name) {
		return ""
	}
	return meant
}

// strayHint offers the name that was likely meant, unless that is as lonely as the stray.
func (c *Checker) strayHint(meant string) string {
	if c.isWord(meant) || c.isKind(meant) || slices.Contains(conventionalKeys, meant) {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return fmt.Sprintf("either this or %q at %s is misspelt", meant, lo.Keys(c.spelt[meant])[0].Start())
}

func (c *Checker) isKind(name string) bool {
	return unicode.IsUpper(rune(name[0])) && len(c.Kinds.APIVersionsOf(name)) > 0
}

// unstumbled returns the one of a stray's unstumblings that is a kind, or that the workflow uses. One use is enough for a
// name of several words.
func (c *Checker) unstumbled(name string) string {
	for _, word := range unstumblings(name) {
		if len(word) < shortestStumble || compare(name, word) != slip {
			continue
		}
		uses := len(c.spelt[word])
		if uses > 1 || uses == 1 && len(lo.Words(word)) > 1 || c.isKind(word) {
			return word
		}
	}
	return ""
}

// unstumblings returns what a name makes with two neighbouring letters swapped, or one of two equal ones dropped.
func unstumblings(name string) (words []string) {
	for i := range len(name) - 1 {
		if name[i] == name[i+1] {
			words = append(words, name[:i]+name[i+1:])
		} else {
			words = append(words, name[:i]+name[i+1:i+2]+name[i:i+1]+name[i+2:])
		}
	}
	return words
}

// isSlipInWord reports whether two keys of several words differ only by a slip in one of them. A word below the given
// length may only have stumbled, since role and rule, or route and router, are both right.
func isSlipInWord(name, key string, length int) bool {
	if compare(name, key) != slip || strings.EqualFold(name, key) {
		return false
	}
	written, meant := strings.FieldsFunc(name, isNoLetter), strings.FieldsFunc(key, isNoLetter)
	return len(written) == len(meant) && slices.ContainsFunc(lo.Zip2(written, meant), func(words lo.Tuple2[string, string]) bool {
		isLong := min(len(words.A), len(words.B)) >= length
		return compare(words.A, words.B) == slip && (isLong || slices.Contains(unstumblings(words.A), words.B))
	})
}
