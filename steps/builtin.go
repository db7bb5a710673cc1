// Package steps holds the built-in steps. They have nothing that any other plugin lacks.
package steps

import "flowd.dev/flowd/engine/step"

// Builtin returns the built-in steps, in a list that the caller may add to.
func Builtin() []step.Definition {
	return []step.Definition{
		renderTemplateStep,
		renderHelmStep,
		applyObjectStep,
		waitForConditionStep,
		snapshotPVCsStep,
		scaleStep,
		computeMinFreqStep,
		setFinalizerStep,
		getObjectStep,
		listObjectsStep,
		findVersionStep,
		patchObjectStep,
		deleteObjectStep,
		setStatusStep,
		httpRequestStep,
		httpResourceStep,
		emitEventStep,
		failStep,
	}
}

// A misspelt optional method would compile and never be called, so each is pinned here.
var (
	_ = []step.Shaped{
		applyObject{}, computeMinFreq{}, deleteObject{}, getObject{}, httpRequest{}, httpResource{}, listObjects{},
		patchObject{}, renderHelm{}, scale{}, setStatus{}, waitForCondition{},
	}
	_ = []step.Validator{
		computeMinFreq{}, deleteObject{}, findVersion{}, httpRequest{}, httpResource{}, renderHelm{}, renderTemplate{},
		scale{}, setStatus{}, snapshotPVCs{}, waitForCondition{},
	}
	_ = []step.Unrepeatable{deleteObject{}, httpRequest{}, patchObject{}, scale{}, snapshotPVCs{}}
)
