// Package lang is the layer that turns a workflow's files into a program. It knows no cluster and no particular step.
//
// source finds the documents and compile checks them, reporting every problem in one go. The result is a
// program.Program, which never changes. loader does this for a command's arguments, and again after each edit.
//
// objectfile reads objects and CRDs from files and from text, as kubectl does.
//
// A program is a tree of steps, which tools and analyses go over with program.Walk. Its leaves come from:
//
//	input       a step's `with`, and filling the step's Go struct from it
//	template    YAML values with ${{ }} and directives, conditions and loops
//	expression  what is inside one ${{ }}
//	syntax      how a value is put into a URL, a body, a JSON pointer or a selector
//	ownkind     the api: its CRD, with the types that simpleschema reads, and where its status has values
//	schedule    a cron's fields, and when its timer is due
//
// A run evaluates templates. Before any run, one evaluator (template/analyse.go) says what can be known of them, in
// the values of one of these packages:
//
//	data/partial  the value itself, with its unknown parts marked: for checking inputs at load, and for rbac
//	typecheck     its type, from the schemas of kinds: for validate, and the check against a cluster
//	influence     the steps whose results bear on it: for pruning and the brake; or where its text comes
//	              from: to keep secrets out of a status, and to find the text that reaches an input with a syntax
package lang
