package steps

import "flowd.dev/flowd/engine/step"

var _ = []step.Shaped{
	applyObject{}, computeMinFreq{}, deleteObject{}, getObject{}, httpRequest{},
	listObjects{}, patchObject{}, scale{}, setStatus{}, waitForCondition{},
}

func (applyObject) Shape() step.Shape {
	return step.Shape{Applies: []string{"object", "objects"}, Output: step.OutputAsNamed}
}

func (computeMinFreq) Shape() step.Shape {
	return step.Shape{Keys: []string{"mhz", "slowest", "hosts"}}
}

func (deleteObject) Shape() step.Shape { return step.Shape{Output: step.OutputList} }

func (getObject) Shape() step.Shape { return step.Shape{Output: step.OutputObject} }

func (httpRequest) Shape() step.Shape {
	return step.Shape{Keys: []string{"status", "headers", "body", "json"}}
}

func (listObjects) Shape() step.Shape { return step.Shape{Output: step.OutputList} }

func (patchObject) Shape() step.Shape {
	return step.Shape{Patch: "mergePatch", Output: step.OutputAsNamed}
}

func (scale) Shape() step.Shape { return step.Shape{} }

func (setStatus) Shape() step.Shape { return step.Shape{Status: "fields"} }

func (waitForCondition) Shape() step.Shape { return step.Shape{Output: step.OutputAsNamed} }
