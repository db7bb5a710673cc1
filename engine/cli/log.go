package cli

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/lmittmann/tint"
	"github.com/spf13/cobra"
	"golang.org/x/term"
)

type logFlags struct {
	format  string
	verbose bool
}

func (f *logFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "`FORMAT` of the log: text or json")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "also log status writes, and runs that change nothing")
}

func (f *logFlags) check() error {
	if f.format != "text" && f.format != "json" {
		return misuse{fmt.Errorf("--log-format must be text or json, not %q", f.format)}
	}
	return nil
}

func (f *logFlags) logger(out io.Writer) *slog.Logger {
	level := slog.LevelInfo
	if f.verbose {
		level = slog.LevelDebug
	}
	if f.format == "json" {
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level}))
	}
	options := &tint.Options{Level: level, TimeFormat: time.RFC3339, NoColor: true}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		options.TimeFormat, options.NoColor = time.TimeOnly, os.Getenv("NO_COLOR") != ""
	}
	return slog.New(tint.NewTextHandler(out, options))
}
