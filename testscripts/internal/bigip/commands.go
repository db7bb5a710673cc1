package bigip

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// An event is one run of a part of an iRule. In HTTP_RESPONSE its request has only the response's headers.
type event struct {
	*Connection
	request Request
	answers []Outcome
}

// command carries out one of F5's commands, in the forms that the stand-in knows.
func (e *event) command(name string, args []string) (string, error) {
	switch form := fmt.Sprint(name, " ", len(args)); {
	case form == "HTTP::method 0":
		return e.request.Method, nil
	case form == "HTTP::host 0":
		return e.header([]string{"value", "Host"})
	case form == "HTTP::path 0":
		path, _, _ := strings.Cut(e.request.URI, "?")
		return path, nil
	case form == "HTTP::uri 0":
		return e.request.URI, nil
	case form == "HTTP::uri 1":
		e.request.URI = args[0]
		return "", nil
	case name == "HTTP::header" && len(args) > 1:
		return e.header(args)
	case name == "HTTP::respond" && len(args)%2 == 1:
		return "", e.respond(args[0], args[1:])
	case form == "IP::client_addr 0":
		return ClientAddress, nil
	case form == "pool 1":
		pool, err := e.object("Pool", args[0])
		e.answers = append(e.answers, Outcome{Pool: pool})
		return "", err
	case form == "class 3" && args[0] == "lookup":
		return e.lookUp(args[1], args[2])
	case form == "sha256 1":
		digest := sha256.Sum256([]byte(args[0]))
		return string(digest[:]), nil
	case form == "b64decode 1":
		return decode(args[0])
	case form == "tcl::mathfunc::rand 0":
		return strconv.FormatFloat(e.Chance(), 'f', -1, 64), nil
	}
	return "", fmt.Errorf("the stand-in does not know %s %q", name, args)
}

// decode refuses empty text, as nothing says that a device takes it.
func decode(text string) (string, error) {
	if text == "" {
		return "", errors.New("b64decode: conversion error")
	}
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), err
}

func (e *event) header(args []string) (value string, err error) {
	isNamed := func(header Header) bool { return strings.EqualFold(header.Name, args[1]) }
	switch fmt.Sprint(args[0], " ", len(args)) {
	case "value 2":
		// Of several, a device gives the last.
		for _, header := range e.request.Headers {
			if isNamed(header) {
				value = header.Value
			}
		}
	case "insert 3":
		e.request.Headers = append(e.request.Headers, Header{args[1], args[2]})
	case "remove 2":
		e.request.Headers = slices.DeleteFunc(e.request.Headers, isNamed)
	default:
		err = fmt.Errorf("the stand-in does not know HTTP::header %q", args)
	}
	return value, err
}

func (e *event) respond(status string, headers []string) (err error) {
	var answer Outcome
	for pair := range slices.Chunk(headers, 2) {
		if slices.Contains([]string{"content", "noserver", "ifile", "-version"}, pair[0]) {
			return errors.New("HTTP::respond takes " + pair[0] + " for an option")
		}
		answer.Headers = append(answer.Headers, Header{pair[0], pair[1]})
	}
	answer.Status, err = strconv.Atoi(status)
	e.answers = append(e.answers, answer)
	return err
}

func (e *event) lookUp(key, group string) (string, error) {
	name, err := e.object("Data_Group", group)
	if err != nil {
		return "", err
	}
	for _, record := range e.partition[name].Records {
		if record.Key == key {
			return record.Value, nil
		}
	}
	return "", nil
}
