package main

import (
	"fmt"
	"slices"
	"strings"
)

// A sample holds one figure from each round.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// String gives the median, and the range if there is one.
func (s sample) String() string {
	if len(s) == 0 {
		return ""
	}
	if least, most := figure(slices.Min(s)), figure(slices.Max(s)); least != most {
		return fmt.Sprintf("%s (%s to %s)", figure(s.median()), least, most)
	}
	return figure(s.median())
}

func figure(n float64) string {
	if n >= 1000 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}

func ratio(a, b sample) string {
	if len(b) == 0 || b.median() == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", a.median()/b.median())
}

// header starts a table in Markdown.
func header(cells ...any) {
	row(cells...)
	fmt.Println("|" + strings.Repeat(" --- |", len(cells)))
}

func row(cells ...any) {
	for _, cell := range cells {
		if n, ok := cell.(float64); ok {
			cell = figure(n)
		}
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}
