package bigip

import (
	"bufio"
	_ "embed"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
)

//go:embed interpreter.tcl
var interpreterScript string

// An interpreter is a tclsh that starts at its first use. interpreter.tcl describes the messages.
type interpreter struct {
	mu      sync.Mutex
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader
}

// A commandFunc carries out one of F5's commands for an iRule.
type commandFunc func(name string, args []string) (string, error)

func (t *interpreter) do(command commandFunc, words ...string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.process == nil {
		if err := t.start(); err != nil {
			return err
		}
	}
	for {
		reply, err := t.exchange(words)
		switch {
		case err != nil:
			return fmt.Errorf("tclsh: %w", err)
		case reply[0] == "ok":
			return nil
		case reply[0] == "error":
			return errors.New(reply[1])
		}
		result, err := command(reply[1], reply[2:])
		if words = []string{"ok", result}; err != nil {
			words = []string{"error", err.Error()}
		}
	}
}

func (t *interpreter) start() error {
	process := exec.Command("tclsh")
	process.Stderr = os.Stderr
	input, inputErr := process.StdinPipe()
	output, outputErr := process.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, process.Start()); err != nil {
		return err
	}
	t.process, t.input, t.output = process, input, bufio.NewReader(output)
	// The script ends in a loop, which reads the rest of the input.
	_, err := io.WriteString(input, interpreterScript)
	return err
}

func (t *interpreter) exchange(words []string) (reply []string, err error) {
	var line []byte
	for _, word := range words {
		line = fmt.Appendf(line, "x%x ", word)
	}
	if _, err := t.input.Write(append(line, '\n')); err != nil {
		return nil, err
	}
	answer, err := t.output.ReadString('\n')
	if err != nil {
		return nil, err
	}
	for word := range strings.FieldsSeq(answer) {
		decoded, err := hex.DecodeString(word[1:])
		if err != nil {
			return nil, err
		}
		reply = append(reply, string(decoded))
	}
	return reply, nil
}

func (t *interpreter) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.process != nil {
		t.input.Close()
		_ = t.process.Wait() // A failure has shown in the last exchange.
	}
}
